//! `delete_atoms`.

use crate::comm::Communicator;
use crate::error::{Result, require};
use crate::lammps::language::words::Words;
use crate::lammps::{Atoms, System};
use crate::particles::{Atom, Group};
use std::collections::HashSet;

pub fn delete_atoms(system: &mut System, words: &mut Words) -> Result<()> {
    let System { comm, setup, atoms, .. } = system;
    let (group, region) = match words.one_of("the style", &["group", "region"])? {
        "group" => (setup.read_group(words)?, None),
        _ => (Group::ALL, Some(setup.read_region(words)?)),
    };
    let (mut compresses, mut takes_tuples, mut takes_molecules) = (true, false, false);
    while let Some(keyword) = words.keyword(&["compress", "bond", "mol"])? {
        match keyword {
            "compress" => compresses = words.yes_or_no(keyword)?,
            "bond" => takes_tuples = words.yes_or_no(keyword)?,
            _ => takes_molecules = words.yes_or_no(keyword)?,
        }
    }
    let (has_bonds, before, host) = (setup.atom_style.has_bonds(), atoms.count()?, atoms.host_mut()?);
    let renumbers = compresses && !has_bonds;
    require(!renumbers || host.columns.is_empty(), "a compute msd knows atoms by their ids; add `compress no`")?;
    let is_chosen = |atom: &Atom| group.has(atom) && region.iter().all(|region| region.has(atom.position));
    let of_all_ranks = |ids: HashSet<i64>| comm.all_gather(ids).into_iter().flatten().collect::<HashSet<_>>();
    let chosen = host.atoms.iter().filter(|atom| takes_molecules && atom.molecule != 0 && is_chosen(atom));
    let molecules = of_all_ranks(chosen.map(|atom| atom.molecule).collect());
    let is_deleted = |atom: &Atom| is_chosen(atom) || molecules.contains(&atom.molecule);
    if has_bonds {
        let gone = of_all_ranks(host.atoms.iter().filter(|atom| is_deleted(atom)).map(|atom| atom.id as i64).collect());
        // Without `bond yes`, a bond or angle that loses only some of its atoms stays, and is then refused.
        let stays = |members: &[u64]| {
            let lost = members.iter().filter(|&&id| gone.contains(&(id as i64))).count();
            lost == 0 || (lost < members.len() && !takes_tuples)
        };
        host.topology.groups.iter_mut().for_each(|group| group.tuples.retain(|tuple| stays(tuple.members())));
    }
    match renumbers {
        true => delete_and_renumber(comm, atoms, &is_deleted)?,
        false => host.atoms.retain(|atom| !is_deleted(atom)),
    }
    atoms.redistribute()?;
    let left = atoms.count()?;
    system.print_line(format_args!("Deleted {} atoms, new total = {left}", before - left));
    Ok(())
}

/// Numbers the atoms that stay from 1. As in LAMMPS on one rank, the last of them fills the first gap, and so on.
fn delete_and_renumber(comm: &Communicator, atoms: &mut Atoms, is_deleted: &dyn Fn(&Atom) -> bool) -> Result<()> {
    let old = std::mem::take(&mut atoms.host_mut()?.atoms);
    let [first, _] = atoms.offset_and_total(old.len());
    let [mut kept_so_far, kept] = atoms.offset_and_total(old.iter().filter(|atom| !is_deleted(atom)).count());
    let (mut new, mut gaps, mut fillers) = (Vec::new(), Vec::new(), Vec::new());
    for (atom, index) in old.into_iter().zip(first..) {
        // The n-th gap and the atom that fills it both go to rank n modulo the ranks. The atom carries n as its id.
        match (is_deleted(&atom), index < kept) {
            (true, true) => gaps.push([index - kept_so_far, index + 1]),
            (true, false) => {}
            (false, true) => new.push(Atom { id: index + 1, ..atom }),
            (false, false) => fillers.push(Atom { id: kept - 1 - kept_so_far, ..atom }),
        }
        kept_so_far += u64::from(!is_deleted(&atom));
    }
    let rank_of = |number: u64| (number % comm.size() as u64) as usize;
    (gaps, fillers) = (comm.deliver(gaps, |gap| rank_of(gap[0])), comm.deliver(fillers, |atom| rank_of(atom.id)));
    gaps.sort_unstable();
    fillers.sort_unstable_by_key(|atom| atom.id);
    new.extend(fillers.into_iter().zip(gaps).map(|(atom, [_, id])| Atom { id, ..atom }));
    atoms.host_mut().map(|host| host.atoms = new)
}
