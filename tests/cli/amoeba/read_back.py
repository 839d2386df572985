"""Opens three frames of three molecules of water, in the gas and in a tilted cell."""

import MDAnalysis
import numpy as np

for name in ["trimer", "cell"]:
    archive = MDAnalysis.Universe(f"{name}-arc/trajectory.arc")
    film = MDAnalysis.Universe(
        f"{name}-dcd/initial.xyz", f"{name}-dcd/trajectory.dcd", topology_format="TXYZ"
    )
    last = MDAnalysis.Universe(
        f"{name}-arc/final.xyz", format="TXYZ", topology_format="TXYZ"
    )
    assert len(archive.trajectory) == len(film.trajectory) == 3
    assert list(archive.atoms.names) == list(film.atoms.names) == ["O", "H", "H"] * 3
    assert np.allclose([frame.time for frame in film.trajectory], [0.001, 0.002, 0.003])
    for text, binary in zip(archive.trajectory, film.trajectory):
        assert np.allclose(text.positions, binary.positions, atol=2e-6)
        assert len(archive.bonds) == 6 and np.all(
            abs(archive.bonds.values(pbc=False) - 0.96) < 0.1
        )
        if name == "trimer":
            assert text.dimensions is None and binary.dimensions is None
            continue
        assert np.allclose(text.dimensions, binary.dimensions, atol=1e-4)
        assert (
            np.allclose(text.dimensions[3:], [80, 95, 100], atol=1e-4)
            and text.dimensions[0] != 12
        )
        centres = np.average(
            text.positions.reshape(3, 3, 3), axis=1, weights=[15.999, 1.008, 1.008]
        )
        assert np.all(abs(centres @ np.linalg.inv(text.triclinic_dimensions)) <= 0.5)
    assert np.allclose(
        archive.trajectory[-1].positions, last.atoms.positions, atol=2e-6
    )
