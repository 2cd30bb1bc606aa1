"""PyTorch: whole-array slices under `torch.compile`."""

import formulas
import torch
from torch.fx.experimental.proxy_tensor import make_fx

from . import Program, Unavailable, fill_periodic
from .schedule import in_turn, sweeps
from .terms import Window, lift

DEVICE = "cuda"
where = lift(torch.where)


def windows(*tensors, halo=3):
    return [Window.padded(tensor, halo) for tensor in tensors]


def store(tensor, value, halo=3):
    Window.padded(tensor, halo).interior.copy_(value.interior)


def sweep_shallow_water(*tensors):
    for tensor in tensors[:3]:
        fill_periodic(tensor, 1)
    values = formulas.shallow_water(*windows(*tensors[:6], halo=1))
    for tensor, value in zip(tensors[6:] + tensors[3:6], values, strict=True):
        store(tensor, value, halo=1)


SWEEPS = {
    "fill": lambda f: fill_periodic(f, 3),
    "wave": lambda *t: store(t[0], formulas.wave(*windows(*t))),
    "hdiff": lambda out, a: store(out, formulas.hdiff(*windows(a), where)),
    "weno": lambda out, *t: store(out, formulas.weno(*windows(*t), where)),
    "shallow_water": sweep_shallow_water,
}


def program(case, variant, **arrays):
    if not torch.get_device_module(DEVICE).is_available():
        raise Unavailable("PyTorch finds no GPU")
    tensors = {name: torch.from_numpy(a).to(DEVICE) for name, a in arrays.items()}
    calls = sweeps(case, tensors)
    name, first = calls[0]
    # Tracing first leaves the compiler plain tensor operations, in one graph.
    graph = make_fx(SWEEPS[name], tracing_mode="fake")(*first)
    compiled = torch.compile(graph, fullgraph=True, dynamic=False)
    return Program(
        in_turn(
            [lambda operands=operands: compiled(*operands) for _, operands in calls]
        ),
        lambda: [tensors[name].cpu().numpy() for name in case.workload.outputs],
        torch.get_device_module(DEVICE).synchronize,
    )


fill = wave = wave10 = hdiff = weno = shallow_water = program
