//! The loops of a pass on the CPU. In each turn every lane takes the next neighbour or term of its atom.

use super::batch::Rows;
use super::kept::Kept;
use super::sites::{Exact, Fixed, Site};
use super::tape::{Item, Tape};
use crate::codegen::interpreter::{BATCH, Batch};
use crate::math::lanes::{Job, Lanes};
use crate::math::{Float, Real};
use crate::particles::backend::LABEL_SHIFT;
use crate::particles::pass::{KEPT_LISTS, Over};
use crate::particles::program::Target;
use crate::particles::shape::{Family, Shape};
use crate::particles::topology::{LINK_BITS, MOST_MEMBERS, OWN_LINK};

pub const ROW_MASK: u32 = (1 << LABEL_SHIFT) - 1;

/// The lists of one batch of atoms.
pub struct Listed {
    /// By turn. A list is filled up with the atom itself.
    pub entries: Vec<[u32; BATCH]>,
    pub lengths: [u32; BATCH],
    /// By link.
    pub partners: Vec<[u32; BATCH]>,
}

impl Default for Listed {
    fn default() -> Self {
        Self { entries: Vec::new(), lengths: [0; BATCH], partners: Vec::new() }
    }
}

pub struct Looping<'a, 'b, F> {
    pub rows: &'a mut Rows<'b>,
    pub over: Over,
    pub tape: &'a Tape,
    pub shape: &'a Shape,
    pub listed: &'a Listed,
    pub kept: &'a mut [Kept; KEPT_LISTS],
    pub registers: &'a mut [Batch<F>],
}

impl<F: Float> Job<F> for Looping<'_, '_, F> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes<Element = F>>(self) {
        let Self { rows, over, tape, shape, listed, kept, registers } = self;
        tape.running.iter().for_each(|&(_, sum)| registers[sum].0.fill(F::of(0.0)));
        rows.play::<L>(&tape.before, &[], registers);
        let (turns, lengths) = match over {
            Over::Neighbors => (listed.entries.len(), listed.lengths),
            Over::Kept(list) => (kept[list].entries.len(), kept[list].lengths),
            Over::Terms(family) => (shape.families[family].columns.len(), [0; BATCH]),
            Over::Turns(slot) => (rows.parameters[slot.0] as usize, [0; BATCH]),
        };
        for &(target, _) in &tape.outputs {
            if let Target::Keep(list) = target {
                kept[list].clear();
            }
        }
        let (own, mut members) = (Own::of(rows, &lengths, over), [[0; BATCH]; MOST_MEMBERS]);
        for turn in 0..turns {
            match over {
                Over::Neighbors | Over::Kept(_) => {
                    let entries = if let Over::Kept(list) = over { &kept[list].entries } else { &listed.entries };
                    own.neighbors(rows, (&entries[turn], turn), &tape.item, registers);
                    members[0] = entries[turn].map(|entry| entry & ROW_MASK);
                }
                Over::Terms(family) => {
                    let terms = if rows.mixed { terms::<F, Fixed> } else { terms::<F, Exact> };
                    if !terms(rows, (listed, &shape.families[family], turn), &tape.item, &mut members, registers) {
                        break;
                    }
                }
                Over::Turns(_) => tape.item.label.iter().for_each(|&label| registers[label].0.fill(F::of(turn as f64))),
            }
            let mut has_idle_lanes = false;
            if let Over::Kept(list) = over {
                for (number, register) in tape.item.notes.iter().enumerate() {
                    register.iter().for_each(|&to| registers[to].0.copy_from_slice(kept[list].notes(turn, number)));
                }
                has_idle_lanes = turn >= own.shortest;
            }
            let sums = || (tape.spare..).zip(&tape.running).filter(|_| has_idle_lanes);
            sums().for_each(|(spare, &(_, sum))| registers[spare] = registers[sum]);
            rows.play::<L>(&tape.each, &members, registers);
            for (spare, &(_, sum)) in sums() {
                for (lane, &length) in lengths.iter().enumerate() {
                    registers[sum].0[lane] =
                        F::select((turn as u32) < length, registers[sum].0[lane], registers[spare].0[lane]);
                }
            }
            for &(target, from) in &tape.outputs {
                match (target, over) {
                    (Target::Keep(list), _) => kept[list].take(rows.first, &listed.entries[turn], &registers[from]),
                    (Target::Note(number), Over::Kept(list)) => {
                        kept[list].notes(turn, number).copy_from_slice(&registers[from].0)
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

/// The positions of the batch's own sites, by axis.
struct Own {
    exact: [[f64; BATCH]; 3],
    fixed: [[u32; BATCH]; 3],
    /// The turns in which no list is filled up.
    shortest: usize,
}

impl Own {
    #[inline(always)]
    fn of(rows: &Rows, lengths: &[u32; BATCH], over: Over) -> Self {
        let shortest = lengths.iter().copied().min().unwrap_or(0) as usize;
        let mut own = Self { shortest, exact: [[0.0; BATCH]; 3], fixed: [[0; BATCH]; 3] };
        for lane in 0..if matches!(over, Over::Neighbors | Over::Kept(_)) { BATCH } else { 0 } {
            for axis in 0..3 {
                if rows.mixed {
                    own.fixed[axis][lane] = rows.site::<Fixed>(rows.first + lane).0[axis];
                } else {
                    own.exact[axis][lane] = rows.site::<Exact>(rows.first + lane).0[axis];
                }
            }
        }
        own
    }

    #[inline(always)]
    fn neighbors<F: Float>(
        &self,
        rows: &Rows,
        (entries, turn): (&[u32; BATCH], usize),
        item: &Item,
        registers: &mut [Batch<F>],
    ) {
        const AT_ONCE: usize = 8;
        let [x, y, z, ..] = registers else { unreachable!("the offsets come first") };
        let unit = F::of(rows.code.unit);
        macro_rules! offsets {
            ($site:ty, $own:ident, $to:ident, $from:ident => $offset:expr) => {
                for first in (0..BATCH).step_by(AT_ONCE) {
                    let mut others = [[Default::default(); AT_ONCE]; 3];
                    for n in 0..AT_ONCE {
                        [others[0][n], others[1][n], others[2][n], _] =
                            rows.site::<$site>((entries[first + n] & ROW_MASK) as usize).0;
                    }
                    for (axis, offsets) in [&mut x.0, &mut y.0, &mut z.0].into_iter().enumerate() {
                        for n in 0..AT_ONCE {
                            let ($to, $from) = (others[axis][n], self.$own[axis][first + n]);
                            offsets[first + n] = $offset;
                        }
                    }
                }
            };
        }
        if rows.mixed {
            offsets!(Fixed, fixed, to, from => whole::<F>(u32::wrapping_sub(to, from) as i32) * unit);
        } else {
            offsets!(Exact, exact, to, from => F::of(to - from));
        }
        if turn >= self.shortest {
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
            ($site:ty) => {{
                fill!(item.other_type, entry => whole(rows.site::<$site>((entry & ROW_MASK) as usize).kind(rows.code) as i32));
                fill!(item.other_scalar, entry => F::of(rows.site::<$site>((entry & ROW_MASK) as usize).scalar(rows.code)));
            }};
        }
        if rows.mixed {
            others!(Fixed)
        } else {
            others!(Exact)
        }
        fill!(item.label, entry => whole((entry >> LABEL_SHIFT) as i32));
    }
}

#[inline(always)]
fn whole<F: Float>(number: i32) -> F {
    F::of(number.into())
}

/// Says whether any atom has a term in this turn.
fn terms<F: Float, S: Site>(
    rows: &Rows,
    (listed, family, turn): (&Listed, &Family, usize),
    item: &Item,
    members: &mut [[u32; BATCH]],
    registers: &mut [Batch<F>],
) -> bool {
    let codes = rows.column(family.columns.start + turn);
    for (lane, &code) in codes.iter().enumerate() {
        let (code, own) = (if lane < rows.count { code as u64 } else { 0 }, rows.site::<S>(rows.first + lane));
        for (member, offsets) in item.offsets.iter().enumerate() {
            let link = code >> (LINK_BITS * member as u32) & OWN_LINK;
            let is_own = code == 0 || link == OWN_LINK;
            members[member][lane] =
                if is_own { (rows.first + lane) as u32 } else { listed.partners[link as usize][lane] };
            let other = rows.site(members[member][lane] as usize);
            for (&register, offset) in offsets.iter().zip(own.offset_to(other, rows.code)) {
                registers[register].0[lane] = Real::of(offset);
            }
            item.role.iter().filter(|_| is_own).for_each(|&role| registers[role].0[lane] = whole(member as i32));
        }
        let kind = (code >> (LINK_BITS * family.members as u32)) as i32 - 1;
        item.label.iter().for_each(|&label| registers[label].0[lane] = whole(kind));
    }
    codes[..rows.count].iter().any(|&code| code != 0.0)
}
