"""Opens the folders that grids.rs has made, in which u tells where a point lies."""

import sys
from pathlib import Path

import numpy as np
import xarray
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkIOXdmf2 import vtkXdmfReader

for folder in map(Path, sys.argv[1:]):
    for index in [folder / "run.xdmf", folder / "streams/part/part.xdmf"]:
        reader = vtkXdmfReader()
        reader.SetFileName(str(index))
        reader.UpdateTimeStep(0)
        grid = reader.GetOutputDataObject(0)
        points = np.array([grid.GetPoint(n) for n in range(grid.GetNumberOfPoints())])
        u = vtk_to_numpy(grid.GetPointData().GetArray("u"))
        np.testing.assert_allclose(u, points @ [1, 2, 4], atol=1e-5)
        print(f"{index}: in its true shape")

    path = folder / "snapshots/step-000000000.h5"
    with xarray.open_dataset(path, engine="h5netcdf") as data:
        expected = data.x + 2 * data.y + 4 * data.get("z", 0)
        np.testing.assert_allclose(data.u, expected.transpose(*data.u.dims), atol=1e-12)
