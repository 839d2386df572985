//! A boundary-layer profile over the low face of y, for inflows, sponges and the initial state.

use super::settings::FlowSettings;
use super::similarity::Similarity;

#[derive(Clone, Debug)]
pub enum Profile {
    /// Rows of height, `rho`, `u`, `v` and `T`. The heights rise, unless row `j` is that of the grid's index `j`.
    Table { rows: Vec<[f64; 5]>, is_by_index: bool },
    /// A laminar layer that has grown over this `distance` from the leading edge to the low face of x.
    Laminar { layer: Similarity, distance: f64, reynolds: f64 },
}

impl Profile {
    /// The laminar layer with this displacement `thickness` at the low face of x.
    pub fn laminar(settings: &FlowSettings, reynolds: f64, thickness: f64, wall: Option<f64>) -> Option<Self> {
        let layer = Similarity::new(settings, wall)?;
        Some(Self::Laminar { distance: reynolds * (thickness / layer.displacement).powi(2), layer, reynolds })
    }

    /// The five fields at this `index` along y, at a `height` above the wall and `downstream` of the low face of x.
    pub fn at(&self, index: usize, height: f64, downstream: f64) -> [f64; 5] {
        match self {
            Self::Table { rows, is_by_index } => {
                let [_, density, u, v, temperature] =
                    if *is_by_index { rows[index] } else { interpolate(rows, height) };
                [density, u, v, 0.0, temperature]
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

/// Interpolates `rows` by their first column: linear between two rows, and constant beyond the ends.
fn interpolate<const N: usize>(rows: &[[f64; N]], place: f64) -> [f64; N] {
    match rows.partition_point(|row| row[0] <= place) {
        0 => rows[0],
        above if above == rows.len() => rows[above - 1],
        above => {
            let (low, high) = (rows[above - 1], rows[above]);
            std::array::from_fn(|n| low[n] + (place - low[0]) / (high[0] - low[0]) * (high[n] - low[n]))
        }
    }
}
