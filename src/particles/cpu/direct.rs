//! The simplest pair forces, compiled for the CPU. They give the bits of their traced form in half the time.

use super::batch::Rows;
use super::loops::{Listed, ROW_MASK};
use super::sites::{Exact, Fixed};
use crate::math::interpreter::BATCH;
use crate::math::lanes::{Job, Lanes, MOST_LANES, Width};
use crate::math::vector::each_axis;
use crate::math::{Float, Precision, Real};
use crate::particles::interactions::GATHERED_FORCE;
use crate::particles::registry::Slot;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;

/// A force that depends on the distance alone.
pub trait Central {
    /// dE/dr over r. It must be `#[inline(always)]`.
    fn pull<R: Real>(squared: R, parameters: [R; 3]) -> R;
}

/// It stands in for a loop over neighbours of which a pass wants only the force.
#[derive(Clone, Copy, Debug)]
pub struct Direct {
    run: fn(Width, &mut Rows, &Listed, [f64; 3]),
    pub parameters: [usize; 3],
}

impl Direct {
    pub fn of<C: Central>(first: Slot) -> Self {
        let run = |width: Width, rows: &mut Rows, listed: &Listed, parameters| {
            let summing = Summing::<C> { rows, listed, parameters, law: PhantomData };
            if summing.rows.mixed { width.dispatch::<f32, _>(summing) } else { width.dispatch::<f64, _>(summing) }
        };
        Self { run, parameters: [0, 1, 2].map(|n| first.0 + n) }
    }

    pub(super) fn run(&self, width: Width, rows: &mut Rows, listed: &Listed) {
        (self.run)(width, rows, listed, self.parameters.map(|slot| rows.parameters[slot]));
    }
}

/// The program that it stands in for says the rest.
impl PartialEq for Direct {
    fn eq(&self, other: &Self) -> bool {
        self.parameters == other.parameters
    }
}

impl Eq for Direct {}

impl Hash for Direct {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.parameters.hash(state);
    }
}

struct Summing<'a, 'b, C> {
    rows: &'a mut Rows<'b>,
    listed: &'a Listed,
    parameters: [f64; 3],
    law: PhantomData<C>,
}

impl<F: Float, C: Central> Job<F> for Summing<'_, '_, C> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes<Element = F>>(self) {
        let Self { rows, listed, parameters: [a, b, c], .. } = self;
        let (parameters, far, unit) = ([L::of(a), L::of(b), L::of(c)], L::of(rows.launch.far), L::of(rows.code.unit));
        for first in (0..BATCH).step_by(L::COUNT) {
            let (mut exact, mut fixed, mut values) =
                ([[F::of(0.0); MOST_LANES]; 3], [[0; MOST_LANES]; 3], [F::of(0.0); MOST_LANES]);
            let lengths = &listed.lengths[first..first + L::COUNT];
            for lane in 0..L::COUNT {
                values[lane] = F::of(lengths[lane].into());
                for axis in 0..3 {
                    match F::PRECISION {
                        Precision::F64 => {
                            exact[axis][lane] = F::of(rows.site::<Exact>(rows.first + first + lane).0[axis])
                        }
                        Precision::F32 => fixed[axis][lane] = rows.site::<Fixed>(rows.first + first + lane).0[axis],
                    }
                }
            }
            let (own, mut left, mut force) =
                (each_axis!(a => L::load(&exact[a])), L::load(&values), each_axis!(_a => L::of(0.0)));
            for entries in &listed.entries[..lengths.iter().fold(0, |most, &length| length.max(most)) as usize] {
                let mut others = [[F::of(0.0); MOST_LANES]; 3];
                for (lane, &entry) in entries[first..first + L::COUNT].iter().enumerate() {
                    for axis in 0..3 {
                        let row = (entry & ROW_MASK) as usize;
                        others[axis][lane] = F::of(match F::PRECISION {
                            Precision::F64 => rows.site::<Exact>(row).0[axis],
                            Precision::F32 => {
                                (rows.site::<Fixed>(row).0[axis].wrapping_sub(fixed[axis][lane]) as i32).into()
                            }
                        });
                    }
                }
                let others = each_axis!(a => L::load(&others[a]));
                let mut offset = if F::PRECISION == Precision::F64 { others - own } else { others * unit };
                offset.0[0] = L::select(L::of(0.0).less(left), offset[0], far);
                (force, left) = (force.plus(offset, C::pull(offset.squared(), parameters)), left - L::of(1.0));
            }
            for axis in 0..3 {
                force[axis].store(&mut values);
                for (sum, value) in rows.gathered[GATHERED_FORCE + axis].0[first..].iter_mut().zip(&values[..L::COUNT])
                {
                    *sum += value.widen();
                }
            }
        }
    }
}
