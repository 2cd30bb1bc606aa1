"""A signal's handler that runs inside `hc.loop` finds the fields as after a pass."""

import contextlib
import signal

import numpy as np
import pytest

import halocline as hc

FOR_EVER = 10**14


class Enough(Exception):
    pass


@contextlib.contextmanager
def handling(handler, times):
    """Runs `handler` from a signal so many times, and then raises out of the loop."""
    left = times

    def handle(*_):
        nonlocal left
        handler()
        left -= 1
        if not left:
            raise Enough
        signal.setitimer(signal.ITIMER_REAL, 0.01)

    previous = signal.signal(signal.SIGALRM, handle)
    signal.setitimer(signal.ITIMER_REAL, 0.03)
    try:
        with pytest.raises(Enough):
            yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


@hc.stencil
def rotate(new, now, old, steps):
    """After each pass, `now` is one ahead of `old`, and `new` is one behind that."""
    for _ in hc.loop(steps):
        new[...] = now + 1
        hc.swap(old, now)
        hc.swap(now, new)


def levels(backend):
    fields = [backend.grid((5, 40)).field() for _ in range(3)]
    for field, value in zip(fields, (0, 2, 1), strict=True):
        field.set(value)
    return fields


def leads(fields):
    """How far all points of each field are ahead of the first field's."""
    return [np.unique(f.numpy() - fields[0].numpy()[0, 0]).tolist() for f in fields]


@pytest.mark.parametrize("tile", ["0", "2"])
def test_a_handler_finds_each_field_in_its_own_array(backend, tile, monkeypatch):
    monkeypatch.setenv("HALOCLINE_TEST_TILE", tile)

    # The first swap leaves the fields in one another's arrays in every pass.
    @hc.stencil
    def run(new, now, old, spare, steps):
        hc.swap(new, spare)
        rotate(new, now, old, steps)

    fields, seen = levels(backend), []
    spare = backend.grid((5, 40)).field()
    run(*fields, spare, 1)
    with handling(lambda: seen.append(leads(fields)), 5):
        run(*fields, spare, FOR_EVER)
    assert seen == [[[0], [2], [1]]] * 5
    assert leads(fields) == [[0], [2], [1]]


def test_a_handler_in_an_inner_loop():
    @hc.stencil
    def nested(a, b, count, steps):
        for _ in hc.loop(2):
            hc.swap(a, b)
            for _ in hc.loop(steps):
                count[...] += 1

    a, b, count, seen = np.zeros(1), np.ones(1), np.zeros(1), []
    nested(a, b, count, 0)
    with handling(lambda: seen.append((a[0], b[0], count[0])), 2):
        nested(a, b, count, FOR_EVER)
    assert [each[:2] for each in seen] == [(1, 0)] * 2
    assert 0 < seen[0][2] < seen[1][2] == count[0]


def test_a_handler_may_write_the_fields_and_call_stencils(backend):
    @hc.stencil
    def lift(fields, amount):
        for field in fields:
            field[...] += amount

    def meddle():
        seen.append((leads(fields), fields[0].numpy()[0, 0] // 1e12))
        rotate(*fields, 2)
        lift(fields, 0.5e12)
        for field in fields:
            field.set(field.numpy() + 0.5e12)

    fields, seen = levels(backend), []
    rotate(*fields, 1)
    with handling(meddle, 4):
        rotate(*fields, FOR_EVER)
    assert seen == [([[0], [2], [1]], lifts) for lifts in range(4)]


def test_a_handler_that_returns_changes_no_result():
    fields, calls = [np.full(64, value) for value in (0.0, 2.0, 1.0)], []
    previous = signal.signal(signal.SIGALRM, lambda *_: calls.append(fields[0][0]))
    rotate(*fields, 0)
    signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
    try:
        # The run grows until a handler has come in the middle of it.
        steps = 10**5
        while not any(2 < value < steps for value in calls):
            steps *= 2
            for field, value in zip(fields, (0, 2, 1), strict=True):
                field[:] = value
            calls.clear()
            rotate(*fields, steps)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    assert [set(field - steps) for field in fields] == [{0}, {2}, {1}]
