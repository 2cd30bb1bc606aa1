"""Output, checkpoints, restarts and blow-ups of a run."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import baroclinic_channel as channel
import netCDF4
import numpy as np
import pytest
import xarray as xr

import halocline as hc
from halocline import ocean
from support.backends import assert_same_bits


@hc.stencil
def grow(state, factor):
    state["T"][...] = factor * state["T"] + 1


def small_state(device="cpu", size=(4, 3, 2)):
    grid = hc.Grid(size, 1, topology=("periodic", "bounded", "bounded"), device=device)
    domain = ocean.Domain(grid, lambda x, y: 2.0 * (x > 2))
    v, T = domain.field("cfc", units="m s-1"), domain.field(long_name="température")
    v.set(lambda x, y, z: x + 10 * y + 100 * z)
    return domain, {"v": v, "T": T}


def run(state, factor=1.0, **options):
    options = dict(dt=0.1, progress=False) | options
    return ocean.run(lambda n: grow(state, factor), state, **options)


def read(path):
    return xr.load_dataset(path, decode_times=False)


def test_output_follows_cf(backend, tmp_path):
    domain, state = small_state(backend.device)
    path = tmp_path / "océan.nc"
    output = ocean.Output(path, state, domain=domain, attrs={"title": "Mer ≈ 海"})
    assert run(state, dt=3600, steps=5, output=output, output_every=2) == (5, 18000)

    with netCDF4.Dataset(path) as file:
        assert file.dimensions["time"].isunlimited()
        assert (file.Conventions, file.title) == ("CF-1.8", "Mer ≈ 海")
    data = xr.load_dataset(path)
    assert data.time.dt.hour.values.tolist() == [0, 2, 4, 5]
    assert data["T"].long_name == "température"
    assert data.v.dims == ("time", "z", "y_face", "x") and data.v.units == "m s-1"
    assert (data.z.axis, data.z.positive, data.z.units) == ("Z", "up", "m")
    assert data["T"][:, 0, 0, -1].values.tolist() == [0, 2, 4, 5]
    assert np.isnan(data.v[..., :2]).all()
    assert_same_bits(data.v[-1].T[2:], state["v"].numpy()[2:])

    again = domain.field("cfc")
    domain.set(again, data.v.isel(time=-1))
    assert_same_bits(again.numpy()[2:], state["v"].numpy()[2:])


@pytest.mark.parametrize(
    "dtype", ["float32", "int32", "int64", "bool", "int8", "int16", "uint8"]
)
def test_every_type_and_order_of_axes(tmp_path, rng, dtype):
    values = rng.integers(0, 5, (2, 3)).astype(dtype)
    state = {"a": hc.Field(values.copy(), axes="zx"), "n": hc.Field(np.array(1.5))}
    output = ocean.Output(tmp_path / "out.nc", state)
    output.write(0)
    output.write(1)
    output.resume(0)
    data = read(tmp_path / "out.nc")
    assert data.a.values.tolist() == [values.tolist()] and data.n.values == [1.5]

    ocean.save_checkpoint(tmp_path / "saved", state)
    state["a"].set(False)
    ocean.load_checkpoint(tmp_path / "saved", state)
    assert_same_bits(state["a"].numpy(), values)


def test_output_refusals(tmp_path):
    path, (_, state) = tmp_path / "out.nc", small_state()
    other = small_state(size=(5, 3, 2))[1]
    for fields, options, message in [
        (state | {"S": other["T"]}, {}, "'S' has .*along x"),
        ({"time": state["T"]}, {}, "cannot be named 'time'"),
        ({"T": np.zeros(3)}, {}, "T is of type ndarray"),
        (state, {"start": "spring"}, "start is a date"),
        (state, {"domain": state["T"].grid}, "takes an ocean.Domain, not a Grid"),
    ]:
        with pytest.raises(hc.ArgumentError, match=message):
            ocean.Output(path, fields, **options)
    output = ocean.Output(path, state)
    output.write(5)
    with pytest.raises(hc.ArgumentError, match="must be finite and increase"):
        output.write(5)
    with pytest.raises(hc.ArgumentError, match="time is a plain number of seconds"):
        output.write(np.datetime64("2020-01-01"))
    with pytest.raises(hc.ArgumentError, match="dt is a plain number of seconds"):
        run(state, dt=np.timedelta64(1, "h"), steps=1)
    with pytest.raises(hc.ArgumentError, match=r"Output\(path, fields\), not a path"):
        run(state, steps=1, output=path)
    with pytest.raises(hc.ArgumentError, match="cannot continue"):
        ocean.Output(path, other).resume(0)
    assert read(path).time.values.tolist() == [5]


def test_a_bad_attribute_leaves_the_old_file(tmp_path):
    path, (_, state) = tmp_path / "out.nc", small_state()
    ocean.Output(path, state).write(5)
    state["T"].attrs["source"] = {"not": "text"}
    with pytest.raises(hc.ArgumentError, match="source"):
        ocean.Output(path, state).write(0)
    assert read(path).time.values.tolist() == [5]


def test_a_blow_up_names_the_field_and_the_step(backend, tmp_path):
    _, state = small_state(backend.device)
    output, saved = ocean.Output(tmp_path / "out.nc", state), tmp_path / "saved"
    options = dict(output=output, output_every=1, checkpoint=saved, checkpoint_every=1)
    with pytest.raises(
        ocean.BlowUpError, match="^'T' is not finite at step 5 "
    ) as info:
        run(state, 1e100, steps=10, **options)
    assert (info.value.fields, info.value.step) == (("T",), 5)
    assert read(tmp_path / "out.nc")["T"][-1].max() == pytest.approx(1e300)
    assert ocean.load_checkpoint(saved, state).step == 4


def test_rare_checks_still_guard_the_checkpoint(tmp_path):
    _, state = small_state()
    options = dict(checkpoint=tmp_path / "saved", checkpoint_every=3, check_every=100)
    with pytest.raises(ocean.BlowUpError, match="at step 6 "):
        run(state, 1e100, steps=10, **options)
    assert ocean.load_checkpoint(tmp_path / "saved", state).step == 3


def test_progress_shows_model_time_and_speed(capsys):
    run(small_state()[1], dt=43200, steps=6, progress=True)
    last = capsys.readouterr().err.split("\r")[-1]
    assert "6/6" in last and "3.0 days" in last and "a second" in last


def test_a_run_continues_with_another_dt(tmp_path):
    options = dict(checkpoint=tmp_path / "saved")
    run(small_state()[1], dt=10, steps=3, **options)
    _, state = small_state()
    assert run(state, dt=1, steps=5, **options) == (5, 32)
    assert (state["T"].numpy() == 5).all()
    with pytest.raises(hc.ArgumentError, match="at step 5, past the 2 steps"):
        run(state, steps=2, **options)


def test_a_checkpoint_moves_between_devices_and_keeps_every_bit(backend, tmp_path):
    _, state = small_state(backend.device)
    state["T"].set(np.resize([-0.0, 5e-324, np.inf, 1 / 3, np.nan], (4, 3, 2)))
    ocean.save_checkpoint(tmp_path / "saved", state, 7, 0.1)
    for device in ("cpu", backend.device):
        _, restored = small_state(device)
        restored["v"].set(0)
        assert ocean.load_checkpoint(tmp_path / "saved", restored) == (7, 0.1)
        for name in state:
            assert_same_bits(restored[name].numpy(), state[name].numpy())
    assert_same_bits(
        backend.numpy(restored["T"])[0, 1:-1, 1:-1], state["T"].numpy()[-1]
    )


def flip(data, index):
    return data[:index] + bytes([data[index] ^ 1]) + data[index + 1 :]


DAMAGE = {
    "not a Halocline checkpoint": lambda data: b"",
    "format version 3, but this Halocline reads versions up to 2": lambda data: (
        data.replace(b"checkpoint 1", b"checkpoint 3")
    ),
    "its header fails its checksum": lambda data: flip(data, 32),
    "cut short, in the field 'T'": lambda data: data[:-1],
    "'T' fails its checksum": lambda data: flip(data, len(data) - 20),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_a_damaged_checkpoint_changes_nothing(tmp_path, message):
    path, (_, state) = tmp_path / "saved", small_state()
    ocean.save_checkpoint(path, state)
    path.write_bytes(DAMAGE[message](path.read_bytes()))
    state["v"].set(3)
    with pytest.raises(ocean.CheckpointError, match=message):
        ocean.load_checkpoint(path, state)
    assert (state["v"].numpy() == 3).all()


def test_a_checkpoint_of_another_model_is_refused(tmp_path):
    path, (_, state) = tmp_path / "saved", small_state()
    ocean.save_checkpoint(path, state)
    with pytest.raises(
        ocean.CheckpointError, match=r"state: only the file has \[.*'T'\]$"
    ):
        ocean.load_checkpoint(path, {"v": state["v"]})
    with pytest.raises(ocean.CheckpointError, match=r"'v' has shape \[4, 4, 2\] in"):
        ocean.load_checkpoint(path, small_state(size=(5, 3, 2))[1])


def test_version_1_stays_readable():
    state = {"c": hc.Grid((2, 2)).field(), "n": hc.Field(np.zeros(1, np.int32))}
    path = Path(__file__).parent / "data" / "version1.checkpoint"
    assert ocean.load_checkpoint(path, state) == (3, 1.5)
    assert state["c"].numpy().tolist() == [[1, 2], [3, 4]]
    assert state["n"].numpy().tolist() == [-7]


def test_a_failed_save_keeps_the_last_checkpoint(tmp_path, monkeypatch):
    path, (_, state) = tmp_path / "saved", small_state()
    ocean.save_checkpoint(path, state, 1)

    def full(descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        ocean.save_checkpoint(path, state, 2)
    assert ocean.load_checkpoint(path, state).step == 1
    assert os.listdir(tmp_path) == ["saved"]


def run_channel(folder, interrupt=lambda n: None):
    model, state = channel.build((16, 12, 5), ridge=400)
    shown = {"u": state.u, "T": state.T}

    def step(n):
        interrupt(n)
        channel.step(model, state, n == 0)

    ocean.run(
        step,
        state,
        dt=model.dt,
        steps=30,
        output=ocean.Output(Path(folder, "run.nc"), shown, domain=model.domain),
        output_every=3,
        checkpoint=Path(folder, "saved"),
        checkpoint_every=10,
        progress=False,
    )


def test_a_killed_run_restarts_to_the_same_bits(tmp_path):
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    whole.mkdir()
    broken.mkdir()
    run_channel(whole)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    killed = subprocess.run([sys.executable, __file__, broken], env=environment)
    assert killed.returncode == -signal.SIGKILL
    assert read(broken / "run.nc").sizes["time"] == 6

    steps = []
    run_channel(broken, steps.append)
    assert steps == list(range(10, 30))
    for name in ("saved", "run.nc"):
        assert (broken / name).read_bytes() == (whole / name).read_bytes()


if __name__ == "__main__":
    run_channel(sys.argv[1], lambda n: n == 17 and signal.raise_signal(signal.SIGKILL))
