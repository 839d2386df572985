"""Opens what the case `water` has left in `out`, with 216 molecules and three frames."""

import ase.io
import MDAnalysis
import numpy as np

last = MDAnalysis.Universe("out/final.data")
assert (len(last.atoms), len(last.bonds), len(last.angles)) == (648, 432, 216)
assert np.allclose(last.atoms.charges[:3], [-0.82, 0.41, 0.41])
assert np.all(abs(last.bonds.values(pbc=True) - 1.012) < 0.1)

for name, form in [("trajectory.dcd", "LAMMPS"), ("snapshots.lammpstrj", "LAMMPSDUMP")]:
    film = MDAnalysis.Universe("out/final.data", f"out/{name}", format=form)
    assert len(film.trajectory) == 3
    frame = film.trajectory[-1]
    assert np.allclose(frame.dimensions, last.dimensions, atol=1e-4)
    # The reader of dumps counts from the corner of the box, and a data file is wrapped.
    shifts = (frame.positions - last.atoms.positions) / last.dimensions[:3]
    assert np.allclose(shifts - shifts[0], np.round(shifts - shifts[0]), atol=1e-5)

frames = ase.io.read("out/snapshots.lammpstrj", index=":", format="lammps-dump-text")
data = ase.io.read("out/final.data", format="lammps-data", read_image_flags=False)
assert len(frames) == 3
assert np.allclose(frames[-1].cell, data.cell)
shifts = (frames[-1].positions - data.positions) / data.cell.lengths()
assert np.allclose(shifts, np.round(shifts))
assert data.get_chemical_formula() == "H432O216"
