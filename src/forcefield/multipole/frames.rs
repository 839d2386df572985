//! The local frames that rotate multipoles with their molecules, and the conversion of torques into forces.
//!
//! An atom's *arms* are the vectors to its frame's atoms Z, X and Y, and to a *parent*, which AMOEBA uses for van der
//! Waals sites. The atom stores the forces on these four and on itself in a table, from which each fetches its own.

use super::{FrameKind, Multipole, Poles};
use crate::math::{Real, Vector};
use crate::particles::{
    ForceBuilder, ForceContext, Input, KernelBuilder, Loop, Over, SLOW_FORCE_SUM, Table, TableRow, TermCollector,
    TermFamily, TracedVector, Value, choose, handedness, unit,
};

pub const ARMS: usize = 4;
/// The numbers that describe an atom's frame at one step: its arms, and its type.
pub const FRAME_STATE: usize = 3 * ARMS + 1;
/// The entries of a row of the table of forces: a vector for the end of each arm, and one for the atom.
pub const FRAME_FORCES: usize = 3 * (ARMS + 1);

/// A type's row starts with its multipole. Then come the weights of the directions to Z, X and Y and of a fixed
/// direction: first in the z axis, and then in the vector whose part across z is the x axis.
const Z_WEIGHTS: usize = Poles::<f64>::PARTS;
const X_WEIGHTS: usize = Z_WEIGHTS + 4;
/// The entry that is -1 if the y axis flips with the frame's chirality, and else 1.
const MIRRORED: usize = X_WEIGHTS + 4;
/// The first entry of [`FramedAtom::model_constants`].
pub const MODEL_CONSTANTS: usize = MIRRORED + 1;

pub struct FramedAtom {
    pub multipole: Multipole,
    pub frame: FrameKind,
    /// Z, X, Y and the parent, as far as the atom has them.
    pub partners: [Option<u32>; ARMS],
    pub model_constants: Vec<f64>,
}

impl FramedAtom {
    fn row(&self) -> Vec<f64> {
        let weights = match self.frame {
            FrameKind::None => [[0, 0, 0, 1], [0, 0, 0, 1]],
            FrameKind::ZOnly => [[1, 0, 0, 0], [0, 0, 0, 1]],
            FrameKind::ZThenX => [[1, 0, 0, 0], [0, 1, 0, 0]],
            FrameKind::Bisector => [[1, 1, 0, 0], [0, 1, 0, 0]],
            FrameKind::ZBisect => [[1, 0, 0, 0], [0, 1, 1, 0]],
            FrameKind::ThreeFold => [[1, 1, 1, 0], [1, 0, 0, 0]],
        };
        let mirrored = if self.frame == FrameKind::ZThenX && self.partners[2].is_some() { -1 } else { 1 };
        let Multipole { charge, dipole, quadrupole } = self.multipole;
        let of_frame = weights.into_iter().flatten().chain([mirrored]).map(f64::from);
        [&[charge][..], &dipole, &quadrupole, &Vec::from_iter(of_frame), &self.model_constants].concat()
    }
}

#[derive(Clone, Copy)]
pub struct LocalFrames {
    /// The family in which each atom has one term, whose members are the ends of its arms.
    arms: TermFamily,
    /// The family in which an atom has a term for each force that is left for it. The member is the atom that leaves it,
    /// and the coefficient says which vector of that atom's row it is.
    recipients: TermFamily,
}

/// An atom's frame at the current positions.
pub struct LocalFrame<'a> {
    /// The vectors to Z, X, Y and the parent. An absent one is 0.
    pub arms: [TracedVector; ARMS],
    /// The constants of the atom's type.
    pub constants: TableRow<'a>,
}

impl LocalFrames {
    /// Each rank gives its own `atoms`, with their ids less 1.
    pub fn add(builder: &mut ForceBuilder, atoms: impl Iterator<Item = (u32, FramedAtom)>) -> Self {
        let mut arms = TermCollector::new("frames", ARMS);
        let mut recipients = TermCollector::new("frames that rest on it", 1);
        for (index, atom) in atoms {
            arms.add(&[index], &atom.partners.map(|partner| partner.unwrap_or(index)), &atom.row());
            for (number, recipient) in atom.partners.into_iter().chain([Some(index)]).enumerate() {
                recipients.add(recipient.as_slice(), &[index], &[number as f64]);
            }
        }
        let [arms, recipients] = [arms, recipients].map(|family| family.finish(builder).expect("there are atoms"));
        Self { arms, recipients }
    }

    /// The loop that puts the [`FRAME_STATE`] into the accumulators from 0 on.
    pub fn find_state(&self) -> Loop {
        Loop::new(Over::Terms(self.arms.number), &|kernel| {
            let parts = (0..ARMS).flat_map(|arm| kernel.offset(arm).0).chain([kernel.get(Input::Label)]);
            parts.enumerate().for_each(|(number, part)| kernel.add(number, part, Value::of(1.0)));
        })
    }

    pub fn of_state<'a>(&self, kernel: &'a KernelBuilder, state: [Value; FRAME_STATE]) -> LocalFrame<'a> {
        let arms = std::array::from_fn(|arm| Vector(state.as_chunks().0[arm]));
        LocalFrame { arms, constants: kernel.row(self.arms.coefficients, state[FRAME_STATE - 1]) }
    }

    /// The loop of the force pass that fetches what atoms have left in the table of `forces`.
    pub fn fetch(&self, forces: Table) -> Loop {
        Loop::new(Over::Terms(self.recipients.number), &|kernel| {
            let (term_type, row, zero) =
                (kernel.get(Input::Label), kernel.other_row(forces).first::<FRAME_FORCES>(), Value::of(0.0));
            let which = kernel.row(self.recipients.coefficients, term_type).get(0);
            for axis in 0..3 {
                let force = choose(which, &Vec::from_iter(row[axis..].iter().copied().step_by(3)));
                kernel.add(SLOW_FORCE_SUM + axis, Value::select(term_type.less(zero), zero, force), Value::of(1.0));
            }
        })
    }
}

impl LocalFrame<'_> {
    /// The atom's multipole in the laboratory frame.
    pub fn poles(&self) -> Poles<Value> {
        let ([to_z, to_x, to_y, _], zero, one) = (self.arms, Value::of(0.0), Value::of(1.0));
        let directions = [to_z, to_x, to_y].map(unit);
        let blend = |first: usize, fixed: [Value; 3]| {
            let weight = |n: usize| self.constants.get(first + n);
            (0..3).fold(Vector(fixed) * weight(3), |sum, n| sum.plus(directions[n], weight(n)))
        };
        // A frame without an X takes the laboratory's x axis, or its y axis if z lies too near to x.
        let lies_along_x = Value::select(Value::of(0.707).less(directions[0][0].abs()), one, zero);
        let z = unit(blend(Z_WEIGHTS, [zero, zero, one]));
        let towards_x = blend(X_WEIGHTS, [one - lies_along_x, lies_along_x, zero]);
        let x = unit(towards_x.plus(z, -towards_x.dot(z)));
        let y = z.cross(x) * handedness(-to_y, to_z - to_y, to_x - to_y).larger(self.constants.get(MIRRORED));
        Poles::from_parts(self.constants.first())
            .along(Vector([0, 1, 2].map(|axis| Vector([x[axis], y[axis], z[axis]]))))
    }
}
