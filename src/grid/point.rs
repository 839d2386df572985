//! The interface between pointwise physics and the grid: a point, a pass over all points, and its run-time parameters.

use crate::math::{Float, Precision, Real};

/// One grid point, a vector of them, or a tracer's stand-in for all of them.
pub trait GridPoint {
    type Real: Real;

    /// A field at an offset along x, y and z, which must lie within the ghosts.
    fn load(&self, field: usize, offset: [i32; 3]) -> Self::Real;
    /// The value that this pass overwrites in the other array. For Runge-Kutta it is the field before the last stage.
    fn previous(&self, field: usize) -> Self::Real;
    fn parameter(&self, slot: usize) -> Self::Real;
    /// The global index along an axis.
    fn index(&self, axis: usize) -> Self::Real;
    fn store(&mut self, output: usize, value: Self::Real);
    /// Reports a signal speed. The largest in the domain limits the next time step.
    fn speed(&mut self, value: Self::Real);
}

/// The arithmetic of one sweep over the grid. To be compiled for the CPU, `evaluate` must be `#[inline(always)]`.
pub trait GridPass: Sync {
    fn evaluate<P: GridPoint>(&self, point: &mut P);
}

/// The run-time numbers of a pass. Changing them recompiles nothing.
#[derive(Clone, Copy)]
pub struct Parameters {
    double: [f64; Self::SLOTS],
    single: [f32; Self::SLOTS],
}

impl Parameters {
    /// The number of parameters. They are kernel arguments, which every driver allows to take 4 KiB in all.
    pub const SLOTS: usize = 224;

    pub fn set(&mut self, slot: usize, value: f64) {
        (self.double[slot], self.single[slot]) = (value, value as f32);
    }

    pub fn get(&self, slot: usize) -> f64 {
        self.double[slot]
    }

    /// Sets a slot whose f32 value must never be rounded away from 0.
    pub fn set_towards_zero(&mut self, slot: usize, value: f64) {
        self.set(slot, value);
        // The tolerance keeps a value that f32 holds exactly, if rounding in f64 has left it slightly short.
        if f64::from(self.single[slot]).abs() > value.abs() * (1.0 + 1e-14) {
            self.single[slot] = self.single[slot].abs().next_down().copysign(self.single[slot]);
        }
    }

    #[inline(always)]
    pub fn slots<F: Float>(&self) -> &[F] {
        bytemuck::cast_slice(self.bytes(F::PRECISION))
    }

    pub fn bytes(&self, precision: Precision) -> &[u8] {
        match precision {
            Precision::F64 => bytemuck::cast_slice(&self.double),
            Precision::F32 => bytemuck::cast_slice(&self.single),
        }
    }
}

impl Default for Parameters {
    fn default() -> Self {
        Self { double: [0.0; Self::SLOTS], single: [0.0; Self::SLOTS] }
    }
}

/// Declares a struct of named [`Parameters`] that take the slots from `$first` up to `END`.
/// The host writes a `$name<f64>`, and a pass reads it back over its own `Real`.
macro_rules! parameters {
    ($(#[$doc:meta])* $visibility:vis struct $name:ident from $first:expr => { $($(#[$note:meta])* $member:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default)]
        $visibility struct $name<R> {
            $($(#[$note])* pub $member: R,)*
        }

        impl $name<f64> {
            pub const END: usize = $first + [$(stringify!($member)),*].len();

            pub fn write(&self, parameters: &mut $crate::grid::Parameters) {
                for (slot, value) in ($first..Self::END).zip([$(self.$member),*]) {
                    parameters.set(slot, value);
                }
            }
        }

        impl<R> $name<R> {
            #[inline(always)]
            pub fn read(point: &impl $crate::grid::GridPoint<Real = R>) -> Self {
                let mut next = $first;
                Self { $($member: { next += 1; point.parameter(next - 1) },)* }
            }
        }
    };
}
pub(crate) use parameters;
