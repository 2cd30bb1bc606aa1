"""On random programs, both modes agree with each other and with differences."""

import os
from collections import Counter
from dataclasses import replace

import pytest

import halocline as hc
from property import derivatives, interpreter
from property.case import Case, FieldSpec, Run
from property.compare import call
from property.differences import draw_direction, measure_slope
from property.differentiable import draw

LINE = FieldSpec("a", "float64", "x", "-", ((0, 0),), (0,), (0,), (1,))
RUN = Run((6, 1, 1), s=0.5, m=1, count=3, seed=2, values="plain")
# The bundle runs a sixth as many of these as of other random programs.
COUNT = (int(os.environ.get("HALOCLINE_TEST_DEVICE_SEEDS", 120)) + 5) // 6


@pytest.mark.parametrize("seed", range(COUNT))
def test_the_gradient_of_a_random_program(accelerator, seed):
    case, tally = draw(seed), Counter()
    finding = derivatives.check(case, tally, ["cpu", accelerator.name])
    assert finding is None, f"{case}\nShrink it: python -m property {seed} --gradients"
    assert tally["products"] > 0


def test_the_generator_reaches_every_feature():
    cases = [draw(seed) for seed in range(60)]
    bodies = "\n".join(case.body for case in cases)
    names = "region fill_halo scan loop break_if zeros_like swap solve stop_gradient"
    for name in f"{names} take lookup sum max min where delta mean".split():
        assert f"hc.{name}(" in bodies
    assert "fail_if(" in bodies
    fields = [spec for case in cases for spec in case.fields if spec.name in case.wrt]
    rules = {r[0] for spec in fields for pair in spec.rules.values() for r in pair if r}
    assert rules == {"periodic", "value", "gradient", "fold"}
    assert any("n" in spec.axes for spec in fields)


def test_many_of_the_loops_keep_values():
    def report(case):
        function = hc.value_and_grad(hc.stencil(case.function(hc)), case.wrt)
        lower = function.lower
        return call(lambda *args: lower(*args).report(), case, case.runs[0], "cpu")[1]

    assert sum("a pass keeps" in report(draw(seed)) for seed in range(40)) >= 4


def slope_of(body):
    case = Case((LINE,), body, (RUN,), ("a", "s"))
    unmoved = interpreter.Interpreter(case, RUN, case.storages(RUN))
    direction = draw_direction(case, RUN)
    return measure_slope(unmoved, unmoved.execute(), direction), direction


def test_differences_hold_what_has_no_gradient_still():
    slope, direction = slope_of("return s * hc.sum(hc.stop_gradient(a * 0 + s * s))")
    assert slope.value == pytest.approx(6 * 0.25 * direction["s"], rel=1e-8)


@pytest.mark.parametrize("fault", ["abs(s - 0.5)", "hc.floor(2 * s)"])
def test_differences_give_no_slope_at_a_kink_or_a_jump(fault):
    assert slope_of(f"return hc.sum(a) + {fault}")[0] is None


def test_planted_faults_are_found(monkeypatch):
    body = "for n in hc.loop(count):\n    a[...] = hc.stop_gradient(a) / (1 + a * a)"
    case = Case((LINE,), f"{body}\nreturn hc.sum(a)", (RUN,), ("a",))
    assert derivatives.check(case, tally := Counter(), ["cpu"]) is None
    assert tally["with saved states"] == tally["differences"] == 1

    with monkeypatch.context() as patch:
        patch.setattr(interpreter.Interpreter, "stop_gradient", lambda _, e: e[...])
        assert derivatives.check(case, Counter(), ["cpu"]).kind == "wrong slope"

    def slightly_off(*arguments, true=derivatives.gradient, **options):
        found = true(*arguments, **options)
        found["a"] *= 1 + 1e-10
        return found

    monkeypatch.setattr(derivatives, "gradient", slightly_off)
    tied = replace(case, runs=(replace(RUN, values="tied"),))
    assert derivatives.check(tied, Counter(), ["cpu"]).kind == "modes differ"
