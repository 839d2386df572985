"""Opens the folders that readers.rs has made, each named "moved DIMENSIONS PRECISION"."""

import sys
from pathlib import Path

import h5py
import numpy as np
import xarray
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonExecutionModel import vtkStreamingDemandDrivenPipeline
from vtkmodules.vtkIOXdmf2 import vtkXdmfReader

FIELDS = {"lnrho", "ux", "uy", "uz", "ax", "ay", "az", "ss"}
AXES = {
    "x": -1 + 0.5 * np.arange(13),
    "y": 2 + 0.75 * np.arange(7),
    "z": 3 + 1.25 * np.arange(11),
}
TIMES = (0, 0.125, 0.25)


def initial_ux(x, y=0, z=0):
    return 0.01 * (x + 2 * y + 4 * z)


def snapshot(folder, step):
    return folder / "snapshots" / f"step-{step:09}.h5"


def check_h5py(folder, axes, dtype):
    for step, time in enumerate(TIMES):
        with h5py.File(snapshot(folder, step)) as file:
            assert set(file) == FIELDS | set(axes)
            assert (file.attrs["step"], file.attrs["time"]) == (step, time)
            assert all(file[name].is_scale for name in axes)
            for name in FIELDS:
                assert file[name].dtype == dtype
                assert file[name].shape == tuple(len(AXES[a]) for a in axes[::-1])
                assert [scales.keys()[0] for scales in file[name].dims] == axes[::-1]


def check_xarray(folder, axes, dtype):
    with xarray.open_dataset(snapshot(folder, 0), engine="h5netcdf") as data:
        assert set(data.data_vars) == FIELDS
        assert data.ux.dims == tuple(axes[::-1])
        for name in axes:
            np.testing.assert_array_equal(data[name], AXES[name])
        expected = initial_ux(*(data[name] for name in axes)).transpose(*data.ux.dims)
        np.testing.assert_array_equal(data.ux, expected.astype(dtype))


def check_vtk(folder, dtype):
    reader = vtkXdmfReader()
    reader.SetFileName(str(folder / "run.xdmf"))
    reader.UpdateInformation()
    time_steps = vtkStreamingDemandDrivenPipeline.TIME_STEPS()
    assert reader.GetOutputInformation(0).Get(time_steps) == TIMES
    for step, time in enumerate(TIMES):
        reader.UpdateTimeStep(time)
        image = reader.GetOutputDataObject(0)
        values = {
            name: vtk_to_numpy(image.GetPointData().GetArray(name)) for name in FIELDS
        }
        with h5py.File(snapshot(folder, step)) as file:
            for name in FIELDS:
                np.testing.assert_array_equal(
                    values[name], file[name][...].ravel(), strict=True
                )
        if step == 0:
            points = np.array(
                [image.GetPoint(n) for n in range(image.GetNumberOfPoints())]
            )
            np.testing.assert_array_equal(
                values["ux"], initial_ux(*points.T).astype(dtype)
            )


def check_stream(folder, name, axes, dtype):
    """The stream "coarse" has every second point; the others are planes across their axes."""
    places = {a: AXES[a][:: 2 if name == "coarse" else 1] for a in axes}
    if name in axes:
        places[name] = AXES[name][4:5]
    frame = folder / "streams" / name / "step-000000000.h5"
    with xarray.open_dataset(frame, engine="h5netcdf") as data:
        assert data.ux.dims == tuple(a for a in axes[::-1] if a != name)
        for axis in axes:
            found = data.attrs[f"plane_{axis}"] if axis == name else data[axis]
            np.testing.assert_array_equal(found, places[axis])

    reader = vtkXdmfReader()
    reader.SetFileName(str(frame.with_name(f"{name}.xdmf")))
    reader.UpdateTimeStep(0)
    image = reader.GetOutputDataObject(0)
    points = np.array([image.GetPoint(n) for n in range(image.GetNumberOfPoints())])
    for number, axis in enumerate(axes):
        np.testing.assert_array_equal(np.unique(points[:, number]), places[axis])
    np.testing.assert_array_equal(
        vtk_to_numpy(image.GetPointData().GetArray("ux")),
        initial_ux(*points.T).astype(dtype),
    )


for argument in sys.argv[1:]:
    _, dimensions, precision = argument.split()
    folder, axes = Path(argument), list(AXES)[: int(dimensions)]
    dtype = {"f64": np.float64, "f32": np.float32}[precision]
    check_h5py(folder, axes, dtype)
    check_xarray(folder, axes, dtype)
    check_vtk(folder, dtype)
    for stream in ["coarse", *(axes if len(axes) > 1 else [])]:
        check_stream(folder, stream, axes, dtype)
    print(f"{argument}: read by all three")
