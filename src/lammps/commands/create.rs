//! `create_box` and `create_atoms`.

use super::read_data::type_keywords;
use super::sites::{self, Scatter, Site, Space};
use crate::error::{Error, Result};
use crate::input::atom_files::AtomStyle;
use crate::input::vectors::{cross, direction, dot};
use crate::lammps::System;
use crate::lammps::language::words::{Words, by_name, unsupported};
use crate::lammps::molecule::Molecule;
use crate::lammps::random::Marsaglia;
use crate::particles::{Atom, Group, MOST_TERM_TYPES, MOST_TYPES, Roll, TypeFamily};
use std::f64::consts::TAU;

pub fn create_box(system: &mut System, words: &mut Words) -> Result<()> {
    system.atoms.check_no_box()?;
    let types = words.integer("the number of types", 1..=MOST_TYPES as i64)? as usize;
    let mut roll = Roll::new(system.setup.region(&words.word("the region")?)?.cell(system.setup.periodic)?, types);
    let keywords = type_keywords("");
    let keywords = Vec::from_iter(keywords.iter().map(|(name, kind)| (name.as_str(), *kind)));
    while let Some(keyword) = words.peek().map(str::to_owned) {
        let kind = words.choice("the keyword", &keywords)?;
        let count = words.integer(&keyword, 0..=MOST_TERM_TYPES as i64)? as usize;
        if let Some(kind) = kind.filter(|_| count > 0) {
            system.setup.check_carried(kind.plural())?;
            roll.topology[kind].types = count;
        }
    }
    system.atoms.set_box(roll);
    Ok(())
}

/// How the copies of a molecule are turned.
enum Turns {
    Random(Marsaglia),
    /// An axis and an angle.
    Fixed([f64; 3], f64),
}

pub fn create_atoms(system: &mut System, words: &mut Words) -> Result<()> {
    let kind = if words.take("0") { 0 } else { system.kind(TypeFamily::Atom, words)? as u32 + 1 };
    let style = words.one_of("the style", &["box", "region", "single", "random"])?;
    let mut point = (style == "single").then(|| words.vector("the position")).transpose()?;
    let mut scatter = match style {
        "random" => {
            Some(Scatter { count: words.whole("the count", 0)?, seed: words.seed()?, clearance: None, tries: 1000 })
        }
        _ => None,
    };
    let has_region = style == "region" || (style == "random" && !words.take("NULL"));
    let region = has_region.then(|| system.setup.region(&words.word("the region")?)).transpose()?;
    let (mut kinds, mut units) = (vec![kind; system.setup.lattice.basis.len().max(1)], system.setup.lattice.spacings);
    let (mut template, mut rotation, mut remaps) = (None, None, false);
    while let Some(keyword) = words.keyword(&["mol", "basis", "units", "remap", "rotate", "overlap", "maxtry"])? {
        match (keyword, &mut scatter) {
            ("mol", _) => {
                let molecule = by_name("molecule", &words.word("the molecule")?, &system.setup.molecules)?;
                template = Some((molecule.clone(), Marsaglia::new(words.seed()?)?));
            }
            ("basis", _) => {
                let site = words.integer("the site", 1..=kinds.len() as i64)? as usize - 1;
                kinds[site] = system.kind(TypeFamily::Atom, words)? as u32 + 1;
            }
            ("units", _) => units = system.setup.lattice.units(words)?,
            ("remap", _) => remaps = words.yes(keyword)?,
            ("rotate", _) => {
                let (angle, axis) = (words.number("the angle")?.to_radians(), direction(words.vector("the axis")?));
                rotation = Some(Turns::Fixed(axis.ok_or_else(|| Error::input("the axis must not be 0 0 0"))?, angle));
            }
            ("overlap", Some(scatter)) => scatter.clearance = Some(words.positive("the distance")?),
            (_, Some(scatter)) => scatter.tries = words.integer("the number of tries", 1..=10_000_000)? as u64,
            (_, None) => return Err(Error::input(format!("`{keyword}` goes with the style `random` alone"))),
        }
    }
    match &template {
        Some(_) if scatter.as_ref().is_some_and(|own| own.clearance.is_some()) => {
            Err(unsupported("`overlap` with `mol`"))
        }
        Some((molecule, _)) if !molecule.charges.is_empty() && !system.setup.atom_style.has_charges() => {
            system.setup.check_carried("charge")
        }
        Some((molecule, _)) => molecule.check(system.atoms.host()?, kind),
        None if kinds.contains(&0) => {
            Err(Error::input("the type 0 is an offset for those of a molecule, and needs `mol`"))
        }
        None => Ok(()),
    }?;

    let space = Space { cell: system.atoms.cell()?, region: region.as_deref() };
    point = point.map(|own| [0, 1, 2].map(|axis| own[axis] * units[axis]));
    scatter.iter_mut().flat_map(|own| &mut own.clearance).for_each(|clearance| *clearance *= units[0]);
    point.iter_mut().filter(|_| remaps).for_each(|own| space.cell.wrap(own, &mut [0; 3]));
    let expected = match (&scatter, point) {
        (Some(scatter), _) => scatter.count as f64,
        (_, Some(_)) => 1.0,
        _ if system.setup.lattice.basis.is_empty() => return Err(Error::input("a lattice must come first")),
        _ => space.volume() / system.setup.lattice.volume_per_site(),
    };
    let per_site = template.as_ref().map_or(1, |(molecule, _)| molecule.positions.len());
    system.expect(system.atoms.expected + expected * per_site as f64)?;
    let last_id = system.atoms.host()?.last_id(&system.comm);
    let home_of_next = system.atoms.host()?.home(last_id + 1);
    let sites = system.atoms.generate(|| match (&scatter, point) {
        (Some(scatter), _) => sites::at_random(system, &space, scatter),
        (_, Some(point)) => {
            let is_inside = (0..3).all(|axis| (remaps && space.cell.periodic[axis]) || space.cell.spans(point, axis));
            Ok(Vec::from_iter((system.comm.rank() == home_of_next && is_inside).then_some((point, 0))))
        }
        _ => sites::on_lattice(system, &space),
    })?;

    let [before, all] = system.atoms.offset_and_total(sites.len());
    let first_id = last_id + before * per_site as u64 + 1;
    let (old, is_sphere) = (system.atoms.host()?.atoms.len(), system.setup.atom_style == AtomStyle::Sphere);
    // One atom at a time must not cost a copy of all each time.
    if sites.len() * per_site > old {
        system.atoms.host_mut()?.atoms.reserve_exact(sites.len() * per_site);
    }
    match template {
        Some((molecule, stream)) => {
            copy(system, &molecule, kind, rotation.unwrap_or(Turns::Random(stream)), &sites, [before, first_id])?;
            let molecules = if system.setup.atom_style.has_bonds() { all as i64 } else { 0 };
            system.atoms.counts.largest_molecule = Some(system.atoms.largest_molecule()? + molecules);
        }
        None => {
            let atom = |((position, site), id): (Site, u64)| Atom::new(id, kinds[site] - 1, position);
            system.atoms.host_mut()?.atoms.extend(sites.into_iter().zip(first_id..).map(atom));
        }
    }
    for atom in system.atoms.host_mut()?.atoms[old..].iter_mut().filter(|_| is_sphere) {
        (atom.diameter, atom.mass) = (1.0, AtomStyle::sphere_volume(1.0));
    }
    system.say(format_args!("Created {} atoms", all * per_site as u64));
    // A single atom or molecule has been made at its home. The ranks' shares are evened out as the ids double.
    let new_last_id = last_id + all * per_site as u64;
    let have_doubled = new_last_id.checked_ilog2() != last_id.checked_ilog2();
    if point.is_none() || have_doubled || system.atoms.host()?.home(new_last_id) != home_of_next {
        return system.atoms.redistribute();
    }
    system.atoms.invalidate_forces();
    system.atoms.counts.group_sizes.remove(&Group::ALL);
    Ok(())
}

/// Centres a molecule on each site. Other ranks have so many sites `before` these.
fn copy(
    system: &mut System,
    molecule: &Molecule,
    offset: u32,
    mut turns: Turns,
    sites: &[Site],
    [before, mut id]: [u64; 2],
) -> Result<()> {
    let mut turn = || match &mut turns {
        Turns::Fixed(axis, angle) => (*axis, *angle),
        Turns::Random(own) => {
            (direction([(); 3].map(|()| own.uniform() - 0.5)).unwrap_or([1.0, 0.0, 0.0]), TAU * own.uniform())
        }
    };
    (0..before).for_each(|_| _ = turn());
    let count = molecule.positions.len();
    let center = [0, 1, 2].map(|axis| molecule.positions.iter().map(|own| own[axis]).sum::<f64>() / count as f64);
    let last = system.atoms.largest_molecule()?;
    let (has_ids, roll) = (system.setup.atom_style.has_bonds(), system.atoms.host_mut()?);
    let old_counts = roll.topology.groups.each_ref().map(|group| group.tuples.len());
    for ((site, _), number) in sites.iter().zip(last + before as i64 + 1..) {
        let (axis, angle) = turn();
        let (sine, cosine) = angle.sin_cos();
        for (place, given) in molecule.positions.iter().enumerate() {
            // Rodrigues's formula.
            let arm = [0, 1, 2].map(|a| given[a] - center[a]);
            let (across, along) = (cross(axis, arm), dot(axis, arm) * (1.0 - cosine));
            let position = [0, 1, 2].map(|a| site[a] + arm[a] * cosine + across[a] * sine + axis[a] * along);
            let mut atom = Atom::new(id + place as u64, molecule.types.get(place).unwrap_or(&1) + offset - 1, position);
            (atom.molecule, atom.charge) =
                (if has_ids { number } else { 0 }, *molecule.charges.get(place).unwrap_or(&0.0));
            roll.cell.wrap(&mut atom.position, &mut atom.image);
            roll.atoms.push(atom);
        }
        for group in &mut roll.topology.groups {
            let originals = molecule.topology[group.kind].tuples.iter();
            group.tuples.extend(originals.map(|tuple| tuple.renumbered(|place| id + place - 1)));
        }
        id += count as u64;
    }
    roll.topology.groups.iter_mut().zip(old_counts).for_each(|(group, old)| group.tuples[old..].sort_unstable());
    Ok(())
}

impl System {
    /// Refuses a number of `atoms` that the hosts have no room for. Every rank calls this.
    pub(super) fn expect(&mut self, atoms: f64) -> Result<()> {
        // The list of sites, which may have grown to twice its length, is held beside them.
        const BYTES: usize = size_of::<Atom>() + 2 * size_of::<Site>();
        let needed = (atoms - std::mem::replace(&mut self.atoms.expected, atoms)) * BYTES as f64;
        let checked = self.atoms.generate(|| self.atoms.check_memory(format_args!("{atoms:.3e} atoms"), needed));
        checked.map_err(|error| error.followed_by("; use more nodes"))
    }
}
