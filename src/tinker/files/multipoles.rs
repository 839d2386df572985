//! Permanent multipoles, and the atoms that define their frames.

use super::record::LineValues;
use super::structure::Structure;
use super::text::{is_numeric, words};
use crate::error::Result;
use crate::forcefield::amoeba::{AmoebaSite, AtomIndex};
use crate::forcefield::multipole::{FrameKind, Multipole};
use std::collections::HashMap;

/// The Bohr radius, in angstrom.
const BOHR: f64 = 0.529_177_210_544;

type Axes = [Option<AtomIndex>; 3];

#[derive(Clone, Copy)]
struct Definition {
    frame: FrameKind,
    /// The types of the frame's Z, X and Y atoms, or their numbers in the record of a single atom. 0 stands for none.
    axes: [u32; 3],
    multipole: Multipole,
}

pub fn assign(system: &Structure, sites: &mut [AmoebaSite]) -> Result<()> {
    let (atom_records, type_records) = system.atom_and_type_records("multipole");
    let mut by_type: HashMap<_, Vec<_>> = HashMap::new();
    // The first definition that fits an atom counts, so those of the key file must precede the parameter files'.
    for record in type_records.chunk_by(|a, b| a.layer == b.layer).rev().flatten() {
        let mut values = record.values();
        by_type.entry(values.class()?).or_default().push(definition(&mut values)?);
    }
    let (mut by_atom, total) = (HashMap::new(), system.share().total);
    for record in atom_records {
        let mut values = record.values();
        let (atom, definition) = (values.atom(total)?, definition(&mut values)?);
        let [z, x, _] = definition.axes;
        let is_valid = |(index, &number): (usize, &u32)| {
            number == 0 || (number as usize <= total && ![atom + 1, z, x][..=index].contains(&number))
        };
        if !definition.axes.iter().enumerate().all(is_valid) {
            return Err(record.error(format_args!("needs different atoms from 1 to {total} for its frame")));
        }
        by_atom.insert(atom, (definition, definition.axes.map(|number| number.checked_sub(1))));
    }
    let mut unassigned = Vec::new();
    system.agree(system.atoms().zip(sites).try_for_each(|(atom, site)| {
        let definitions = by_type.get(&system.atom_type(atom)).map_or(&[][..], Vec::as_slice);
        let Some((definition, axes)) = by_atom.get(&atom).copied().or_else(|| search(system, atom, definitions)) else {
            if definitions.is_empty() {
                unassigned.push(atom);
                return Ok(());
            }
            // A type that has records is meant to have a multipole, so its bonds or its records are wrong.
            if system.neighbors(atom).is_empty() {
                return Err(system.missing("multipole", &[atom]));
            }
            let (atom, bonded) = (system.describe(&[atom]), system.describe(system.neighbors(atom)));
            let message = format!("no `multipole` record has a frame that fits {atom}, which is bonded to {bonded}");
            return Err(system.error(message));
        };
        (site.multipole, site.frame, site.axes) = (definition.multipole, definition.frame, axes);
        match site.frame {
            FrameKind::None => site.axes = [None; 3],
            FrameKind::ZOnly => site.axes[1..].fill(None),
            FrameKind::Bisector => site.axes[2] = None,
            _ => {}
        }
        Ok(())
    }))?;
    system.warn_of_unassigned("multipole", &unassigned);
    Ok(())
}

/// Finds the definition that fits an atom, and the atoms of its frame. As in Tinker there are four passes: for X and Y
/// bonded to the atom itself, for X and Y bonded to Z, for Z alone, and for no frame.
fn search(system: &Structure, atom: AtomIndex, definitions: &[Definition]) -> Option<(Definition, Axes)> {
    let bonded = system.neighbors(atom);
    let with_x = |[kz, kx, ky]: [u32; 3], is_beyond: bool| {
        bonded.iter().filter(|&&z| system.atom_type(z) == kz).find_map(|&z| {
            let pool = system.others(if is_beyond { z } else { atom }, [atom, z]);
            let pool = pool.filter(|other| !(is_beyond && bonded.contains(other)));
            pool.clone().filter(|&x| system.atom_type(x) == kx).find_map(|x| {
                let y = pool.clone().find(|&y| y != x && system.atom_type(y) == ky);
                (ky == 0 || y.is_some()).then_some([Some(z), Some(x), y])
            })
        })
    };
    let fit = |pass: usize, types @ [kz, kx, _]: [u32; 3]| match pass {
        0 | 1 => with_x(types, pass == 1),
        2 => bonded.iter().find(|&&z| kx == 0 && system.atom_type(z) == kz).map(|&z| [Some(z), None, None]),
        _ => (kz == 0).then_some([None; 3]),
    };
    (0..4).find_map(|pass| definitions.iter().find_map(|one| Some((*one, fit(pass, one.axes)?))))
}

/// Reads what follows the type in a `multipole` record, and converts its moments from Bohr to angstrom.
fn definition(values: &mut LineValues) -> Result<Definition> {
    let record = values.record;
    // Up to three numbers for the frame stand between the type and the charge.
    let count = words(&record.text).take_while(|word| is_numeric(word)).count().saturating_sub(2);
    let mut axes = [0; 3];
    for axis in axes.iter_mut().take(count) {
        *axis = values.whole("a number of the frame", -i32::MAX..=i32::MAX)?;
    }
    let frame = match axes.map(i32::signum) {
        [-1, -1, -1] => FrameKind::ThreeFold,
        [1, -1, -1] => FrameKind::ZBisect,
        [-1, -1 | 1, _] | [1, -1, _] => FrameKind::Bisector,
        [1, 1, _] => FrameKind::ZThenX,
        [1, 0, _] => FrameKind::ZOnly,
        [0, 0 | 1, _] => FrameKind::None,
        _ => return Err(record.error("needs both a Z and an X atom for a frame with negative numbers")),
    };
    let charge = values.real("the charge")?;
    let [dipole, first, second, third, ..] = &record.rows[..] else {
        return Err(record.error("must be followed by a line for the dipole and three for the quadrupole"));
    };
    let what = "a component of a moment";
    let ([xx], [xy, yy]) = (first.values().reals(what)?, second.values().reals(what)?);
    let [xz, yz, zz] = third.values().reals(what)?;
    let quadrupole = [xx, yy, zz, xy, xz, yz].map(|moment| moment * BOHR * BOHR / 3.0);
    let multipole = Multipole { charge, dipole: dipole.values().reals(what)?.map(|moment| moment * BOHR), quadrupole };
    Ok(Definition { frame, axes: axes.map(i32::unsigned_abs), multipole })
}
