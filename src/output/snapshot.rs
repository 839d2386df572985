//! Snapshots, and the frames of streams: one HDF5 file for the whole domain, written by many ranks at once.
//!
//! Rank 0 lays the file out with contiguous datasets that are allocated but not filled. Each rank
//! then writes its share at their offsets, so serial HDF5 is enough.

use super::names::{self, Numbered};
use super::record::{FileLayout, KnownBytes};
use super::xdmf::Xdmf;
use super::{opencfd, raw};
use crate::comm::chunk_bytes;
use crate::domain::Clock;
use crate::grid::{GridGeometry, Mapping, OutputLattice};
use crate::input::array::{CHECKSUM_ATTRIBUTE, FAILURE_ATTRIBUTE};
use crate::math::Precision;
use crate::math::real::with_float;
use hdf5_metno::dataset::{AllocTime, FillTime};
use hdf5_metno::datatype::StringPadding;
use hdf5_metno::types::{FixedAscii, VarLenArray, VarLenUnicode};
use hdf5_metno::{Dataset, Datatype, File, FileBuilder, H5Type, ObjectReference1};
use std::io;
use std::path::{Path, PathBuf};

const FORMAT_VERSION: u32 = 1;

/// Stands in for the checksum of the field with this `number` until its array is written. No coordinate has these bits.
pub(super) fn checksum_placeholder(number: usize) -> u64 {
    0xfff5_2545_f491_0000 + number as u64
}

/// Many parallel file systems have no locks. HDF5's earliest format has no checksums of its own, which the patching of a
/// template would spoil.
fn file_options() -> FileBuilder {
    File::with_options().with_fapl(|access| access.file_locking(false).libver_earliest()).clone()
}

/// What the files of one time series hold.
#[derive(Clone)]
pub struct FrameFormat {
    pub series: SeriesKind,
    pub geometry: GridGeometry,
    pub mapping: Mapping,
    pub lattice: OutputLattice,
    /// The names of the arrays. On a curved grid the coordinates are among them.
    pub fields: Vec<String>,
    pub precision: Precision,
}

#[derive(Clone)]
pub enum SeriesKind {
    /// All fields on the whole grid.
    Snapshots,
    /// The stream of this name: chosen fields on a part of the grid.
    Stream(String),
    /// Bare arrays, in files that are numbered by this interval of steps.
    Raw { steps: u64 },
    /// States in the format of OpenCFD-SCU.
    Opencfd,
    /// The one snapshot of a solution that has failed with this message.
    Failed { error: String },
}

impl FrameFormat {
    /// The coordinates of the lattice's points along an axis. On a curved grid they are indices.
    pub(super) fn coordinates(&self, axis: usize) -> Vec<f64> {
        let coordinate =
            |index| self.mapping.coordinate(&self.geometry, axis, self.lattice.grid_index(axis, index) as usize);
        (0..self.lattice.points[axis]).map(coordinate).collect()
    }

    pub(super) fn folder(&self, output: &Path) -> PathBuf {
        match &self.series {
            SeriesKind::Snapshots => output.join(names::SNAPSHOTS.folder),
            SeriesKind::Stream(name) => output.join(names::STREAMS).join(name),
            SeriesKind::Raw { .. } => output.join(names::RAW),
            SeriesKind::Opencfd | SeriesKind::Failed { .. } => output.to_owned(),
        }
    }

    pub(super) fn path(&self, output: &Path, step: u64) -> PathBuf {
        self.folder(output).join(match self.series {
            SeriesKind::Snapshots => names::SNAPSHOTS.name(step),
            SeriesKind::Stream(_) => names::STREAM_FRAMES.name(step),
            SeriesKind::Raw { steps } => raw::name(step / steps),
            SeriesKind::Opencfd => names::opencfd_state(step),
            SeriesKind::Failed { .. } => names::failed_state(step),
        })
    }

    /// Opens the XDMF index, if the series has one, and gives the names by which it refers to the files.
    pub(super) fn open_index(&self, output: &Path) -> Option<(Xdmf, Numbered)> {
        let (path, files) = match &self.series {
            SeriesKind::Snapshots => (output.join(names::INDEX), names::SNAPSHOTS),
            SeriesKind::Stream(name) => (self.folder(output).join(names::stream_index(name)), names::STREAM_FRAMES),
            SeriesKind::Raw { .. } | SeriesKind::Opencfd | SeriesKind::Failed { .. } => return None,
        };
        Some((Xdmf::open(path, self.clone()), files))
    }

    pub fn bytes(&self, precision: Precision) -> usize {
        self.lattice.count() * precision.bytes() * self.fields.len()
    }

    /// The size of a frame's arrays in `precision`, if that is small enough for rank 0 to have and write them whole.
    pub fn small_bytes(&self, precision: Precision) -> Option<usize> {
        const MOST: usize = 1 << 20;
        Some(self.bytes(precision)).filter(|&bytes| bytes <= MOST && bytes < chunk_bytes() && self.gap() == 0)
    }

    pub(super) fn is_hdf5(&self) -> bool {
        !matches!(self.series, SeriesKind::Raw { .. } | SeriesKind::Opencfd)
    }

    /// Whether the arrays use the buffers for whole fields, and not those for streams.
    pub(super) fn is_state(&self) -> bool {
        matches!(self.series, SeriesKind::Snapshots | SeriesKind::Failed { .. })
    }

    /// Completes a file whose arrays all ranks have written, and says where those lie.
    pub(super) fn write_checksums(&self, path: &Path, checksums: &[u32]) -> hdf5_metno::Result<FileLayout> {
        let mut layout = FileLayout::default();
        if !self.is_hdf5() {
            return Ok(layout);
        }
        let file = file_options().open_rw(path)?;
        for (name, &checksum) in self.fields.iter().zip(checksums) {
            let dataset = file.dataset(name)?;
            dataset.attr(CHECKSUM_ATTRIBUTE)?.write_scalar(&u64::from(checksum))?;
            let bytes = dataset.storage_size();
            layout.known.extend(dataset.offset().map(|offset| KnownBytes { offset, bytes, checksum }));
        }
        file.close().map(|()| layout)
    }

    /// The bytes of Fortran record markers between one plane of an array and the next.
    pub(super) fn gap(&self) -> u64 {
        if matches!(self.series, SeriesKind::Opencfd) { crate::input::fortran::MARKERS } else { 0 }
    }

    /// Writes all but the fields' values, and gives the offset at which each field starts.
    pub(super) fn lay_out(&self, path: &Path, clock: Clock) -> io::Result<Vec<u64>> {
        match self.series {
            SeriesKind::Raw { .. } => {}
            SeriesKind::Opencfd => return opencfd::lay_out(self, path, clock),
            _ => return self.lay_out_hdf5(path, clock).map_err(io::Error::other),
        }
        let (arrays, bytes) = (self.fields.len() as u64, (self.lattice.count() * self.precision.bytes()) as u64);
        std::fs::File::create(path)?.set_len(arrays * bytes)?;
        Ok((0..arrays).map(|array| array * bytes).collect())
    }

    fn lay_out_hdf5(&self, path: &Path, clock: Clock) -> hdf5_metno::Result<Vec<u64>> {
        let Self { geometry, mapping, lattice, .. } = self;
        let file = file_options().create(path)?;
        file.new_attr::<u32>().create("format_version")?.write_scalar(&FORMAT_VERSION)?;
        file.new_attr::<u64>().create("step")?.write_scalar(&clock.step)?;
        file.new_attr::<f64>().create("time")?.write_scalar(&clock.time)?;
        file.new_attr::<f64>().create("dt")?.write_scalar(&clock.dt)?;
        if let SeriesKind::Failed { error } = &self.series {
            let error: VarLenUnicode = error.parse().map_err(|_| "the message has a null character")?;
            file.new_attr::<VarLenUnicode>().create(FAILURE_ATTRIBUTE)?.write_scalar(&error)?;
        }
        for axis in (0..3).filter(|&axis| !lattice.averaged[axis]) {
            let Some(layer) = lattice.layers[axis] else { continue };
            let name = format!("plane_{}", mapping.name(axis));
            file.new_attr::<f64>().create(name.as_str())?.write_scalar(&mapping.coordinate(geometry, axis, layer))?;
        }
        if geometry.is_mapped {
            let GridGeometry { origin, spacing, .. } = lattice.geometry(geometry);
            file.new_attr_builder().with_data(&origin).create("unmapped_origin")?;
            file.new_attr_builder().with_data(&spacing).create("unmapped_spacing")?;
        }
        let shape: Vec<_> = lattice.axes(geometry).into_iter().map(|axis| lattice.points[axis]).collect();
        let dataset = |name: &String| {
            let builder = with_float!(self.precision, F => file.new_dataset::<F>());
            let unfilled = builder.no_chunk().alloc_time(Some(AllocTime::Early)).fill_time(FillTime::Never);
            unfilled.obj_track_times(false).shape(&shape).create(name.as_str())
        };
        let datasets = self.fields.iter().map(dataset).collect::<Result<Vec<_>, _>>()?;
        for (number, dataset) in datasets.iter().enumerate() {
            dataset.new_attr::<u64>().create(CHECKSUM_ATTRIBUTE)?.write_scalar(&checksum_placeholder(number))?;
        }
        attach_scales(&file, self, &datasets)?;
        let offsets = datasets.iter().map(Dataset::offset).collect::<Option<_>>().ok_or("a dataset has no offset")?;
        drop(datasets);
        file.close().map(|()| offsets)
    }
}

/// An entry of a scale's `REFERENCE_LIST`: a dataset that uses the scale.
#[derive(Clone, Copy, H5Type)]
#[repr(C)]
struct ScaleUser {
    dataset: ObjectReference1,
    dimension: i32,
}

/// Writes the coordinates `x y z` or `i j k` as HDF5 dimension scales of `datasets`, which xarray shows as named
/// dimensions. To do without `libhdf5_hl`, it sets the attributes of the Dimension Scale Specification itself.
fn attach_scales(file: &File, frames: &FrameFormat, datasets: &[Dataset]) -> hdf5_metno::Result<()> {
    let references = datasets.iter().map(|dataset| file.reference(&dataset.name())).collect::<Result<Vec<_>, _>>()?;
    let mut scales = Vec::new();
    for (dimension, axis) in frames.lattice.axes(&frames.geometry).into_iter().enumerate() {
        let (coordinates, name) = (frames.coordinates(axis), frames.mapping.name(axis));
        let scale = file.new_dataset_builder().obj_track_times(false).with_data(&coordinates).create(name)?;
        write_text(&scale, "CLASS", "DIMENSION_SCALE")?;
        write_text(&scale, "NAME", name)?;
        let users: Vec<_> =
            references.iter().map(|&dataset| ScaleUser { dataset, dimension: dimension as i32 }).collect();
        scale.new_attr_builder().with_data(&users).create("REFERENCE_LIST")?;
        scales.push(VarLenArray::from([file.reference::<ObjectReference1>(name)?]));
    }
    datasets.iter().try_for_each(|field| field.new_attr_builder().with_data(&scales).create("DIMENSION_LIST").map(drop))
}

fn write_text(scale: &Dataset, name: &str, text: &str) -> hdf5_metno::Result<()> {
    let text = FixedAscii::<16>::from_ascii(text).expect("the text is short and plain");
    let terminated = Datatype::from_type::<FixedAscii<16>>()?.with_string_padding(StringPadding::NullTerminated)?;
    scale.new_attr_builder().empty_as(terminated).create(name)?.write_scalar(&text)
}
