//! Assigns parameters to bonds, angles, stretch-bends, Urey-Bradley terms and out-of-plane bends.

use super::record::LineValues;
use super::structure::Structure;
use super::table::{ParameterTable, RingTables};
use super::{torsion_torsions, torsions};
use crate::error::Result;
use crate::forcefield::amoeba::{AtomIndex, Bend, BondStretch, OutOfPlane, StretchBend, Valence};
use std::collections::HashSet;

pub fn assign(system: &Structure) -> Result<Valence> {
    let (keywords, tables) = (system.keywords, BondAngleTables::read(system)?);
    let mut valence = Valence {
        bond_series: series(system, "bond")?,
        angle_series: series(system, "angle")?,
        urey_bradley_series: series(system, "urey")?,
        out_of_plane_series: series(system, "opbend")?,
        is_allinger: keywords.choice("opbendtype", &["w-d-c", "allinger"])? == "allinger",
        ..Valence::default()
    };
    if let Some(unit) = unit(system, "bondterm", "bondunit", 0)? {
        keywords.choice("bondtype", &["harmonic"])?;
        let scaled = |bond: BondStretch| BondStretch { stiffness: unit * bond.stiffness, ..bond };
        valence.bonds = system.terms(system.geometry.bonds(), |atoms| tables.bond(atoms).map(scaled).map(Some))?;
    }
    if let Some(unit) = unit(system, "angleterm", "angleunit", 2)? {
        let scaled = |angle: Bend| Bend { stiffness: unit * angle.stiffness, ..angle };
        valence.angles = system.terms(system.angles(), |atoms| tables.angle(atoms).map(scaled).map(Some))?;
    }
    if let Some(unit) = unit(system, "strbndterm", "strbndunit", 1)? {
        let table = ParameterTable::read(keywords, "strbnd", |values| values.reals::<2>("a force constant"))?;
        valence.stretch_bends = system.terms(system.angles(), |atoms @ [a, b, c]| {
            let Some(entry) = table.entries(system.classes(atoms)).first() else { return Ok(None) };
            let [first, last] = entry.value()?.map(|coupling| unit * coupling);
            let couplings = if entry.classes == system.classes(atoms) { [first, last] } else { [last, first] };
            let lengths = [tables.bond([a, b])?.rest, tables.bond([b, c])?.rest];
            Ok(Some(StretchBend { atoms, couplings, lengths, angle: tables.angle(atoms)?.rest }))
        })?;
    }
    if let Some(unit) = unit(system, "ureybradterm", "ureyunit", 0)? {
        let table = ParameterTable::read(keywords, "ureybrad", spring)?;
        valence.urey_bradleys = system.terms(system.angles(), |atoms @ [a, _, c]| {
            let found = table.first(system.classes(atoms))?;
            Ok(found.map(|&[stiffness, rest]| BondStretch { atoms: [a, c], stiffness: unit * stiffness, rest }))
        })?;
    }
    valence.out_of_plane = out_of_plane(system)?;
    torsions::assign(system, &tables, &mut valence)?;
    torsion_torsions::assign(system, &mut valence)?;
    Ok(valence)
}

/// The factor that converts a term's constants for angles in radians, or `None` if the term is switched off.
/// Tinker's own factor, the keyword `word`, is for an energy in this `power` of an angle in degrees.
pub fn unit(system: &Structure, term: &str, word: &str, power: i32) -> Result<Option<f64>> {
    let factor = system.keywords.real(word)?.map_or(1.0, |unit| unit * 1f64.to_degrees().powi(power));
    Ok(system.is_on(term).then_some(factor))
}

fn series<const N: usize>(system: &Structure, term: &str) -> Result<[f64; N]> {
    let mut series = [0.0; N];
    for (coefficient, power) in series.iter_mut().zip(["cubic", "quartic", "pentic", "sextic"]) {
        *coefficient = system.keywords.real(&format!("{term}-{power}"))?.unwrap_or(0.0);
    }
    Ok(series)
}

/// A force constant, and the angles at rest for 0, 1 and 2 further hydrogens on the apex.
type Angle = (f64, [f64; 3]);

/// The records of bonds and angles, whose values at rest the cross terms need too.
pub struct BondAngleTables<'a> {
    system: &'a Structure<'a>,
    bonds: RingTables<'a, 2, [f64; 2]>,
    angles: RingTables<'a, 3, Angle>,
    in_plane: ParameterTable<'a, 3, Angle>,
    fourier: ParameterTable<'a, 3, ()>,
}

impl<'a> BondAngleTables<'a> {
    fn read(system: &'a Structure) -> Result<Self> {
        let angle = |values: &mut LineValues| {
            let (stiffness, first) = (values.real("the force constant")?, values.real("the angle")?);
            let others = values.array(|values| Ok(values.optional("an angle")?.unwrap_or(0.0)))?;
            Ok((stiffness, if others == [0.0; 2] { [first; 3] } else { [first, others[0], others[1]] }))
        };
        Ok(Self {
            system,
            bonds: RingTables::read(system, "bond", spring)?,
            angles: RingTables::read(system, "angle", angle)?,
            in_plane: ParameterTable::read(system.keywords, "anglep", angle)?,
            fourier: ParameterTable::read(system.keywords, "anglef", |_| Ok(()))?,
        })
    }

    pub fn bond(&self, atoms: [AtomIndex; 2]) -> Result<BondStretch> {
        let found = self.bonds.find(atoms, |table| Ok(table.first(self.system.classes(atoms))?.copied()))?;
        found.map(|[stiffness, rest]| BondStretch { atoms, stiffness, rest }).ok_or_else(|| self.bonds.missing(atoms))
    }

    pub fn angle(&self, atoms: [AtomIndex; 3]) -> Result<Bend> {
        let ([a, b, c], system, classes) = (atoms, self.system, self.system.classes(atoms));
        let others = system.others(b, [a, c]);
        let hydrogens = others.clone().filter(|&other| system.atomic_number(other) == 1).count();
        let search = |table: &ParameterTable<3, Angle>| {
            for entry in table.entries(classes) {
                let &(stiffness, rests) = entry.value()?;
                let rest = rests[hydrogens.min(2)];
                if rest != 0.0 {
                    return Ok(Some(Bend { atoms, plane: None, stiffness, rest }));
                }
            }
            Ok(None)
        };
        if let Some(angle) = self.angles.find(atoms, search)? {
            return Ok(angle);
        }
        if system.neighbors(b).len() == 3
            && let Some(angle) = search(&self.in_plane)?
        {
            return Ok(Bend { plane: others.last(), ..angle });
        }
        let fourier = self.fourier.entries(classes).first().ok_or_else(|| self.angles.missing(atoms))?;
        let atoms = system.describe(&atoms);
        Err(fourier.record.unsupported(format_args!("asks for a Fourier angle on {atoms}, which is not supported")))
    }
}

fn spring(values: &mut LineValues) -> Result<[f64; 2]> {
    Ok([values.real("the force constant")?, values.not_negative("the length")?])
}

fn out_of_plane(system: &Structure) -> Result<Vec<OutOfPlane>> {
    let Some(unit) = unit(system, "opbendterm", "opbendunit", 2)? else { return Ok(Vec::new()) };
    let mirror = |[e, b, a, c]: [u32; 4]| [e, b, c, a];
    let table = ParameterTable::new(system.keywords.all("opbend"), mirror, |values| values.real("the force constant"))?;
    let centers: HashSet<_> = table.classes().map(|classes| classes[1]).collect();
    let is_center = |&b: &AtomIndex| system.neighbors(b).len() == 3 && centers.contains(&system.classes([b])[0]);
    let around = |b| system.neighbors(b).iter().filter_map(move |&e| system.other_two(b, e).map(|[a, c]| [e, b, a, c]));
    system.terms(system.atoms().filter(is_center).flat_map(around), |atoms| {
        let exact @ [end, center, ..] = system.classes(atoms);
        let patterns = [exact, [end, center, 0, 0], [0, center, 0, 0]];
        let entry = patterns.iter().find_map(|&key| table.entries(key).first());
        let stiffness = unit * entry.ok_or_else(|| system.missing("opbend", &atoms))?.value()?;
        Ok(Some(OutOfPlane { atoms, stiffness }))
    })
}
