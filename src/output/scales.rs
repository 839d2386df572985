//! The coordinates of a snapshot as HDF5 dimension scales, which xarray shows as named dimensions.
//!
//! The attributes follow the HDF5 Dimension Scale Specification, which saves linking `libhdf5_hl`.

use super::FrameFormat;
use hdf5_metno::datatype::StringPadding;
use hdf5_metno::types::{FixedAscii, VarLenArray};
use hdf5_metno::{Dataset, Datatype, File, H5Type, ObjectReference1, Result};

/// An entry of a scale's `REFERENCE_LIST`: a dataset that uses the scale.
#[derive(Clone, Copy, H5Type)]
#[repr(C)]
struct User {
    dataset: ObjectReference1,
    dimension: i32,
}

/// Writes `x`, `y` and `z`, or `i`, `j` and `k`, as far as the lattice has them, and makes them the axes of `datasets`.
pub fn attach(file: &File, frames: &FrameFormat, datasets: &[Dataset]) -> Result<()> {
    let references = datasets.iter().map(|dataset| file.reference(&dataset.name())).collect::<Result<Vec<_>>>()?;
    let mut scales = Vec::new();
    for (dimension, axis) in frames.lattice.axes(&frames.geometry).into_iter().enumerate() {
        let (coordinates, name) = (frames.coordinates(axis), frames.mapping.name(axis));
        let scale = file.new_dataset_builder().obj_track_times(false).with_data(&coordinates).create(name)?;
        write_text(&scale, "CLASS", "DIMENSION_SCALE")?;
        write_text(&scale, "NAME", name)?;
        let users: Vec<_> = references.iter().map(|&dataset| User { dataset, dimension: dimension as i32 }).collect();
        scale.new_attr_builder().with_data(&users).create("REFERENCE_LIST")?;
        scales.push(VarLenArray::from([file.reference::<ObjectReference1>(name)?]));
    }
    datasets.iter().try_for_each(|field| field.new_attr_builder().with_data(&scales).create("DIMENSION_LIST").map(drop))
}

fn write_text(scale: &Dataset, name: &str, text: &str) -> Result<()> {
    let text = FixedAscii::<16>::from_ascii(text).expect("the text is short and plain");
    let terminated = Datatype::from_type::<FixedAscii<16>>()?.with_string_padding(StringPadding::NullTerminated)?;
    scale.new_attr_builder().empty_as(terminated).create(name)?.write_scalar(&text)
}
