"""Checks that a shallow-water example prints what Python's run of it gives."""

import argparse
import subprocess
import sys
import tempfile

import numpy as np

import halocline as hc


@hc.stencil
def shallow_water(u, v, p, ub, vb, pb, dx, dy, dt, alpha, steps):
    for n in hc.loop(steps):
        t = hc.where(n == 0, dt, 2 * dt)
        hc.fill_halo(u, v, p)
        U = 0.5 * (p + p[-1, 0]) * u
        V = 0.5 * (p + p[0, -1]) * v
        curl = 4 / dx * (v - v[-1, 0]) - 4 / dy * (u - u[0, -1])
        Z = curl / (p[-1, -1] + p[0, -1] + p + p[-1, 0])
        B = p + 0.25 * (u[1, 0] ** 2 + u**2 + v[0, 1] ** 2 + v**2)
        u_turn = t / 8 * (Z[0, 1] + Z) * (V[0, 1] + V[-1, 1] + V[-1, 0] + V)
        v_turn = t / 8 * (Z[1, 0] + Z) * (U[1, 0] + U + U[0, -1] + U[1, -1])
        u_next = ub + u_turn - t / dx * (B - B[-1, 0])
        v_next = vb - v_turn - t / dy * (B - B[0, -1])
        p_next = pb - t / dx * (U[1, 0] - U) - t / dy * (V[0, 1] - V)
        for before, now, after in (ub, u, u_next), (vb, v, v_next), (pb, p, p_next):
            smooth = now + alpha * (after - 2 * now + before)
            before[...] = hc.where(n == 0, before, smooth)
            now[...] = after
    return hc.sum(p)


def arguments(nx, ny):
    i, j = np.ogrid[: nx + 2, : ny + 2]
    p = 5e4 + np.maximum(0, 100 - (i - 20) ** 2 - (j - 12) ** 2)
    periodic = {"x": hc.Periodic(), "y": hc.Periodic()}
    fields = [
        hc.Field(np.array(start, order="F"), halo=1, boundary=periodic)
        for start in 2 * [0 * p, 0 * p, p]
    ]
    return [*fields, 1e5, 1e5, 90.0, 1e-3, 50]


def expected_line():
    state = arguments(48, 32)
    mass = shallow_water(*state)
    assert all(np.ptp(field.interior) > 0.01 for field in state[:3]), "nothing moved"
    checksum = 0
    for field in state[:3]:
        for bits in field.interior.ravel(order="F").view(np.uint64).tolist():
            checksum = (checksum << 7 | checksum >> 57) % 2**64 ^ bits
    return f"mass {mass:.6f} checksum {checksum:016X}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--save", help="pass a module saved for this target")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        command = options.command
        if options.save:
            command.append(f"{folder}/shallow_water.hcm")
            # Traced at another size than it will run at.
            shallow_water.lower(*arguments(5, 9)).save(command[-1], target=options.save)
        printed = subprocess.check_output(command, text=True).strip()
    expected = expected_line()
    if printed != expected:
        sys.exit(f"Python gives   {expected}\nthe example gives {printed}")
    print(printed)


if __name__ == "__main__":
    main()
