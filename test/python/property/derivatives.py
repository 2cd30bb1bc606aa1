"""Checks a case's gradient against forward mode, and that against differences."""

import math
import re

import numpy as np

import halocline as hc
from property.compare import Finding, call, check_each, difference
from property.differences import SMOOTHNESS, draw_direction, measure_slope
from property.differentiable import is_tame
from property.interpreter import Interpreter
from property.values import Invalid
from support.backends import Backend

BACKENDS = ("cpu", "emulator")
AGREEMENT = 1e-12
VALUE = "the result"


class Mismatch(Exception):
    """Its arguments are a finding's kind and its detail."""


def _call_purely(function, case, run, backend):
    """The result of a call that must leave its arguments alone."""
    arrays, result, error = call(function, case, run, backend)
    if found := difference(case.storages(run), arrays):
        raise Mismatch("written", found)
    if error:
        raise error
    return result


def gradient(stencil, case, run, backend="cpu", memory=None):
    """Whole arrays by name, halos included, and the result. It may raise a refusal."""
    wrt = [n for n in (*(spec.name for spec in case.fields), "s") if n in case.wrt]
    function = hc.value_and_grad(stencil, wrt, memory=memory)
    value, gradients = _call_purely(function, case, run, backend)
    host = Backend(backend if backend in ("emulator", "gpu") else "cpu")
    return {VALUE: np.asarray(value)} | {
        name: np.asarray(each) if name == "s" else np.array(host.numpy(each))
        for name, each in gradients.items()
    }


def least_memory(stencil, case, run, backend="cpu"):
    """What the refusal of one byte asks for; None if that byte does."""
    try:
        gradient(stencil, case, run, backend, memory=1)
    except hc.ArgumentError as error:
        if least := re.search(r"the least that would do is (\d+)", str(error)):
            return int(least[1])
        raise
    return None


class Trial:
    """One run of a case. The first back end gives the bits that all must have."""

    def __init__(self, case, run, tally):
        self.case, self.run, self.tally = case, run, tally
        self.interpreter = Interpreter(case, run, case.storages(run))
        self.expected = None
        try:
            self.value = self.interpreter.execute()
        except Invalid:
            self.value = None

    def _expect(self, kind, expected, actual):
        if found := difference(expected, {name: actual[name] for name in expected}):
            raise Mismatch(kind, f"{found}, in {self.run}")

    def check_failure(self, stencil, backend):
        """The stencil itself only leaves its loop, and both modes raise."""
        value = call(stencil, self.case, self.run, backend)[1]
        self.expected = {VALUE: np.asarray(value)}
        self._expect("wrong value", {VALUE: np.asarray(self.value)}, self.expected)
        direction = draw_direction(self.case, self.run)
        for mode in (
            hc.value_and_grad(stencil, self.case.wrt),
            lambda *args: hc.jvp(stencil, args, direction),
        ):
            try:
                _call_purely(mode, self.case, self.run, backend)
            except hc.Error as error:
                if self.interpreter.failure in str(error):
                    continue
                raise Mismatch("other failure", f"{error}, in {self.run}") from None
            raise Mismatch("no failure", f"{self.interpreter.failure}, in {self.run}")
        self.tally["failed"] += 1

    def check_reverse(self, stencil, backend):
        arguments = stencil, self.case, self.run, backend
        try:
            least = least_memory(*arguments)
        except hc.Error as refusal:
            if self.value is not None or self.expected:
                raise Mismatch("refused", str(refusal)) from None
            return
        budgets = [least and least * (1 + self.run.seed % 3)]
        if not self.expected:
            self.expected = gradient(*arguments)
            budgets = [least, 2 * least + self.run.seed % least] if least else []
            self.tally["with saved states"] += bool(least)
        for memory in budgets:
            self._expect("other bits", self.expected, gradient(*arguments, memory))
        if self.value is not None:
            self._expect("wrong value", {VALUE: np.asarray(self.value)}, self.expected)

    def check_forward(self, stencil, backend):
        if self.value is None or not is_tame(self.interpreter, self.value):
            self.tally["invalid" if self.value is None else "too large"] += 1
            return
        direction = draw_direction(self.case, self.run)
        value, slope = _call_purely(
            lambda *args: hc.jvp(stencil, args, direction), self.case, self.run, backend
        )
        self._expect("wrong value", {VALUE: np.asarray(value)}, self.expected)
        self._check_product(direction, slope)
        # Where values tie, a derivative is a convention, which only the modes share.
        if self.run.values != "tied":
            self._check_differences(direction, slope)

    def _check_product(self, direction, slope):
        owners = {spec.name: spec.same_as or spec.name for spec in self.case.fields}
        gradients = {}
        for name, numbers in self.expected.items():
            owner = owners.get(name, name)
            gradients.setdefault(owner, numbers)
            self._expect("two gradients", {owner: gradients[owner]}, {owner: numbers})
        terms = np.concatenate(
            [np.ravel(gradients[n] * v) for n, v in direction.items()]
        )
        if not np.isfinite(terms).all():
            raise Mismatch("not finite", f"the gradient, in {self.run}")
        product, size = math.fsum(terms), np.abs(terms).sum()
        # If all cancels within the program, each mode is left with its own rounding.
        # A value of 0 tells no scale, so that of the data stands in for it.
        rounding = 8 * math.ulp(self.value or 1.0)
        if max(size, abs(slope)) <= rounding and product != slope:
            self.tally["cancelled"] += 1
            return
        if not abs(product - slope) <= AGREEMENT * size:
            detail = f"reverse {product!r}, forward {slope!r}, terms {size:.3g}"
            raise Mismatch("modes differ", f"{detail}, in {self.run}")
        self.tally["products"] += 1
        if self.run is self.case.runs[0]:
            self.tally["gradient not zero"] += bool(size)

    def _check_differences(self, direction, slope):
        measured = measure_slope(self.interpreter, self.value, direction)
        self.tally["differences" if measured else "not smooth"] += 1
        if (
            measured
            and not abs(slope - measured.value) <= 10 * SMOOTHNESS * measured.size
        ):
            detail = f"forward {slope!r}, differences {measured.value!r}"
            raise Mismatch("wrong slope", f"{detail}, in {self.run}")


def check(case, tally, backends=BACKENDS):
    """The first `Finding`, or None. `tally` counts the runs by what they showed."""
    trials = [Trial(case, run, tally) for run in case.runs]
    # Forward mode gives an ordinary program, so one back end a case is enough.
    forward = backends[0 if case.runs[0].seed % 3 == 0 else -1]

    def check_one(backend):
        stencil = hc.stencil(case.function(hc))
        try:
            for trial in trials:
                if trial.value is not None and trial.interpreter.failure:
                    trial.check_failure(stencil, backend)
                    continue
                trial.check_reverse(stencil, backend)
                if backend == forward:
                    trial.check_forward(stencil, backend)
        except Mismatch as mismatch:
            kind, detail = mismatch.args
            return Finding(kind, backend, detail)
        return None

    return check_each(case, backends, check_one)
