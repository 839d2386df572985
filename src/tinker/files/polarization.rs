//! Polarizabilities, their damping and groups, and the settings of the solver.

use super::record::LineValues;
use super::structure::{KeyedBy, Structure};
use super::table::{ParameterTable, reversed};
use super::van_der_waals::MOST_CLASSES;
use crate::comm::Numbering;
use crate::error::Result;
use crate::forcefield::amoeba::graph::lowest_connected;
use crate::forcefield::amoeba::{AmoebaSite, AtomIndex};
use crate::forcefield::multipole::Polarization;
use std::collections::{HashMap, HashSet};

#[derive(Default)]
struct Definition {
    polarizability: f64,
    thole: f64,
    /// The types of the bonded neighbours that share the atom's polarization group.
    partners: Vec<u32>,
}

/// Gives the `sites` their polarizabilities and groups. The preconditioner reaches no further than the `cutoff`.
pub fn assign(system: &Structure, sites: &mut [AmoebaSite], cutoff: Option<f64>) -> Result<Option<Polarization>> {
    let keywords = system.keywords;
    if !system.is_on("polarizeterm") || !system.has_records("polarize") {
        return Ok(None);
    }
    let is_mutual = keywords.choice("polarization", &["mutual", "direct"])? == "mutual";
    let (atom_records, types) = system.atom_and_type_records("polarize");
    let table = ParameterTable::new(types, reversed, definition)?;
    let mut by_atom = HashMap::new();
    for record in atom_records {
        let mut values = record.values();
        by_atom.insert(values.atom(system.share().total)?, definition(&mut values)?);
    }
    let specials = ParameterTable::new(system.usable("polpair", 2, KeyedBy::Type), reversed, |values| {
        let thole = values.not_negative("Thole's constant")?;
        refuse_direct_damping(values).map(|()| thole)
    })?;
    let special_types: HashSet<_> = specials.classes().flatten().collect();

    // Atoms share a class if they are damped alike.
    let (mut classes, unpolarizable, mut unassigned) = (Numbering::default(), Definition::default(), Vec::new());
    system.agree(system.atoms().zip(sites.iter_mut()).try_for_each(|(atom, site)| {
        let kind = system.atom_type(atom);
        let given = by_atom.get(&atom).or(table.last([kind])?).unwrap_or_else(|| {
            unassigned.push(atom);
            &unpolarizable
        });
        let class = (given.polarizability > 0.0).then_some((given.thole.to_bits(), special_types.get(&kind).copied()));
        (site.polarizability, site.thole_class) = (given.polarizability, classes.number(&class));
        Ok(())
    }))?;
    let (classes, agreed) = classes.agreed(&system.share().comm);
    sites.iter_mut().for_each(|site| site.thole_class = agreed[site.thole_class as usize]);
    system.warn_of_unassigned("polarize", &unassigned);
    if classes.len() > MOST_CLASSES {
        return Err(system.error(format!("the atoms may have at most {MOST_CLASSES} different Thole constants")));
    }
    let mut damping = vec![0.0; classes.len().pow(2)];
    let class_pairs = classes.iter().flat_map(|&first| classes.iter().map(move |&second| first.zip(second)));
    for (constant, pair) in damping.iter_mut().zip(class_pairs) {
        if let Some(((first, a), (second, b))) = pair {
            let [first, second] = [first, second].map(f64::from_bits);
            let special = a.zip(b).map_or(Ok(None), |(a, b)| specials.last([a, b]))?.copied();
            *constant = special.unwrap_or(if first * second == 0.0 { first.max(second) } else { first.min(second) });
        }
    }
    group(system, &table, sites)?;
    let near_cutoff =
        if keywords.has("usolve-diagonal") { 0.0 } else { keywords.not_negative("usolve-cutoff")?.unwrap_or(4.5) };
    let polarization = Polarization {
        is_mutual,
        classes: classes.len(),
        damping,
        polar_scales: keywords.scales("polar", 12, "scale", [0.0, 0.0, 1.0, 1.0])?,
        intra_scales: keywords.scales("polar", 12, "intra", [0.0, 0.0, 0.5, 1.0])?,
        direct_scales: keywords.scales("direct", 11, "scale", [0.0, 1.0, 1.0, 1.0])?,
        mutual_scales: keywords.scales("mutual", 11, "scale", [1.0; 4])?,
        tolerance: keywords.positive("polar-eps")?.unwrap_or(1e-6),
        most_iterations: keywords.whole("polar-iter", 1..=1_000_000)?.unwrap_or(100),
        predicts: keywords.last("polar-predict").is_none_or(|record| record.option().as_deref() != Some("none")),
        near_cutoff: near_cutoff.min(cutoff.unwrap_or(f64::INFINITY)),
    };
    Ok(classes.iter().any(Option::is_some).then_some(polarization))
}

/// Reads what follows the type of a `polarize` record. A damping constant is told from a type by
/// not being a whole number above 0.
fn definition(values: &mut LineValues) -> Result<Definition> {
    let has_constant = |values: &mut LineValues| {
        values.has_number() && !values.peek().is_some_and(|word| word.parse().is_ok_and(|kind: u32| kind > 0))
    };
    let polarizability = values.not_negative("the polarizability")?;
    let thole = if has_constant(values) { values.not_negative("Thole's constant")? } else { 0.0 };
    if has_constant(values) {
        refuse_direct_damping(values)?;
    }
    let partners = std::iter::from_fn(|| values.has_number().then(|| values.class())).collect::<Result<_>>()?;
    Ok(Definition { polarizability, thole, partners })
}

fn refuse_direct_damping(values: &mut LineValues) -> Result<()> {
    let message = "asks for a damping of its own for the direct field (AMOEBA+), which is not supported";
    let constant = values.optional("a damping constant")?.unwrap_or(0.0);
    if constant == 0.0 { Ok(()) } else { Err(values.record.unsupported(message)) }
}

/// Finds the polarization groups, which are the connected components under the bonds between partners.
fn group(system: &Structure, table: &ParameterTable<1, Definition>, sites: &mut [AmoebaSite]) -> Result<()> {
    let lists = |atom: AtomIndex, other: AtomIndex| -> Result<bool> {
        Ok(table.last([system.atom_type(atom)])?.is_some_and(|own| own.partners.contains(&system.atom_type(other))))
    };
    let mut one_sided = None;
    let joining = system.terms(system.geometry.bonds(), |[a, b]| {
        let listed = [lists(a, b)?, lists(b, a)?];
        one_sided = one_sided.or((listed[0] != listed[1]).then_some([a, b]));
        Ok(listed.contains(&true).then_some([a, b]))
    })?;
    let one_sided = system.share().comm.all_gather(one_sided.map(|bond| system.describe(&bond)));
    if let Some(atoms) = one_sided.into_iter().flatten().next() {
        let cause = "though only one `polarize` record lists the other type";
        system.warn(format!("{atoms} share a polarization group, {cause}"));
    }
    sites.iter_mut().zip(lowest_connected(system.share(), joining)).for_each(|(site, lowest)| site.group = lowest);
    Ok(())
}
