//! The points of a potential's tables, and how tables with different ones are brought together.

/// Evenly spaced points from 0.
#[derive(Clone, Copy)]
pub struct TableAxis {
    pub points: usize,
    pub step: f64,
}

impl TableAxis {
    pub fn end(self) -> f64 {
        (self.points - 1) as f64 * self.step
    }

    /// An axis with the coarsest step and the longest range of the `axes`. As in LAMMPS, it stops one point short.
    pub fn common(axes: impl Iterator<Item = Self>) -> Self {
        let (step, end) = axes.fold((0.0, 0.0), |(step, end), axis| (axis.step.max(step), axis.end().max(end)));
        Self { points: (end / step).round() as usize, step }
    }

    /// Interpolates `values`, which lie on the axis `given`, to this axis by the cubic through the four nearest.
    /// Past the last value the result is constant.
    pub fn sample(self, values: &[f64], given: Self) -> Vec<f64> {
        let at = |point: usize| {
            // Counting from 1 gives the place the same rounding as in LAMMPS.
            let place = point as f64 * self.step / given.step + 1.0;
            let second = (place as usize).clamp(2, given.points - 2);
            let t = (place - second as f64).min(2.0);
            let weights = [
                -t * (t - 1.0) * (t - 2.0) / 6.0,
                (t * t - 1.0) * (t - 2.0) / 2.0,
                -t * (t + 1.0) * (t - 2.0) / 2.0,
                t * (t * t - 1.0) / 6.0,
            ];
            weights.iter().zip(&values[second - 2..]).map(|(weight, value)| weight * value).sum()
        };
        (0..self.points).map(at).collect()
    }
}
