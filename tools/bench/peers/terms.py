"""Gives other libraries' arrays and expressions the notation of `formulas`."""

import math
import operator


def _forward(function):
    return (
        lambda self, other: self.apply(function, self, other),
        lambda self, other: self.apply(function, other, self),
    )


class Term:
    """Subclasses say how to shift a value."""

    def __init__(self, value):
        self.value = value

    def literal(self, number):
        return number

    def apply(self, function, *operands):
        return type(self)(
            function(
                *(x.value if isinstance(x, Term) else self.literal(x) for x in operands)
            )
        )

    __add__, __radd__ = _forward(operator.add)
    __sub__, __rsub__ = _forward(operator.sub)
    __mul__, __rmul__ = _forward(operator.mul)
    __truediv__, __rtruediv__ = _forward(operator.truediv)
    __and__, __rand__ = _forward(operator.and_)
    __gt__, __lt__ = _forward(operator.gt)


def lift(where):
    """A library's own `where`, for terms."""
    return lambda condition, *choices: condition.apply(where, condition, *choices)


class Window(Term):
    """A whole array, which is sliced to where all operands are defined.

    `margins` holds, for each dimension, how far it reaches below and above the
    interior.
    """

    def __init__(self, value, margins):
        super().__init__(value)
        self.margins = margins

    @classmethod
    def padded(cls, array, halo):
        return cls(array, [(halo, halo)] * array.ndim)

    @classmethod
    def broadcast(cls, array, margins):
        """A dimension of one element reaches everywhere."""
        spans = zip(array.shape, margins, strict=True)
        return cls(array, [(math.inf,) * 2 if n == 1 else m for n, m in spans])

    def __getitem__(self, offsets):
        offsets = reversed(offsets[: self.value.ndim])
        pairs = zip(self.margins, offsets, strict=True)
        return Window(self.value, [(low + d, high - d) for (low, high), d in pairs])

    def crop(self, margins):
        spans = zip(self.value.shape, self.margins, margins, strict=True)
        return self.value[
            tuple(
                slice(None) if a[0] == math.inf else slice(a[0] - b[0], n - a[1] + b[1])
                for n, a, b in spans
            )
        ]

    @property
    def interior(self):
        return self.crop([(0, 0)] * self.value.ndim)

    def apply(self, function, *operands):
        reaches = [x.margins for x in operands if isinstance(x, Window)]
        margins = [
            tuple(map(min, zip(*axis, strict=True)))
            for axis in zip(*reaches, strict=True)
        ]
        arrays = (x.crop(margins) if isinstance(x, Window) else x for x in operands)
        return Window(function(*arrays), margins)
