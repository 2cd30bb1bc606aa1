"""Stencils as PyTorch operations. `tools/dev release` installs it and runs these."""

import functools

import numpy as np
import pytest

import halocline as hc
from halocline import ocean
from support import pure
from support.backends import assert_same_bits
from support.pure import diffuse, directly, inputs
from support.ripples import ripples, scaled_loss

torch = pytest.importorskip("torch", reason="PyTorch comes with tools/dev release")
ht = pytest.importorskip("halocline.torch")
on_tensors = functools.partial(pure.on_arrays, ht)


def variables(*values):
    return [torch.tensor(x, dtype=torch.float64, requires_grad=True) for x in values]


def assert_same(found, expected):
    for tensor, array in zip(found, expected, strict=True):
        assert_same_bits(tensor.detach().numpy(), array)


VIEWS = {
    "contiguous": lambda x: x,
    "transposed": lambda x: x.T.contiguous().T,
    "strided": lambda x: x.repeat_interleave(2, 1)[:, ::2],
    "expanded": lambda x: x[:1].expand(x.shape),
    "negated": lambda x: torch.complex(x, x).conj().imag,
}


@pytest.mark.parametrize("view", VIEWS)
def test_any_view_has_the_bits_of_a_direct_call_and_stays_as_it_was(view, rng):
    tensors = [VIEWS[view](x) for x in variables(*inputs(rng))]
    arrays = [np.array(x.tolist()) for x in tensors]
    (found,) = on_tensors(diffuse)(*tensors, 0.1, torch.tensor(3))
    assert_same([found], directly(diffuse, *arrays, 0.1, 3))
    assert [x.tolist() for x in tensors] == [x.tolist() for x in arrays]

    seed = VIEWS[view](torch.tensor(inputs(rng)[0]))
    dense = variables(*arrays)
    (plain,) = on_tensors(diffuse)(*dense, 0.1, 3)
    expected = torch.autograd.grad(
        plain, dense, torch.tensor(seed.tolist(), dtype=seed.dtype)
    )
    assert_same(torch.autograd.grad(found, tensors, seed), expected)


@pytest.mark.parametrize("stencil", pure.MAPPED, ids=lambda f: f.__name__)
def test_gradcheck_in_both_modes_and_under_vmap(stencil, rng):
    function = on_tensors(stencil)
    assert torch.autograd.gradcheck(
        lambda *x: tuple(function(*x)),
        variables(*inputs(rng)),
        check_forward_ad=True,
        fast_mode=True,
    )


def test_gradcheck_by_a_number(rng):
    function = on_tensors(diffuse)
    given = variables(*inputs(rng), 0.1)
    assert torch.autograd.gradcheck(lambda *x: function(*x, 3)[0], given)


@pytest.mark.parametrize("view", ["contiguous", "transposed"])
def test_opcheck(view, rng, monkeypatch):
    calls, operator = [], ht._operator
    tensors = [
        VIEWS[view](x).detach().requires_grad_() for x in variables(*inputs(rng))
    ]
    steps, scaled = on_tensors(diffuse), on_tensors(pure.normalise)
    with monkeypatch.context() as patch:
        patch.setattr(ht, "_operator", lambda *x: calls.append(x) or operator(*x))
        steps(*tensors, 0.1, 3)
        scaled(*tensors)
    assert len(calls) == 2
    for key, constants, _ in calls:
        outcomes = torch.library.opcheck(operator, (key, constants, tensors))
        assert set(outcomes.values()) == {"SUCCESS"}


@pytest.mark.parametrize("stencil", pure.MAPPED, ids=lambda f: f.__name__)
def test_under_vmap_each_member_is_on_its_own(stencil, rng):
    c, kappa = inputs(rng, 3)
    mapped = torch.vmap(on_tensors(stencil), (2, None))
    found = mapped(torch.tensor(c).movedim(0, 2), torch.tensor(kappa[0]))
    alone = [directly(stencil, member, kappa[0]) for member in c]
    assert_same(found, map(np.array, zip(*alone, strict=True)))


@pytest.mark.parametrize("stencil", [pure.diffuse_twice, pure.normalise])
def test_vmap_and_derivatives_compose(stencil, rng):
    (c, kappa), function = map(torch.tensor, inputs(rng, 3)), on_tensors(stencil)

    def cost(function):
        return lambda *x: sum(each.sin().sum() for each in function(*x))

    gradient, shared = torch.func.grad(cost(function), (0, 1)), kappa[0]
    alone = [*map(torch.stack, zip(*(gradient(x, shared) for x in c), strict=True))]
    torch.testing.assert_close(torch.vmap(gradient, (0, None))(c, shared), alone)
    together = torch.func.grad(cost(torch.vmap(function, (0, None))), (0, 1))
    torch.testing.assert_close(together(c, shared), [alone[0], alone[1].sum(0)])
    modes = torch.func.jacfwd, torch.func.jacrev
    torch.testing.assert_close(*(f(function, 1)(c[0], shared) for f in modes))


@pytest.mark.filterwarnings("error:Dynamo")
def test_a_compiled_function_may_call_a_stencil(rng):
    (c, kappa), step = variables(*inputs(rng)), ht.function(diffuse)

    def cost(c, kappa):
        return (
            step(ht.Field(c, **pure.OPTIONS), kappa.exp(), 0.1, 3).interior.sin().sum()
        )

    compiled = torch.compile(cost, backend="aot_eager")
    found, expected = (
        torch.autograd.grad(f(c, kappa), (c, kappa)) for f in (compiled, cost)
    )
    torch.testing.assert_close(found, expected)


def test_refusals_name_their_cause(rng):
    (c, kappa), function = variables(*inputs(rng)), on_tensors(diffuse)
    with pytest.raises(
        hc.ArgumentError, match=r"pure.py:\d+.*'kappa' is read at index 6"
    ):
        function(c, kappa[1:], 0.1, 3)
    with pytest.raises(hc.ArgumentError, match="'kappa'.*bfloat16"):
        function(c, kappa.bfloat16(), 0.1, 3)
    with pytest.raises(hc.ArgumentError, match="one device, but are on cpu and meta"):
        function(c, kappa.to("meta"), 0.1, 3)
    (new,) = function(c, kappa, 0.1, 3)
    (gradient,) = torch.autograd.grad(new.sum(), kappa, create_graph=True)
    with pytest.raises(hc.CompileError, match=r"pure.py:\d+.*first derivatives only"):
        gradient.sum().backward()


def test_a_failed_solve_has_no_derivative():
    model, (scale,) = ripples(), variables(1.0)
    loss = functools.partial(ht.function(scaled_loss, outputs=()), model)
    assert torch.func.grad(loss)(scale) > 0
    model.free_surface.limit = 1
    message = r"ripples.py:\d+.* step 3 .* after 1 iterations"
    with pytest.raises(ocean.ConvergenceError, match=message):
        loss(scale).backward()
    with pytest.raises(ocean.ConvergenceError, match=message):
        torch.func.jvp(loss, (scale,), (scale,))


def test_vmap_over_no_members():
    @hc.stencil
    def doubled(a):
        a[...] = 2 * a
        return hc.sum(a)

    total, a = torch.vmap(ht.function(doubled))(torch.ones(0, 3))
    assert (total.shape, a.shape) == ((0,), (0, 3))
