"""Whole models give the same bits on any number of ranks, and across restarts."""

import functools
import sys
from pathlib import Path

import numpy as np
import pytest

import halocline as hc
from halocline import ocean
from support import globe, workloads
from support.backends import assert_same_bits
from support.mpiexec import counted
from support.oceans import rough_globe
from support.ranks import WORLD, compile_once, groups, once, shared_folder

sys.path.insert(0, str(Path(__file__).parents[3] / "examples" / "python"))
import baroclinic_channel as channel  # noqa: E402

CHANNEL = (25, 23, 4)
FIELDS = ("u", "v", "w", "T", "S", "eta")


@hc.stencil
def measure(p, u):
    return hc.sum(p * u), hc.min(u), hc.max(p)


def test_shallow_water(backend):
    start = workloads.shallow_water_start(19, 17)
    expected = workloads.shallow_water_reference(start, 90.0, 6)
    totals = measure(expected[2], expected[0])
    for comm in groups(1, 2, 3, 4, 6):
        grid = backend.grid((19, 17), halo=1, comm=comm)
        state, base = ([grid.field(at="--") for _ in range(3)] for _ in range(2))
        for field, values in zip(state, start, strict=True):
            field.set(values)
        arguments = state, base, 90.0, 6
        compile_once(comm, workloads.shallow_water, *arguments, target=backend.target)
        workloads.shallow_water(*arguments)
        for field, values in zip(state, expected, strict=True):
            assert_same_bits(field.numpy(), values)
        assert measure(state[2], state[0]) == totals


@hc.stencil
def heat(domain, state):
    return ocean.integral(domain, state.T, state.eta)


def run_channel(comm, steps, **files):
    model, state = channel.build(CHANNEL, ridge=400.0, comm=comm)
    if comm:
        compile_once(comm, channel.step, model, state, True)
    shown = {name: getattr(state, name) for name in FIELDS}
    if path := files.pop("output", None):
        files["output"] = ocean.Output(path, shown, domain=model.domain)
    ocean.run(
        lambda n: channel.step(model, state, n == 0),
        state,
        dt=model.dt,
        steps=steps,
        output_every=2,
        progress=False,
        **files,
    )
    return [field.numpy() for field in shown.values()], heat(model.domain, state)


def files(name):
    folder = shared_folder()
    return dict(output=folder / f"{name}.nc", checkpoint=folder / f"{name}.state")


@pytest.fixture(scope="module")
def one_rank():
    return once(lambda: run_channel(None, 4, **files("one")))


def assert_same_run(actual, expected):
    for ours, theirs in zip(actual[0], expected[0], strict=True):
        assert_same_bits(ours, theirs)
    assert actual[1] == expected[1]


def test_three_dimensional_model(one_rank):
    for comm in groups(1, 2, 3, 4, 6):
        assert_same_run(run_channel(comm, 4), one_rank)


def test_a_steady_step_takes_one_agreement():
    model, state = channel.build(CHANNEL, ridge=400.0, comm=WORLD)
    channel.step(model, state, True)
    before = counted("reductions")
    channel.step(model, state, False)
    assert counted("reductions") == before + 1


def test_a_run_continues_on_other_ranks_and_writes_the_same_files(one_rank):
    run_channel(WORLD, 2, **files("many"))
    for comm in groups(4):
        assert_same_run(run_channel(comm, 4, **files("many")), one_rank)
    for ours, theirs in zip(files("many").values(), files("one").values(), strict=True):
        assert ours.read_bytes() == theirs.read_bytes()


def test_a_file_that_fails_is_an_error_on_every_rank():
    field = hc.Grid((600, 600), comm=WORLD).field()
    with pytest.raises(OSError, match="No such file"):
        ocean.save_checkpoint(shared_folder() / "absent" / "state", {"c": field})

    path = shared_folder() / "damaged"
    ocean.save_checkpoint(path, {"c": field})
    field.set(1)
    once(lambda: path.write_bytes(path.read_bytes()[:-9] + b"\1" + bytes(8)))
    with pytest.raises(ocean.CheckpointError, match="'c' fails its checksum"):
        ocean.load_checkpoint(path, {"c": field})
    assert (np.asarray(field.interior) == 1).all()


@hc.stencil
def advect_and_rub(domain, c, u, v):
    hc.fill_halo(c, u, v)
    turn = ocean.coriolis(domain, 1e-4, u, v, c)[0]
    rub = ocean.vector_laplacian(domain, u, v, no_slip=True)[1]
    c[...], u[...], v[...] = ocean.flux_divergence(domain, c, u, v), turn, rub


def test_a_stretched_globe_with_a_rough_floor():
    def results(comm):
        rng = np.random.default_rng(2)
        x, y = np.cumsum(rng.uniform(1, 3, (2, 15)), 1)
        grid = hc.Grid(
            (14, 14),
            3,
            topology=("periodic", "bounded"),
            faces={"x": x, "y": np.interp(y, y[[0, -1]], [-90, 90])},
            units=("degrees_east", "degrees_north"),
            comm=comm,
        )
        domain = ocean.Domain(grid, rng.uniform(50, 200, (14, 14)))
        fields = [domain.field(at) for at in ("cc", "fc", "cf")]
        for field in fields:
            field.set(rng.normal(size=field.shape))
        if comm:
            compile_once(comm, advect_and_rub, domain, *fields)
        advect_and_rub(domain, *fields)
        return [field.numpy() for field in fields]

    expected = once(lambda: results(None))
    for comm in groups(6):
        for ours, theirs in zip(results(comm), expected, strict=True):
            assert_same_bits(ours, theirs)


@hc.stencil
def mix_and_carry(domain, c, u, v, e):
    hc.fill_halo(c, u, v)
    hu, hv = domain.thickness("fc") * u, domain.thickness("cf") * v
    w = ocean.vertical_velocity(domain, hu, hv)
    nu = ocean.smagorinsky_viscosity(domain, u, v, no_slip=True)
    N2 = ocean.stratification(domain, ocean.TEOS10Density(), c, 35 + c)
    shear = ocean.vertical_shear(domain, u, v)
    c[...], u[...], v[...], e[...] = (
        ocean.flux_divergence(domain, c, hu, hv, w, scheme="monotone", dt=100.0)
        + ocean.horizontal_diffusion(domain, c, nu),
        *ocean.horizontal_friction(domain, u, v, nu, no_slip=True),
        ocean.advance_turbulence(domain, e, N2, shear, 100.0, 0.1),
    )


def test_mixing_and_monotone_advection_over_partial_cells():
    def results(comm):
        rng = np.random.default_rng(4)
        domain = rough_globe(rng, comm=comm)
        fields = [domain.field(at) for at in ("ccc", "fcc", "cfc", "ccf")]
        for field in fields:
            domain.set(field, rng.normal(size=field.shape))
        if comm:
            compile_once(comm, mix_and_carry, domain, *fields)
        mix_and_carry(domain, *fields)
        return [field.numpy() for field in fields]

    expected = once(lambda: results(None))
    assert all(np.isfinite(values).all() for values in expected)
    for comm in groups(6):
        for ours, theirs in zip(results(comm), expected, strict=True):
            assert_same_bits(ours, theirs)


def test_a_step_that_is_too_long_on_one_rank_is_refused_on_all():
    model, state = channel.build(CHANNEL, ridge=400.0, comm=WORLD)
    model.dt *= 2 if WORLD.rank == 1 else 1
    with pytest.raises(hc.ArgumentError, match="substeps are stable for at most"):
        channel.step(model, state, True)


def test_the_ocean_model_on_other_ranks_and_across_a_restart():
    def run(comm, steps, **files):
        model = globe.with_every_part(functools.partial(hc.Grid, comm=comm), window=3)
        model.domain.set(model.tracer("age"), lambda x, y, z: x + y)
        if comm:
            compile_once(comm, ocean._model._take_steps, model, 1)
        model.run(steps, progress=False, **files)
        figures = [np.r_[b.content, b.gained] for b in model.budgets().values()]
        figures.append(ocean.overturning(model.domain, model.v, model.eta).values)
        fields = *model.fields.values(), model.tracer("dye")
        return [field.numpy() for field in fields] + figures

    expected = once(lambda: run(None, 5))
    checkpoint = shared_folder() / "globe.state"
    for comm in groups(3):
        run(comm, 2, checkpoint=checkpoint)
    for comm in groups(2, 4):
        files = {"checkpoint": checkpoint} if comm.size == 4 else {}
        for ours, theirs in zip(run(comm, 5, **files), expected, strict=True):
            assert_same_bits(ours, theirs)
