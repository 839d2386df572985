//! Reads and assigns `tortors` records: tables of the energy over two neighbouring dihedrals.

use super::record::LineValues;
use super::structure::{KeyedBy, Structure};
use super::table::{ParameterTable, reversed};
use super::valence::unit;
use crate::comm::Numbering;
use crate::error::Result;
use crate::forcefield::amoeba::{AtomIndex, TorsionSurface, TorsionTorsion, Valence};

const MOST_POINTS: usize = 361;
/// How far an angle may be from its grid point, in degrees. A table's angles have one decimal.
const ROUNDING: f64 = 0.051;
/// The largest difference between the energies at -180 and at 180 degrees, in kcal/mol.
const LARGEST_JUMP: f64 = 1e-4;

pub fn assign(system: &Structure, valence: &mut Valence) -> Result<()> {
    let Some(unit) = unit(system, "tortorterm", "tortorunit", 0)? else { return Ok(()) };
    let table = ParameterTable::new(system.usable("tortors", 5, KeyedBy::Class), reversed, surface)?;
    let around = |[b, c, d]: [AtomIndex; 3]| {
        system.others(b, [c, d]).flat_map(move |a| system.others(d, [a, b, c]).map(move |e| [a, b, c, d, e]))
    };
    let (chains, mut records) =
        (system.angles().take_while(|_| !table.is_empty()).flat_map(around), Numbering::default());
    valence.torsion_torsions = system.terms(chains, |atoms @ [_, b, c, d, _]| {
        let classes = system.classes(atoms);
        let Some(entry) = table.entries(classes).first() else { return Ok(None) };
        let surface = entry.value().map(|_| records.number(&entry.classes) as usize)?;
        let atoms = if entry.classes == classes { atoms } else { reversed(atoms) };
        Ok(Some(TorsionTorsion { atoms, chiral: chiral(system, [b, c, d]), surface }))
    })?;
    let (used, agreed) = records.agreed(&system.share().comm);
    valence.torsion_torsions.iter_mut().for_each(|term| term.surface = agreed[term.surface] as usize);
    for classes in used {
        let given = table.first(classes)?.expect("some rank has found the record");
        let energies = given.energies.iter().map(|energy| unit * energy).collect();
        valence.surfaces.push(TorsionSurface { energies, ..*given });
    }
    Ok(())
}

/// The atom that marks the chirality of the middle atom: of its two further neighbours, the one with the higher
/// atomic number, or else the higher type.
fn chiral(system: &Structure, middle: [AtomIndex; 3]) -> Option<AtomIndex> {
    let [b, c, d] = middle;
    let [first, second] = system.others(c, [b, d]).collect::<Vec<_>>().try_into().ok()?;
    let rank = |atom: AtomIndex| (system.atomic_number(atom), system.atom_type(atom));
    (rank(first) != rank(second)).then(|| if rank(first) > rank(second) { first } else { second })
}

fn surface(values: &mut LineValues) -> Result<TorsionSurface> {
    let record = values.record;
    let points @ [nx, ny] = values.array(|values| values.whole("a number of points", 3..=MOST_POINTS))?;
    let mut triples = Vec::new();
    for row in &record.rows {
        let mut values = row.values();
        while triples.len() < nx * ny && values.has_number() {
            triples.push(values.reals::<3>("two angles and an energy")?);
        }
    }
    if triples.len() < nx * ny {
        return Err(record.error(format_args!("has only {} of its {nx} by {ny} points", triples.len())));
    }
    let reaches = [0, 1].map(|axis| triples.iter().map(|triple| triple[axis].abs()).fold(0.0, f64::max).min(180.0));
    let index = |angle: f64, axis: usize| {
        let (reach, step) = (reaches[axis], 2.0 * reaches[axis] / (points[axis] - 1) as f64);
        let index = ((angle + reach) / step).round();
        (angle.abs() <= reach && (index * step - reach - angle).abs() < ROUNDING).then_some(index as usize)
    };
    let mut energies = vec![None; nx * ny];
    for &[phi, psi, energy] in &triples {
        if let (Some(x), Some(y)) = (index(phi, 0), index(psi, 1)) {
            energies[x + nx * y] = Some(energy);
        }
    }
    let Some(energies) = energies.into_iter().collect::<Option<Vec<_>>>() else {
        let rule = "is supported only with angles that go evenly from minus to plus at most 180 degrees";
        return Err(record.unsupported(rule));
    };
    let mut opposite_edges = (0..nx).map(|x| (x, x + nx * (ny - 1))).chain((0..ny).map(|y| (nx * y, nx * y + nx - 1)));
    let jumps = |(low, high): (usize, usize)| (energies[low] - energies[high]).abs() > LARGEST_JUMP;
    if reaches == [180.0; 2] && opposite_edges.any(jumps) {
        return Err(record.error("must have the same energies at -180 and at 180 degrees"));
    }
    Ok(TorsionSurface { points, reaches, energies })
}
