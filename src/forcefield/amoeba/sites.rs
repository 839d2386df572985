//! What moves with an atom's bonded neighbours: the frame of its multipole and its van der Waals site.
//!
//! The forces on those come to at most five atoms, which are the atom's *handles*: Z, X, Y, the parent of the site, and
//! itself. It leaves their shares in a table, and each fetches its own.

use super::poles::Poles;
use super::{Frame, Index, Model, Site};
use crate::math::{Real, Vector};
use crate::particles::forces::TermCollector;
use crate::particles::forces::context::{ForceContext, SLOW_FORCE_SUM};
use crate::particles::forces::geometry::{TracedVector, handedness, unit};
use crate::particles::pass::{Loop, Over};
use crate::particles::program::{Input, Line, Program, Sketch, Value, choose};
use crate::particles::registry::Table;
use crate::particles::{ForceBuilder, gathered};

/// The handles besides the atom itself.
pub const ARMS: usize = 4;
/// The numbers that tell how an atom's surroundings stand: its arms, and the type of its site.
pub const STANCE: usize = 3 * ARMS + 1;
pub const PULLS: usize = 3 * (ARMS + 1);

/// The entries of a type, after its multipole: the weights of the directions to Z, X and Y and of a fixed one, in the z
/// axis and in the hint for the x axis.
const Z_WEIGHTS: usize = Poles::<f64>::PARTS;
const X_WEIGHTS: usize = Z_WEIGHTS + 4;
/// -1 if its y axis turns with its hand, and else 1.
const MIRRORED: usize = X_WEIGHTS + 4;
/// The part of the way to the parent at which its van der Waals site lies.
const SHIFT: usize = MIRRORED + 1;
pub const VDW_CLASS: usize = SHIFT + 1;
pub const POLARIZABILITY: usize = VDW_CLASS + 1;
/// One over the root of the polarizability.
pub const HARDNESS: usize = POLARIZABILITY + 1;
pub const THOLE_CLASS: usize = HARDNESS + 1;

/// A Thole constant or a hardness that leaves nothing of the damping.
pub const UNDAMPED: f64 = 1e6;

fn constants(site: &Site) -> Vec<f64> {
    let (own, is_chiral) = (site.multipole, site.frame == Frame::ZThenX && site.axes[2].is_some());
    let weights = match site.frame {
        Frame::None => [[0, 0, 0, 1], [0, 0, 0, 1]],
        Frame::ZOnly => [[1, 0, 0, 0], [0, 0, 0, 1]],
        Frame::ZThenX => [[1, 0, 0, 0], [0, 1, 0, 0]],
        Frame::Bisector => [[1, 1, 0, 0], [0, 1, 0, 0]],
        Frame::ZBisect => [[1, 0, 0, 0], [0, 1, 1, 0]],
        Frame::ThreeFold => [[1, 1, 1, 0], [1, 0, 0, 0]],
    };
    let rest = [
        if is_chiral { -1.0 } else { 1.0 },
        site.reduction.map_or(0.0, |(_, factor)| 1.0 - factor),
        site.vdw_class.into(),
        site.polarizability,
        if site.polarizability > 0.0 { site.polarizability.powf(-0.5) } else { UNDAMPED },
        site.thole_class.into(),
    ];
    let poles = Poles { charge: own.charge, dipole: Vector(own.dipole), quadrupole: own.quadrupole };
    poles.parts().into_iter().chain(weights.into_iter().flatten().map(f64::from)).chain(rest).collect()
}

#[derive(Clone, Copy)]
pub struct Sites {
    /// The families in which an atom has one term with its handles, and one for each time that it is a handle.
    own: usize,
    pulled: usize,
    types: Table,
    handles: Table,
}

pub struct Stance<'a> {
    /// To Z, X, Y and the parent, or 0.
    pub arms: [TracedVector; ARMS],
    pub constants: Line<'a>,
}

impl Sites {
    pub fn add(builder: &mut ForceBuilder, model: &Model) -> Self {
        let (mut own, mut pulled) = (
            TermCollector::new(builder.roll, "frames", ARMS),
            TermCollector::new(builder.roll, "frames that rest on it", 1),
        );
        for (atom, site) in (0..).zip(&model.sites) {
            let ([z, x, y], parent) = (site.axes, site.reduction.map(|own| own.0));
            own.add(&[atom], &[z, x, y, parent].map(|handle: Option<Index>| handle.unwrap_or(atom)), &constants(site));
            for (number, handle) in [z, x, y, parent, Some(atom)].into_iter().enumerate() {
                pulled.add(handle.as_slice(), &[atom], &[number as f64]);
            }
        }
        let [own, pulled] = [own, pulled].map(|family| family.finish(builder).expect("there are atoms"));
        Self { own: own.number, pulled: pulled.number, types: own.coefficients, handles: pulled.coefficients }
    }

    /// It gathers the numbers of a stance.
    pub fn look_around(&self) -> Loop {
        let program = Program::record(|kernel| {
            let parts = (0..ARMS).flat_map(|arm| kernel.offset(arm).0).chain([kernel.get(Input::Label)]);
            parts.enumerate().for_each(|(number, part)| kernel.add(number, part, Value::of(1.0)));
        });
        Loop { over: Over::Terms(self.own), program }
    }

    pub fn stance<'a>(&self, kernel: &'a Sketch, numbers: [Value; STANCE]) -> Stance<'a> {
        let arms = std::array::from_fn(|arm| Vector(numbers.as_chunks().0[arm]));
        Stance { arms, constants: kernel.line(self.types, numbers[STANCE - 1]) }
    }

    /// The stance that [`Self::look_around`] has just found, which it also stores in the table.
    pub fn note_stance<'a>(&self, kernel: &'a Sketch, stances: Table) -> Stance<'a> {
        kernel.own(stances).store_all(0, gathered::<STANCE>(kernel, 0));
        self.stance(kernel, gathered(kernel, 0))
    }

    /// It gathers the forces that atoms have left for their handles.
    pub fn fetch(&self, pulls: Table) -> Loop {
        let program = Program::record(|kernel| {
            let (kind, all) = (kernel.get(Input::Label), kernel.other(pulls).first::<PULLS>());
            for axis in 0..3 {
                let pull = choose(
                    kernel.line(self.handles, kind).get(0),
                    &Vec::from_iter(all[axis..].iter().copied().step_by(3)),
                );
                kernel.add(
                    SLOW_FORCE_SUM + axis,
                    Value::select(kind.less(Value::of(0.0)), Value::of(0.0), pull),
                    Value::of(1.0),
                );
            }
        });
        Loop { over: Over::Terms(self.pulled), program }
    }
}

impl Stance<'_> {
    /// From the atom to its van der Waals site.
    pub fn shift(&self) -> TracedVector {
        self.arms[3] * self.constants.get(SHIFT)
    }

    /// In the laboratory's frame.
    pub fn poles(&self) -> Poles<Value> {
        let ([to_z, to_x, to_y, _], zero, one) = (self.arms, Value::of(0.0), Value::of(1.0));
        let directions = [to_z, to_x, to_y].map(unit);
        let blend = |first: usize, fixed: [Value; 3]| {
            (0..3).fold(Vector(fixed) * self.constants.get(first + 3), |sum, n| {
                sum.plus(directions[n], self.constants.get(first + n))
            })
        };
        let lies_along_x = Value::select(Value::of(0.707).less(directions[0][0].abs()), one, zero);
        let (z, hint) =
            (unit(blend(Z_WEIGHTS, [zero, zero, one])), blend(X_WEIGHTS, [one - lies_along_x, lies_along_x, zero]));
        let x = unit(hint.plus(z, -hint.dot(z)));
        let hand = handedness(-to_y, to_z - to_y, to_x - to_y).larger(self.constants.get(MIRRORED));
        let y = z.cross(x) * hand;
        Poles::from_parts(self.constants.first())
            .along(Vector([0, 1, 2].map(|axis| Vector([x[axis], y[axis], z[axis]]))))
    }
}
