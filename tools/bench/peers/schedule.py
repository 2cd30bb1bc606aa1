"""The calls that a workload takes, for peers that write one sweep at a time."""

from cases import STEPS


def sweeps(case, arrays):
    """Each call's routine and arrays. The answer ends where the workload names it."""
    values = list(arrays.values())
    if case.name == "fill":
        return [("fill", [array]) for array in values]
    if case.name == "wave10":
        old, now, vsq = values
        return [("wave", [old, now, vsq]), ("wave", [now, old, vsq])] * (STEPS // 2)
    if case.name == "shallow_water":
        swapped = values[6:] + values[3:6] + values[:3]
        return [(case.name, values), (case.name, swapped)] * (STEPS // 2)
    return [(case.name, values)]


def in_turn(calls):
    def run():
        for call in calls:
            call()

    return run


def outputs(case, arrays):
    return lambda: [arrays[name] for name in case.workload.outputs]
