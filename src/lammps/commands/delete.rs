//! `delete_atoms`.

use crate::error::{Error, Result};
use crate::lammps::System;
use crate::lammps::language::words::Words;
use crate::particles::{Atom, Group};
use std::collections::HashSet;

pub fn delete_atoms(system: &mut System, words: &mut Words) -> Result<()> {
    let (group, region) = match words.one_of("the style", &["group", "region"])? {
        "group" => (system.setup.group(&words.word("the group")?)?, None),
        _ => (Group::ALL, Some(system.setup.region(&words.word("the region")?)?)),
    };
    let (mut compresses, mut takes_terms, mut takes_molecules) = (true, false, false);
    while let Some(keyword) = words.keyword(&["compress", "bond", "mol"])? {
        *match keyword {
            "compress" => &mut compresses,
            "bond" => &mut takes_terms,
            _ => &mut takes_molecules,
        } = words.yes(keyword)?;
    }
    if compresses && !system.setup.atom_style.has_bonds() && !system.atoms.host()?.columns.is_empty() {
        return Err(Error::input("a compute msd knows atoms by their ids; add `compress no`"));
    }
    let is_chosen = |atom: &Atom| group.has(atom) && region.as_ref().is_none_or(|own| own.has(atom.position));
    let (comm, has_bonds, before) = (system.comm.clone(), system.setup.atom_style.has_bonds(), system.atoms.count()?);
    let roll = system.atoms.host_mut()?;
    let of_all_ranks = |own: HashSet<i64>| comm.all_gather(own).into_iter().flatten().collect::<HashSet<_>>();
    let chosen = roll.atoms.iter().filter(|atom| takes_molecules && atom.molecule != 0 && is_chosen(atom));
    let molecules = of_all_ranks(chosen.map(|atom| atom.molecule).collect());
    let goes = |atom: &Atom| is_chosen(atom) || molecules.contains(&atom.molecule);
    if has_bonds {
        let gone = of_all_ranks(roll.atoms.iter().filter(|atom| goes(atom)).map(|atom| atom.id as i64).collect());
        // A term that loses only some of its atoms is a mistake, unless `bond yes` says otherwise.
        let stays = |members: &[u64]| {
            let lost = members.iter().filter(|&&id| gone.contains(&(id as i64))).count();
            lost == 0 || (lost < members.len() && !takes_terms)
        };
        roll.topology.groups.iter_mut().for_each(|group| group.tuples.retain(|tuple| stays(tuple.members())));
    }
    if compresses && !has_bonds {
        compress(system, goes)?
    } else {
        roll.atoms.retain(|atom| !goes(atom))
    }
    system.atoms.redistribute()?;
    let left = system.atoms.count()?;
    system.say(format_args!("Deleted {} atoms, new total = {left}", before - left));
    Ok(())
}

/// Numbers the atoms that stay from 1. As in LAMMPS on one rank, the last of them fills the first gap, and so on.
fn compress(system: &mut System, goes: impl Fn(&Atom) -> bool) -> Result<()> {
    let old = std::mem::take(&mut system.atoms.host_mut()?.atoms);
    let ([first, _], [kept_before, kept]) = (
        system.atoms.offset_and_total(old.len()),
        system.atoms.offset_and_total(old.iter().filter(|own| !goes(own)).count()),
    );
    let (mut atoms, mut gaps, mut fillers, mut kept_so_far) = (Vec::new(), Vec::new(), Vec::new(), kept_before);
    for (atom, place) in old.into_iter().zip(first..) {
        // A gap and its filler share a number, which the filler carries as its id.
        match (goes(&atom), place < kept) {
            (true, true) => gaps.push([place - kept_so_far, place + 1]),
            (true, false) => {}
            (false, true) => atoms.push(Atom { id: place + 1, ..atom }),
            (false, false) => fillers.push(Atom { id: kept - 1 - kept_so_far, ..atom }),
        }
        kept_so_far += u64::from(!goes(&atom));
    }
    let (comm, size) = (&system.comm, system.comm.size() as u64);
    let (mut gaps, mut fillers) =
        (comm.deliver(gaps, |gap| (gap[0] % size) as usize), comm.deliver(fillers, |atom| (atom.id % size) as usize));
    gaps.sort_unstable();
    fillers.sort_unstable_by_key(|atom| atom.id);
    atoms.extend(fillers.into_iter().zip(gaps).map(|(atom, [_, id])| Atom { id, ..atom }));
    system.atoms.host_mut().map(|roll| roll.atoms = atoms)
}
