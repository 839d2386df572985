//! Assigns parameters to torsions, their couplings to bonds and angles, and pi-torsions.

use super::record::LineValues;
use super::structure::Structure;
use super::table::{ParameterTable, RingTables, TableEntry, reversed};
use super::valence::{BondAngleTables, unit};
use crate::error::Result;
use crate::forcefield::amoeba::{AngleTorsion, AtomIndex, PiTorsion, StretchTorsion, Torsion, Valence};

/// The amplitude and phase for each periodicity.
type TorsionSeries = [[f64; 2]; 6];

pub fn assign(system: &Structure, tables: &BondAngleTables, valence: &mut Valence) -> Result<()> {
    let table = RingTables::read(system, "torsion", series)?;
    let series =
        |atoms| table.find(atoms, |table| search(table, system.classes(atoms)))?.ok_or_else(|| table.missing(atoms));
    let phases = |atoms| series(atoms).map(|series: TorsionSeries| [0, 1, 2].map(|n| series[n][1]));
    if let Some(unit) = unit(system, "torsionterm", "torsionunit", 0)? {
        valence.torsions = system.terms(chains(system), |atoms| {
            Ok(Some(Torsion { atoms, series: series(atoms)?.map(|[v, phase]| [unit * v, phase]) }))
        })?;
    }
    if let Some(unit) = unit(system, "strtorterm", "strtorunit", 0)? {
        let coupled = coupled(system, "strtors", unit)?.into_iter();
        valence.stretch_torsions = system.terms(coupled, |(atoms @ [a, b, c, d], couplings)| {
            let lengths = [tables.bond([a, b])?.rest, tables.bond([b, c])?.rest, tables.bond([c, d])?.rest];
            Ok(Some(StretchTorsion { atoms, couplings, lengths, phases: phases(atoms)? }))
        })?;
    }
    if let Some(unit) = unit(system, "angtorterm", "angtorunit", 1)? {
        let coupled = coupled(system, "angtors", unit)?.into_iter();
        valence.angle_torsions = system.terms(coupled, |(atoms @ [a, b, c, d], couplings)| {
            let angles = [tables.angle([a, b, c])?.rest, tables.angle([b, c, d])?.rest];
            Ok(Some(AngleTorsion { atoms, couplings, angles, phases: phases(atoms)? }))
        })?;
    }
    if let Some(unit) = unit(system, "pitorsterm", "pitorsunit", 0)? {
        let table = ParameterTable::read(system.keywords, "pitors", |values| values.real("the force constant"))?;
        valence.pi_torsions = system.terms(system.geometry.bonds(), |[a, b]| {
            let Some(([p, q], [r, s])) = system.other_two(a, b).zip(system.other_two(b, a)) else { return Ok(None) };
            let found = table.first(system.classes([a, b]))?;
            Ok(found.map(|stiffness| PiTorsion { atoms: [p, q, a, b, r, s], stiffness: unit * stiffness }))
        })?;
    }
    Ok(())
}

/// The chains of four different atoms around this rank's bonds, each in one of its two directions.
fn chains(system: &Structure) -> impl Iterator<Item = [AtomIndex; 4]> {
    system.geometry.bonds().flat_map(move |[b, c]| {
        system.others(b, [c]).flat_map(move |a| system.others(c, [a, b]).map(move |d| [a, b, c, d]))
    })
}

fn series(values: &mut LineValues) -> Result<TorsionSeries> {
    let mut series = TorsionSeries::default();
    while values.has_number() {
        let term = [values.real("an amplitude")?, values.real("a phase")?];
        let least = usize::from(term[0] != 0.0);
        if let Some(index) = values.whole("a periodicity", least..=series.len())?.checked_sub(1) {
            series[index] = term;
        }
    }
    Ok(series)
}

/// The record for a chain of these classes: an exact match, or else the first with the wildcard 0 at one end, or else
/// one with wildcards at both.
fn search(table: &ParameterTable<4, TorsionSeries>, classes: [u32; 4]) -> Result<Option<TorsionSeries>> {
    let [a, b, c, d] = classes;
    let first = |classes| table.entries(classes).first();
    let rank = |entry: &&TableEntry<4, _>| (std::cmp::Reverse(entry.record.layer), entry.record.order());
    let one_end = || [[0, b, c, d], [a, b, c, 0]].into_iter().filter_map(first).min_by_key(rank);
    let entry = first([a, b, c, d]).or_else(one_end).or_else(|| first([0, b, c, 0]));
    Ok(entry.map(TableEntry::value).transpose()?.copied())
}

/// A chain in the direction of its record, and three constants for each of its `N` bonds or angles.
type Coupled<const N: usize> = ([AtomIndex; 4], [[f64; 3]; N]);

fn coupled<const N: usize>(system: &Structure, word: &str, unit: f64) -> Result<Vec<Coupled<N>>> {
    let constants = |values: &mut LineValues| values.array(|values| values.reals("a force constant"));
    let table: ParameterTable<4, [[f64; 3]; N]> = ParameterTable::read(system.keywords, word, constants)?;
    system.terms(chains(system).take_while(|_| !table.is_empty()), |atoms| {
        let classes = system.classes(atoms);
        let Some(entry) = table.entries(classes).first() else { return Ok(None) };
        let atoms = if entry.classes == classes { atoms } else { reversed(atoms) };
        Ok(Some((atoms, entry.value()?.map(|couplings| couplings.map(|coupling| unit * coupling)))))
    })
}
