"""What the models share: their options, their run and their picture."""

import argparse
import contextlib
import io
import sys
from pathlib import Path

import halocline as hc
from halocline import ocean

DAY = 86400
RECORDS = 20


class UseAllRanks(argparse.Action):
    """Shares the grid between all ranks, of which the first reports."""

    def __call__(self, parser, options, values, name=None):
        from mpi4py import MPI

        options.comm = MPI.COMM_WORLD
        if options.comm.rank > 0:
            sys.stdout = io.StringIO()


def options(script, description, size):
    """A parser of the common options, to which a model adds its own."""
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    add = parser.add_argument
    add("--size", type=int, nargs=len(size), default=size, help=f"cells: {size}")
    add("--steps", type=int, help="time steps; by default, enough to see the flow")
    add("--device", default="cpu", help="cpu, cuda, cuda:N, opencl or opencl:N")
    add("--dtype", default="float64", choices=("float32", "float64"))
    add("--output", type=Path, help=f"a NetCDF file or *.zarr, for {RECORDS} states")
    add("--means", type=Path, help="another, for the means between those states")
    add("--checkpoint", type=Path, help="a file to save to, and to continue from")
    add("--plot", type=Path, help="the PNG; by default, named after output or model")
    add("--mpi", action=UseAllRanks, nargs=0, dest="comm", help="for use with mpiexec")
    parser.set_defaults(name=Path(script).stem)
    return parser


@contextlib.contextmanager
def plain_errors():
    """Ends the program with a message in place of a traceback."""
    try:
        yield
    except (hc.Error, OSError) as error:
        sys.exit(f"error: {error}")


def run(options, model, step, state, shown, days):
    """Steps for `days`, or as the options say; writes `shown`; gives the last day."""
    steps = round(days * DAY / model.dt) if options.steps is None else options.steps
    every = max(1, steps // RECORDS)
    common = dict(domain=model.domain, attrs={"title": options.name})
    output = [
        ocean.Output(path, shown, mean=mean, **common)
        for path, mean in ((options.output, False), (options.means, True))
        if path
    ]
    print(model.domain, f"for {steps} steps of {model.dt:.0f} s", flush=True)
    clock = ocean.run(
        lambda n: step(model, state, n == 0),
        state,
        dt=model.dt,
        steps=steps,
        output=output,
        output_every=every,
        checkpoint=options.checkpoint,
        checkpoint_every=every,
    )
    return clock.time / DAY


@hc.stencil
def _top_level(out, field):
    out[...] = hc.take(field, z=hc.end - 1)


def surface(field):
    """The top level as a DataArray, for which no rank gathers the other levels."""
    top = field.grid.field(field.at[:2], "xy")
    top.attrs.update(field.attrs)
    _top_level(top, field)
    return top.to_xarray()


def plot(options, title, *panels):
    """Saves maps side by side. A panel is a DataArray, and options of its plot."""
    if options.comm and options.comm.rank > 0:
        return
    from matplotlib.figure import Figure

    figure = Figure((5.6 * len(panels), 3.8), layout="constrained")
    figure.suptitle(title)
    row = figure.subplots(1, len(panels), squeeze=False)[0]
    for axes, (array, style) in zip(row, panels, strict=True):
        labels = dict(xlabel="longitude (°E)", ylabel="latitude (°N)", aspect=1.25)
        if array[array.dims[0]].units == "m":
            array = array.assign_coords({dim: array[dim] / 1e3 for dim in array.dims})
            labels = dict(xlabel="x (km)", ylabel="y (km)", aspect="equal")
        array.plot(ax=axes, cbar_kwargs={"shrink": 0.8}, **style)
        axes.set(title="", facecolor="0.8", **labels)
    path = options.plot or Path(options.output or options.name).with_suffix(".png")
    figure.savefig(path, dpi=90)
    print(f"The picture is in {path}")
