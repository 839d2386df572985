//! The loops of a pass on the CPU. In each iteration, every lane takes the next neighbour or bonded term of its atom.

use super::BatchJob;
use super::batch::RowBatch;
use super::lists::BatchLists;
use super::positions::{F64Position, FixedPosition, PackedPosition};
use super::pruned::PrunedList;
use super::tape::{LoopInputs, Tape};
use crate::codegen::interpreter::{BATCH, Batch};
use crate::math::lanes::Lanes;
use crate::math::{Float, Real};
use crate::particles::Target;
use crate::particles::backend::LABEL_SHIFT;
use crate::particles::bonded_columns::{LINK_BITS, MOST_MEMBERS, OWN_LINK};
use crate::particles::layout::{AtomLayout, TermColumns};
use crate::particles::pass::{Over, PRUNED_LISTS};

pub const ROW_MASK: u32 = (1 << LABEL_SHIFT) - 1;

pub struct LoopJob<'a, 'b, F> {
    pub rows: &'a mut RowBatch<'b>,
    pub over: Over,
    pub tape: &'a Tape,
    pub layout: &'a AtomLayout,
    pub lists: &'a BatchLists,
    pub pruned: &'a mut [PrunedList; PRUNED_LISTS],
    pub registers: &'a mut [Batch<F>],
}

impl<F: Float> BatchJob<F> for LoopJob<'_, '_, F> {
    #[inline(always)]
    unsafe fn run<L: Lanes<Element = F>>(self) {
        let Self { rows, over, tape, layout, lists, pruned, registers } = self;
        tape.running.iter().for_each(|&(_, sum)| registers[sum].0.fill(F::of(0.0)));
        rows.interpret::<L>(&tape.invariant, &[], registers);
        let (count, lengths) = match over {
            Over::Neighbors => (lists.entries.len(), lists.lengths),
            Over::Pruned(list) => (pruned[list].entries.len(), pruned[list].lengths),
            Over::Terms(family) => (layout.families[family].columns.len(), [0; BATCH]),
            Over::Count(slot) => (rows.parameters[slot.0] as usize, [0; BATCH]),
        };
        for &(target, _) in &tape.outputs {
            if let Target::Keep(list) = target {
                pruned[list].clear();
            }
        }
        let (atoms, mut members) = (BatchPositions::of(rows, &lengths, over), [[0; BATCH]; MOST_MEMBERS]);
        let is_mixed = rows.encoding.is_mixed;
        for index in 0..count {
            match over {
                Over::Neighbors | Over::Pruned(_) => {
                    let entries = if let Over::Pruned(list) = over { &pruned[list].entries } else { &lists.entries };
                    atoms.load_neighbors(rows, &entries[index], index, &tape.inputs, registers);
                    (0..BATCH).for_each(|lane| members[0][lane] = entries[index][lane] & ROW_MASK);
                }
                Over::Terms(family) => {
                    let load = if is_mixed { load_terms::<F, FixedPosition> } else { load_terms::<F, F64Position> };
                    if !load(rows, lists, &layout.families[family], index, &tape.inputs, &mut members, registers) {
                        break;
                    }
                }
                Over::Count(_) => {
                    tape.inputs.label.iter().for_each(|&label| registers[label].0.fill(F::of(index as f64)))
                }
            }
            // The padding of a pruned list has meaningless cached values, so its lanes get their sums back afterwards.
            let mut has_idle_lanes = false;
            if let Over::Pruned(list) = over {
                for (number, register) in tape.inputs.cached.iter().enumerate() {
                    register.iter().for_each(|&to| registers[to].0.copy_from_slice(pruned[list].cache(index, number)));
                }
                has_idle_lanes = index >= atoms.shortest;
            }
            let sums = || (tape.saved_sums..).zip(&tape.running).filter(|_| has_idle_lanes);
            sums().for_each(|(spare, &(_, sum))| registers[spare] = registers[sum]);
            rows.interpret::<L>(&tape.body, &members, registers);
            for (spare, &(_, sum)) in sums() {
                for (lane, &length) in lengths.iter().enumerate() {
                    registers[sum].0[lane] =
                        F::select((index as u32) < length, registers[sum].0[lane], registers[spare].0[lane]);
                }
            }
            for &(target, from) in &tape.outputs {
                match (target, over) {
                    (Target::Keep(list), _) => pruned[list].append(rows.first, &lists.entries[index], &registers[from]),
                    (Target::Cached(number), Over::Pruned(list)) => {
                        pruned[list].cache(index, number).copy_from_slice(&registers[from].0)
                    }
                    _ => rows.write_entry(target, registers, from),
                }
            }
        }
        for &(number, sum) in &tape.running {
            for (gathered, sum) in rows.gathered[number].0.iter_mut().zip(&registers[sum].0) {
                *gathered += sum.widen();
            }
        }
    }
}

/// The packed positions of the batch's atoms, by axis, in whichever form the run uses.
struct BatchPositions {
    exact: [[f64; BATCH]; 3],
    fixed: [[u32; BATCH]; 3],
    /// The length of the shortest list. In later iterations some lanes hold padding.
    shortest: usize,
}

impl BatchPositions {
    #[inline(always)]
    unsafe fn of(rows: &RowBatch, lengths: &[u32; BATCH], over: Over) -> Self {
        let shortest = lengths.iter().copied().min().unwrap_or(0) as usize;
        let mut atoms = Self { shortest, exact: [[0.0; BATCH]; 3], fixed: [[0; BATCH]; 3] };
        for lane in 0..if matches!(over, Over::Neighbors | Over::Pruned(_)) { BATCH } else { 0 } {
            for axis in 0..3 {
                if rows.encoding.is_mixed {
                    atoms.fixed[axis][lane] = rows.position::<FixedPosition>(rows.first + lane).0[axis];
                } else {
                    atoms.exact[axis][lane] = rows.position::<F64Position>(rows.first + lane).0[axis];
                }
            }
        }
        atoms
    }

    /// Fills the `inputs` of one iteration over neighbours. Padding is put beyond every cutoff.
    #[inline(always)]
    unsafe fn load_neighbors<F: Float>(
        &self,
        rows: &RowBatch,
        entries: &[u32; BATCH],
        index: usize,
        inputs: &LoopInputs,
        registers: &mut [Batch<F>],
    ) {
        const AT_ONCE: usize = 8;
        let [x, y, z, ..] = registers else { unreachable!("the offsets come first") };
        let unit = F::of(rows.encoding.unit);
        macro_rules! offsets {
            ($form:ty, $member:ident, $to:ident, $from:ident => $offset:expr) => {
                for first in (0..BATCH).step_by(AT_ONCE) {
                    let mut others = [[Default::default(); AT_ONCE]; 3];
                    for n in 0..AT_ONCE {
                        [others[0][n], others[1][n], others[2][n], _] =
                            rows.position::<$form>((entries[first + n] & ROW_MASK) as usize).0;
                    }
                    for (axis, offsets) in [&mut x.0, &mut y.0, &mut z.0].into_iter().enumerate() {
                        for n in 0..AT_ONCE {
                            let ($to, $from) = (others[axis][n], self.$member[axis][first + n]);
                            offsets[first + n] = $offset;
                        }
                    }
                }
            };
        }
        if rows.encoding.is_mixed {
            offsets!(FixedPosition, fixed, to, from => to_real::<F>(u32::wrapping_sub(to, from) as i32) * unit);
        } else {
            offsets!(F64Position, exact, to, from => F::of(to - from));
        }
        if index >= self.shortest {
            for (lane, (offset, &entry)) in x.0.iter_mut().zip(entries).enumerate() {
                *offset = F::select(entry == (rows.first + lane) as u32, F::of(rows.launch.far), *offset);
            }
        }
        macro_rules! fill {
            ($register:expr, $entry:ident => $value:expr) => {
                if let Some(register) = $register {
                    for (value, &$entry) in registers[register].0.iter_mut().zip(entries) {
                        *value = $value;
                    }
                }
            };
        }
        macro_rules! others {
            ($form:ty) => {{
                fill!(inputs.other_type, entry => to_real(rows.position::<$form>((entry & ROW_MASK) as usize).kind(rows.encoding) as i32));
                fill!(inputs.other_scalar, entry => F::of(rows.position::<$form>((entry & ROW_MASK) as usize).scalar(rows.encoding)));
            }};
        }
        if rows.encoding.is_mixed {
            others!(FixedPosition)
        } else {
            others!(F64Position)
        }
        fill!(inputs.label, entry => to_real((entry >> LABEL_SHIFT) as i32));
    }
}

#[inline(always)]
fn to_real<F: Float>(number: i32) -> F {
    F::of(number.into())
}

/// Fills the `inputs` of one iteration over bonded terms, and the rows of their `members`. Returns whether any atom has a
/// term in this iteration. `bonded_columns.rs` describes how a column encodes a term.
unsafe fn load_terms<F: Float, S: PackedPosition>(
    rows: &RowBatch,
    lists: &BatchLists,
    family: &TermColumns,
    index: usize,
    inputs: &LoopInputs,
    members: &mut [[u32; BATCH]],
    registers: &mut [Batch<F>],
) -> bool {
    let codes = rows.column(family.columns.start + index);
    for (lane, &code) in codes.iter().enumerate() {
        let (code, atom) = (if lane < rows.count { code as u64 } else { 0 }, rows.position::<S>(rows.first + lane));
        for (member, offsets) in inputs.offsets.iter().enumerate() {
            let link = code >> (LINK_BITS * member as u32) & OWN_LINK;
            let is_own = code == 0 || link == OWN_LINK;
            members[member][lane] =
                if is_own { (rows.first + lane) as u32 } else { lists.partners[link as usize][lane] };
            let other = rows.position(members[member][lane] as usize);
            for (&register, offset) in offsets.iter().zip(atom.offset_to(other, rows.encoding)) {
                registers[register].0[lane] = Real::of(offset);
            }
            if is_own && let Some(role) = inputs.role {
                registers[role].0[lane] = to_real(member as i32);
            }
        }
        let kind = (code >> (LINK_BITS * family.members as u32)) as i32 - 1;
        inputs.label.iter().for_each(|&label| registers[label].0[lane] = to_real(kind));
    }
    codes[..rows.count].iter().any(|&code| code != 0.0)
}
