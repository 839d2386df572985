//! Lines and planes of a snapshot, thinned as they are read, so that its size does not matter.

use crate::grid::INDICES;
use crate::math::formula::AXES;
use hdf5_metno::{Dataset, File, Hyperslab, Result, SliceOrIndex};
use ndarray::IxDyn;
use std::path::Path;

/// The most samples along a line, and along each side of a plane.
const MOST_SAMPLES: [usize; 2] = [4096, 512];
/// A plane of constant x touches every disk block of a field, so it is skipped above this many points.
const MOST_POINTS_ACROSS_X: usize = 1 << 21;

pub struct Snapshot {
    pub time: f64,
    pub fields: Vec<(String, Dataset)>,
    /// The coordinates of each axis that the fields have, the slowest first.
    axes: Vec<(&'static str, Dataset)>,
}

pub struct Slice {
    /// The axes of the slice, the slowest first.
    pub axes: Vec<Samples>,
    pub values: Vec<f64>,
}

pub struct Samples {
    pub name: &'static str,
    pub coordinates: Vec<f64>,
    pub stride: usize,
}

impl Samples {
    /// Replaces a stretched axis by `count` evenly spaced places, since pixels are equally large. Returns the index of
    /// the nearest sample for each place.
    fn even_out(&mut self, count: usize) -> Vec<usize> {
        let (given, last) = (self.coordinates.clone(), self.coordinates.len() - 1);
        let place =
            |index: usize, last_index: usize| given[0] + (given[last] - given[0]) * index as f64 / last_index as f64;
        if (0..=last).all(|index| (given[index] - place(index, last)).abs() <= 0.1 * (given[1] - given[0])) {
            return (0..=last).collect();
        }
        self.coordinates = (0..count).map(|index| place(index, count - 1)).collect();
        let borders: Vec<_> = given.windows(2).map(|pair| f64::midpoint(pair[0], pair[1])).collect();
        self.coordinates.iter().map(|place| borders.partition_point(|border| border < place)).collect()
    }

    /// The outer edges of the first and the last sample's cells.
    pub fn cell_edges(&self) -> (f64, f64) {
        let (first, last) = (self.coordinates[0], self.coordinates[self.coordinates.len() - 1]);
        let half = (last - first) / (self.coordinates.len() - 1) as f64 / 2.0;
        (first - half, last + half)
    }
}

impl Snapshot {
    pub fn open(path: &Path) -> Result<Self> {
        // Many cluster file systems have no locks. HDF5 would read 64 KiB for each short row.
        let file =
            File::with_options().with_fapl(|access| access.file_locking(false).sieve_buf_size(4096)).open(path)?;
        let is_curved = file.link_exists("i") && file.attr("unmapped_origin").is_ok();
        let scales = if is_curved { INDICES } else { AXES };
        let axes: Vec<_> = scales.into_iter().rev().filter_map(|name| Some((name, file.dataset(name).ok()?))).collect();
        let shape: Vec<_> = axes.iter().map(|(_, coordinates)| coordinates.size()).collect();
        let field = |name: String| file.dataset(&name).ok().map(|values| (name, values));
        let names =
            file.member_names()?.into_iter().filter(|name| ![AXES, scales].as_flattened().contains(&name.as_str()));
        let mut fields: Vec<_> = names.filter_map(field).filter(|(_, values)| values.shape() == shape).collect();
        // The fields lie in the file in the order in which the physics lists them.
        fields.sort_by_key(|(_, values)| values.offset());
        Ok(Self { time: file.attr("time")?.read_scalar()?, fields, axes })
    }

    /// The number of axes that have more than one point.
    pub fn dimensions(&self) -> usize {
        self.axes.iter().filter(|(_, coordinates)| coordinates.size() > 1).count()
    }

    /// The axes across which a plane is worth reading: the number, the name and the middle of each.
    pub fn middle_planes(&self) -> Result<Vec<(usize, &'static str, f64)>> {
        let points: usize = self.axes.iter().map(|(_, coordinates)| coordinates.size()).product();
        let plane = |(axis, (name, coordinates)): (usize, &(&'static str, Dataset))| {
            let middle = coordinates.size() / 2;
            Ok((axis, *name, coordinates.read_slice_1d::<f64, _>(middle..middle + 1)?[0]))
        };
        self.axes.iter().enumerate().take(if points > MOST_POINTS_ACROSS_X { 2 } else { 3 }).map(plane).collect()
    }

    /// All of a field, or its middle plane `across` an axis. Axes of one point are dropped.
    pub fn slice(&self, field: &Dataset, across: Option<usize>) -> Result<Slice> {
        let most = MOST_SAMPLES[usize::from(self.dimensions() > 1)];
        let (mut selection, mut axes) = (Vec::new(), Vec::new());
        for (axis, (name, coordinates)) in self.axes.iter().enumerate() {
            let points = coordinates.size();
            if points <= 1 || across == Some(axis) {
                selection.push(SliceOrIndex::from(points / 2));
                continue;
            }
            let stride = points.div_ceil(most);
            let samples = SliceOrIndex::SliceCount { start: 0, step: stride, block: 1, count: points.div_ceil(stride) };
            let coordinates = coordinates.read_slice_1d(Hyperslab::from(vec![samples]))?.to_vec();
            axes.push(Samples { name, coordinates, stride });
            selection.push(samples);
        }
        let mut values = field.read_slice::<f64, _, IxDyn>(Hyperslab::from(selection))?;
        if axes.len() == 2 {
            for (axis, samples) in axes.iter_mut().enumerate() {
                values = values.select(ndarray::Axis(axis), &samples.even_out(most));
            }
        }
        Ok(Slice { axes, values: values.into_iter().collect() })
    }
}
