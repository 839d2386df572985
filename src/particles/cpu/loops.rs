//! The loops of a pass on the CPU. In each turn every lane takes the next neighbour or term of its atom.

use super::batch::Rows;
use super::sites::{Exact, Fixed, Site};
use super::tape::{Item, Tape};
use crate::math::interpreter::{BATCH, Batch};
use crate::math::lanes::{Job, Lanes};
use crate::math::{Float, Real};
use crate::particles::backend::RANK_SHIFT;
use crate::particles::pass::Over;
use crate::particles::shape::{Family, Shape};
use crate::particles::topology::{LINK_BITS, OWN_LINK};

pub const ROW_MASK: u32 = (1 << RANK_SHIFT) - 1;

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
    pub registers: &'a mut [Batch<F>],
}

impl<F: Float> Job<F> for Looping<'_, '_, F> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes<Element = F>>(self) {
        let Self { rows, over, tape, shape, listed, registers } = self;
        tape.running.iter().for_each(|&(_, sum)| registers[sum].0.fill(F::of(0.0)));
        rows.play::<L>(&tape.before, registers);
        let turns = match over {
            Over::Neighbors => listed.entries.len(),
            Over::Terms(family) => shape.families[family].columns.len(),
            Over::Turns(slot) => rows.parameters[slot.0] as usize,
        };
        let own = Own::of(rows, listed, over);
        for turn in 0..turns {
            match over {
                Over::Neighbors => own.neighbors(rows, (listed, turn), &tape.item, registers),
                Over::Terms(family) if rows.mixed => {
                    terms::<F, Fixed>(rows, (listed, &shape.families[family], turn), &tape.item, registers)
                }
                Over::Terms(family) => {
                    terms::<F, Exact>(rows, (listed, &shape.families[family], turn), &tape.item, registers)
                }
                Over::Turns(_) => tape.item.label.iter().for_each(|&label| registers[label].0.fill(F::of(turn as f64))),
            }
            rows.play::<L>(&tape.each, registers);
            for &(target, from) in &tape.outputs {
                rows.write_entry(target, registers, from);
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
    fn of(rows: &Rows, listed: &Listed, over: Over) -> Self {
        let shortest = listed.lengths.into_iter().min().unwrap_or(0) as usize;
        let mut own = Self { shortest, exact: [[0.0; BATCH]; 3], fixed: [[0; BATCH]; 3] };
        for lane in 0..if over == Over::Neighbors { BATCH } else { 0 } {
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
        (listed, turn): (&Listed, usize),
        item: &Item,
        registers: &mut [Batch<F>],
    ) {
        const AT_ONCE: usize = 8;
        let entries = &listed.entries[turn];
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
        fill!(item.label, entry => whole((entry >> RANK_SHIFT) as i32));
    }
}

#[inline(always)]
fn whole<F: Float>(number: i32) -> F {
    F::of(number.into())
}

#[inline(always)]
fn terms<F: Float, S: Site>(
    rows: &Rows,
    (listed, family, turn): (&Listed, &Family, usize),
    item: &Item,
    registers: &mut [Batch<F>],
) {
    for (lane, &code) in rows.column(family.columns.start + turn).iter().enumerate() {
        let (code, own) = (if lane < rows.count { code as u64 } else { 0 }, rows.site::<S>(rows.first + lane));
        for (member, offsets) in item.offsets.iter().enumerate() {
            let link = code >> (LINK_BITS * member as u32) & OWN_LINK;
            let is_own = code == 0 || link == OWN_LINK;
            let other = if is_own { own } else { rows.site(listed.partners[link as usize][lane] as usize) };
            for (&register, offset) in offsets.iter().zip(own.offset_to(other, rows.code)) {
                registers[register].0[lane] = Real::of(offset);
            }
            item.role.iter().filter(|_| is_own).for_each(|&role| registers[role].0[lane] = whole(member as i32));
        }
        let kind = (code >> (LINK_BITS * family.members as u32)) as i32 - 1;
        item.label.iter().for_each(|&label| registers[label].0[lane] = whole(kind));
    }
}
