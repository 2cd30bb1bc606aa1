"""What a step of the three-dimensional model sends on nine ranks."""

import sys
from pathlib import Path

from support.backends import assert_same_bits
from support.mpiexec import counted
from support.ranks import WORLD, compile_once, once

sys.path.insert(0, str(Path(__file__).parents[3] / "examples" / "python"))
import baroclinic_channel as channel  # noqa: E402


def take_two_steps(comm):
    """The fields, and the messages of the second step."""
    model, state = channel.build((96, 96, 8), ridge=400.0, comm=comm)
    assert model.surface.substeps == 36
    if comm:
        compile_once(comm, channel.step, model, state, True)
    channel.step(model, state, True)
    before = counted("messages_to", WORLD.size).sum()
    channel.step(model, state, False)
    messages = counted("messages_to", WORLD.size).sum() - before
    names = "u", "v", "w", "T", "S", "eta"
    return [getattr(state, name).numpy() for name in names], messages


def test_a_step_sends_at_most_130_messages_with_the_bits_of_one_rank(monkeypatch):
    monkeypatch.delenv("HALOCLINE_TEST_DEPTH", raising=False)
    expected, _ = once(lambda: take_two_steps(None))
    found, messages = take_two_steps(WORLD)
    for ours, theirs in zip(found, expected, strict=True):
        assert_same_bits(ours, theirs)
    assert 0 < messages <= 130
