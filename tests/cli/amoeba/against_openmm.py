"""Compares the drift of the energy of AMOEBA water with that in OpenMM, from one state and at the same settings.

    python3 against_openmm.py SOLVER water03.prm [STEPS] [mixed|f64] [CUDA|CPU|Reference]

The parameter file is Tinker's. OpenMM misreads our own, which relies on Tinker's defaults.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import openmm
from openmm import app, unit

MOLECULES, DT, EVERY, MESH, ALPHA, TOLERANCE = 512, 0.5, 20, 30, 0.54459, 1e-5
THERMAL = 1.9872042586e-3 * 298

CASE = f"""
physics = "amoeba"
time = {{ dt = {DT}, steps = 4000 }}
output = {{ series = {{ steps = {EVERY} }} }}
[amoeba]
keywords = ["ewald", "ewald-alpha {ALPHA}", "pewald-alpha {ALPHA}", "pme-grid {MESH} {MESH} {MESH}", "polar-eps {TOLERANCE}"]
"""


def ours(solver, folder, name, lines, *options):
    (folder / f"{name}.toml").write_text(CASE + lines)
    subprocess.run(
        [solver, f"{name}.toml", "--output", name, *options],
        cwd=folder,
        check=True,
        capture_output=True,
    )
    return np.genfromtxt(folder / name / "series.csv", delimiter=",", names=True)[
        "total"
    ]


def theirs(start, parameters, steps, precision, platform):
    lines = (start / "final.dyn").read_text().splitlines()
    atoms, box = 3 * MOLECULES, 0.1 * float(lines[3].split()[0])
    positions, velocities = (
        0.1 * np.loadtxt(lines[first : first + atoms]) for first in (6, 7 + atoms)
    )
    files = app.TinkerFiles(
        str(start / "final.xyz"),
        [str(parameters)],
        unitCellDimensions=openmm.Vec3(box, box, box),
    )
    system = files.createSystem(
        app.PME,
        0.7 * unit.nanometer,
        0.9 * unit.nanometer,
        removeCMMotion=False,
        mutualInducedTargetEpsilon=TOLERANCE,
    )
    for force in system.getForces():
        if isinstance(force, openmm.AmoebaMultipoleForce):
            force.setPMEParameters(10 * ALPHA, MESH, MESH, MESH)
        if isinstance(force, openmm.AmoebaVdwForce):
            force.setUseDispersionCorrection(False)
    # Velocity Verlet, so that both energies belong to one time.
    integrator = openmm.CustomIntegrator(1e-3 * DT)
    for variable, value in [
        ("v", "v + 0.5 * dt * f / m"),
        ("x", "x + dt * v"),
        ("v", "v + 0.5 * dt * f / m"),
    ]:
        integrator.addComputePerDof(variable, value)
    options = (
        {"Precision": precision.replace("f64", "double")} if platform == "CUDA" else {}
    )
    context = openmm.Context(
        system, integrator, openmm.Platform.getPlatformByName(platform), options
    )
    context.setPositions(positions)
    context.setVelocities(velocities)
    totals = []
    for row in range(steps // EVERY + 1):
        integrator.step(EVERY if row else 0)
        state = context.getState(energy=True)
        totals.append(
            (state.getPotentialEnergy() + state.getKineticEnergy()).value_in_unit(
                unit.kilocalorie_per_mole
            )
        )
    return np.array(totals)


def drift(totals):
    """In kT per ns and degree of freedom, with the standard error of the slopes between ten stretches."""
    means = np.array([part.mean() for part in np.array_split(totals, 10)]) / (
        THERMAL * 9 * MOLECULES
    )
    slopes = np.diff(means) / (len(totals) / 10 * EVERY * DT * 1e-6)
    return slopes.mean(), slopes.std(ddof=1) / 3


def main(solver, parameters, steps="40000", precision="mixed", platform="CUDA"):
    solver, parameters = Path(solver).resolve(), Path(parameters).resolve()
    with tempfile.TemporaryDirectory() as name:
        folder, options = Path(name), ["--set", f"precision={precision}"]
        # Verlet's energy depends on that of the bonds' vibrations, which only random forces heat quickly.
        heating = (
            f"water = {MOLECULES}\nminimize = {{ gradient = 5 }}\ntemperature = 298\n"
        )
        heating += "thermostat = 'langevin'\ntau_temperature = 100"
        ours(solver, folder, "start", heating, *options)
        state = f"xyz = 'start/final.xyz'\ndyn = 'start/final.dyn'\nparameters = '{parameters}'"
        series = {
            "Slabwise": ours(
                solver, folder, "nve", state, *options, "--set", f"time.steps={steps}"
            )
        }
        print(
            "Slabwise: {:.1e} +- {:.0e}".format(*drift(series["Slabwise"])), flush=True
        )
        series["OpenMM"] = theirs(
            folder / "start", parameters, int(steps), precision, platform
        )
    print("OpenMM: {:.1e} +- {:.0e}".format(*drift(series["OpenMM"])))
    print(
        "Energies after 10 fs, in kcal/mol:",
        {code: float(totals[1]) for code, totals in series.items()},
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
