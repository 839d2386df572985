//! Reads the lines of `restrain-position`, which tie atoms to points with flat-bottomed harmonic wells.

use super::geometry::MOST_ATOMS;
use super::record::LineValues;
use super::structure::Structure;
use crate::error::Result;
use crate::forcefield::amoeba::{AtomIndex, Restraint};

/// The force constant in kcal/mol per square angstrom, if a line gives none or 0.
const STIFFNESS: f64 = 100.0;
const MOST_PER_ATOM: usize = 8;
/// The word that replaces an empty field between two commas, which in Fortran leaves a value at its default.
const EMPTY: &str = "~";

/// Every rank gets all restraints, since each device needs their points for the atoms that may come to it.
pub fn assign(system: &Structure) -> Result<Vec<Restraint>> {
    // A coordinate is NaN until it is set to that of the atom.
    let (share, position, mut restraints) = (system.share(), [f64::NAN; 3], Vec::new());
    for record in system.keywords.all("restrain-position").iter().filter(|_| system.is_on("restrainterm")) {
        let fields = record.text.trim_start_matches([',', ' ', '\t']).split(',');
        let text = Vec::from_iter(fields.map(|field| if field.trim().is_empty() { EMPTY } else { field })).join(" ");
        let mut values = record.values_of(&text);
        if record.is_for_one_atom() {
            // -FIRST LAST [K [RADIUS]] ties atoms to their positions. As in Tinker, LAST may be past the last atom.
            let (first, last) = (values.atom(share.total)?, values.atom(MOST_ATOMS)?);
            if last < first {
                return Err(record.error(format!("has a range that runs back from {} to {}", first + 1, last + 1)));
            }
            let [stiffness, radius] = well(&mut values)?;
            for atom in first..=last.min(share.total as AtomIndex - 1) {
                restraints.push(Restraint { atom, position, axes: [true; 3], stiffness, radius });
            }
        } else {
            // ATOM [X Y Z [K [RADIUS]]], or ATOM AXIS [COORDINATE [K [RADIUS]]].
            let atom = values.atom(share.total)?;
            let letter = values.peek().unwrap_or_default();
            let mut axes = ["x", "y", "z"].map(|axis| axis.eq_ignore_ascii_case(letter));
            match axes.contains(&true) {
                true => _ = values.word("an axis")?,
                false => axes = [true; 3],
            }
            let mut position = position;
            for axis in (0..3).filter(|&axis| axes[axis]) {
                if has_number(&mut values) {
                    position[axis] = values.real("a coordinate")?;
                }
            }
            let [stiffness, radius] = well(&mut values)?;
            restraints.push(Restraint { atom, position, axes, stiffness, radius });
        }
        if restraints.len() > MOST_PER_ATOM * share.total {
            return Err(record.error(format_args!("makes more than {MOST_PER_ATOM} restraints for each atom")));
        }
    }
    let position_of = share.extended(&system.geometry.positions, Vec::from_iter(restraints.iter().map(|one| one.atom)));
    for Restraint { atom, position, .. } in &mut restraints {
        position.iter_mut().zip(position_of(*atom)).filter(|(x, _)| x.is_nan()).for_each(|(x, own)| *x = own);
    }
    Ok(restraints)
}

/// Whether a number comes next. An empty field is consumed, and is no number.
fn has_number(values: &mut LineValues) -> bool {
    let is_empty = values.peek() == Some(EMPTY) && values.word("").is_ok();
    !is_empty && values.has_number()
}

/// The force constant and the radius of the flat bottom.
fn well(values: &mut LineValues) -> Result<[f64; 2]> {
    let mut next = |what| if has_number(values) { values.not_negative(what) } else { Ok(0.0) };
    let (stiffness, radius) = (next("the force constant")?, next("the radius")?);
    Ok([if stiffness == 0.0 { STIFFNESS } else { stiffness }, radius])
}
