//! A boundary-layer profile over the low face of y, for inflows, sponges and the initial state.

use super::FIELDS;
use super::similarity::Similarity;
use crate::domain::{Global, Region};
use crate::error::Result;
use crate::input::initial::FieldGenerator;
use crate::input::mesh::MappedGrid;
use ndarray::Array3;

#[derive(Clone, Debug)]
pub enum Profile {
    /// Rows of height, `rho`, `u`, `v` and `T`. The heights rise, unless row `j` is that of the grid's index `j`.
    Table { rows: Vec<[f64; 5]>, is_by_index: bool },
    /// A laminar layer that has grown over this `distance` from the leading edge to the low face of x.
    Laminar { layer: Similarity, distance: f64, reynolds: f64 },
}

impl Profile {
    /// The five fields in a `region` of the `grid`. A height is the distance from the first point of the line along y.
    pub fn on(&self, grid: MappedGrid, region: &Region<Global>) -> Result<Array3<[f64; 5]>> {
        let (points, on_wall) = (grid.coordinates(region)?, grid.coordinates(&region.along(1, 0, 1))?);
        let first = grid.coordinates(&Region::sized([0; 3], [1; 3]))?[0][[0; 3]];
        // A layer that grew along a periodic x would jump at its end.
        let growth = f64::from(u8::from(grid.geometry.ends.bounded[0]));
        Ok(Array3::from_shape_fn(region.shape(), |(k, j, i)| {
            let height = (0..3).map(|a| (points[a][[k, j, i]] - on_wall[a][[k, 0, i]]).powi(2)).sum::<f64>().sqrt();
            let index = (region.start[1] + j as i64).clamp(0, grid.geometry.points[1] as i64 - 1);
            self.at(index as usize, height, growth * (on_wall[0][[k, 0, i]] - first))
        }))
    }

    /// The five fields at this `index` along y, at a `height` above the wall and `downstream` of the low face of x.
    fn at(&self, index: usize, height: f64, downstream: f64) -> [f64; 5] {
        match self {
            Self::Table { rows, is_by_index } => {
                let [_, rho, u, v, temperature] = if *is_by_index { rows[index] } else { interpolate(rows, height) };
                [rho, u, v, 0.0, temperature]
            }
            Self::Laminar { layer, distance, reynolds } => {
                // Ghosts may lie ahead of the leading edge.
                let x = (distance + downstream).max(0.25 * distance);
                let root_reynolds = (reynolds * x).sqrt();
                let [_, u, v, temperature] = interpolate(&layer.rows, height * root_reynolds / x);
                [1.0 / temperature, u, v / root_reynolds, 0.0, temperature]
            }
        }
    }
}

impl FieldGenerator for Profile {
    fn values(&self, field: &str, grid: MappedGrid, region: &Region<Global>) -> Result<Array3<f64>> {
        let number = FIELDS.iter().position(|&name| name == field).expect("a profile has only these fields");
        Ok(self.on(grid, region)?.map(|state| state[number]))
    }
}

/// Interpolates `rows` by their first column: linear between two rows, and constant beyond the ends.
fn interpolate<const N: usize>(rows: &[[f64; N]], place: f64) -> [f64; N] {
    let above = rows.partition_point(|row| row[0] <= place);
    if above == 0 || above == rows.len() {
        return rows[above.saturating_sub(1)];
    }
    let (low, high) = (rows[above - 1], rows[above]);
    std::array::from_fn(|n| low[n] + (place - low[0]) / (high[0] - low[0]) * (high[n] - low[n]))
}
