"""Compares waves with Devito's (pip install devito), in the working directory.

against_devito.py traces SOLVER [OPTION...]   the traces of a shot over three layers
against_devito.py speed SOLVER [THREADS]      the time of `solver bench wave-3d` on the CPU
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

SPACING, DT, STEPS = 10.0, 1.25e-3, 280
FREQUENCY, DELAY = 20.0, 0.06
# The survey lies in a box of so many intervals, with a free surface at z = 0.
BOX = np.array([50, 30, 35])
# Nothing comes back from so many points beyond it.
MARGIN = 40
INTERFACES, SPEEDS = [105, 235], [1500.0, 2200.0, 3000.0]


def leapfrog(u, speed):
    from devito import Eq

    dt = u.grid.stepping_dim.spacing
    return Eq(u.forward, 2 * u - u.backward + dt**2 * speed**2 * u.laplace)


def devito_traces(source, receivers):
    """The free surface is made by mirroring the model and adding the source's negative image."""
    from devito import Function, Grid, Operator, SparseTimeFunction, TimeFunction

    high = BOX + MARGIN
    low = np.array([-MARGIN, -MARGIN, -high[2]])
    extent, origin = tuple(SPACING * (high - low)), tuple(SPACING * low)
    grid = Grid(tuple(high - low + 1), extent=extent, origin=origin, dtype=np.float64)
    speed = Function(name="speed", grid=grid, space_order=8)
    depth = SPACING * np.abs(np.arange(low[2], high[2] + 1))
    speed.data[:] = np.take(SPEEDS, np.digitize(depth, INTERFACES))
    u = TimeFunction(name="u", grid=grid, time_order=2, space_order=8)

    def points(name, positions):
        sizes = {"npoint": len(positions), "nt": STEPS + 1, "r": 6}
        return SparseTimeFunction(
            name=name, grid=grid, coordinates=positions, interpolation="sinc", **sizes
        )

    shot = points("shot", np.array([source, source * [1, 1, -1]]))
    square = (np.pi * FREQUENCY * (DT * np.arange(STEPS + 1) - DELAY)) ** 2
    shot.data[:] = np.outer((1 - 2 * square) * np.exp(-square), [1, -1])
    heard = points("heard", receivers)
    injection = shot.inject(u.forward, expr=shot * DT**2 / SPACING**3)
    operator = Operator([leapfrog(u, speed), injection, heard.interpolate(u)])
    operator.apply(time_m=0, time_M=STEPS, dt=DT)
    return np.array(heard.data)


def our_traces(solver, source, receivers, margin, face):
    points = BOX + [2 * margin, 2 * margin, margin] + 1
    depth = SPACING * np.arange(points[2])
    layers = np.take(SPEEDS, np.digitize(depth, INTERFACES)).astype(np.float32)
    np.save("speed.npy", np.broadcast_to(layers[:, None, None], points[::-1]))
    np.save("receivers.npy", receivers)
    Path("layers.toml").write_text(f"""
        physics = "wave"
        grid.points = {points.tolist()}
        grid.spacing = {SPACING}
        grid.origin = [{-SPACING * margin}, {-SPACING * margin}, 0]
        boundary = {{ x = "{face}", y = "{face}", z = ["fixed", "{face}"] }}
        time = {{ dt = {DT}, steps = {STEPS} }}
        # Devito starts from two equal levels, whatever the source does at time 0.
        initial.u_previous = "u"
        output = {{ series = false, snapshots = false, checkpoints = false }}
        [wave]
        speed.file = "speed.npy"
        order = 8
        receivers.file = "receivers.npy"
        [[wave.sources]]
        position = {source.tolist()}
        ricker = {{ frequency = {FREQUENCY}, delay = {DELAY} }}
    """)
    subprocess.run([*solver, "layers.toml", "--overwrite"], check=True)
    assert np.array_equal(np.load("out/layers/trace_positions.npy"), receivers)
    traces = np.load("out/layers/traces.npy")
    assert np.allclose(traces["time"], DT * np.arange(STEPS + 1), rtol=1e-14)
    return traces["u"]


def traces(solver, *options):
    source = np.array([100.0, 150, 30])
    surface = [[x, 130.0, 20] for x in range(200, 451, 50)]
    receivers = np.array(surface + [[300, 200, z] for z in range(50, 301, 50)])
    shift = np.array([3.7, -4.1, -5.0])
    for name, offset, margin, face, limit in [
        ("on grid points, without boundaries", 0, MARGIN, "fixed", 1e-6),
        ("between grid points, with absorbing faces", shift, 0, "absorbing", 1e-2),
    ]:
        survey = (source + offset, receivers + offset)
        theirs = devito_traces(*survey)
        ours = our_traces([solver, "run", *options], *survey, margin, face)
        error = (abs(ours - theirs).max(axis=0) / abs(theirs).max(axis=0)).max()
        print(f"{name}: every trace is within {error:.1e} of its peak")
        assert error < limit


def speed(solver, threads="1"):
    os.environ["OMP_NUM_THREADS"] = threads
    from devito import Function, Grid, Operator, TimeFunction, configuration

    configuration["language"] = "C" if threads == "1" else "openmp"
    bench = ["bench", "wave-3d", "--json", "--devices", "cpu", "--threads", threads]

    shape = (512, 512, 512)
    grid = Grid(shape, extent=tuple(n - 1.0 for n in shape), dtype=np.float32)
    z, y, x = np.ogrid[tuple(slice(n) for n in shape)]
    c = Function(name="c", grid=grid, space_order=8)
    c.data[:] = 2 + np.sin(0.02 * x) * np.cos(0.03 * y) * np.cos(0.05 * z)
    u = TimeFunction(name="u", grid=grid, time_order=2, space_order=8)
    u.data[:] = np.sin(0.1 * x) * np.sin(0.07 * y) * np.sin(0.13 * z)
    operator = Operator(leapfrog(u, c), subs=grid.spacing_map)

    # It is given its best block shape, and twelve steps to a stretch.
    def seconds_per_step(blocks):
        sizes = dict(zip(["x0_blk0_size", "y0_blk0_size"], blocks))
        start = time.perf_counter()
        operator.apply(time_m=0, time_M=11, dt=0.1, **sizes)
        return (time.perf_counter() - start) / 12

    seconds_per_step((8, 8))
    shapes = [(8, 8), (16, 16), (32, 32), (64, 8), (64, 16), (128, 32)]
    best = min(shapes, key=seconds_per_step)
    # They take turns, as a machine's speed may drift.
    ratios = []
    for _ in range(5):
        (ours,) = json.loads(subprocess.check_output([solver, *bench]))
        assert tuple(ours["size"]) == shape
        theirs = np.median([seconds_per_step(best) for _ in range(3)])
        rates = 1e-9 * np.prod(shape) / np.array([ours["seconds_per_step"], theirs])
        print(f"G point-steps/s: Slabwise {rates[0]:.3f}, Devito {rates[1]:.3f}")
        ratios.append(rates[0] / rates[1])
    print(f"Slabwise is {np.median(ratios):.2f} times as fast")


if __name__ == "__main__":
    {"traces": traces, "speed": speed}[sys.argv[1]](*sys.argv[2:])
