//! `create_box` and `create_atoms`.

use super::data_files::type_keywords;
use super::sites::{self, FilledSpace, NewSite, RandomSites};
use crate::error::{Error, Result, require};
use crate::input::atom_files::AtomStyle;
use crate::input::vectors::{cross, direction, dot};
use crate::lammps::language::words::{Words, by_name, refuse_if};
use crate::lammps::molecule::Molecule;
use crate::lammps::random::Marsaglia;
use crate::lammps::{Atoms, System};
use crate::particles::{Atom, BondedKind, Group, HostAtoms, MOST_BONDED_TYPES, MOST_TYPES, TypeFamily};
use std::f64::consts::TAU;

pub fn create_box(system: &mut System, words: &mut Words) -> Result<()> {
    system.atoms.check_no_box()?;
    let types = words.integer("the number of types", 1..=MOST_TYPES as i64)? as usize;
    let mut host = HostAtoms::new(system.setup.read_region(words)?.cell(system.setup.periodic)?, types);
    let keywords = type_keywords("");
    let keywords = Vec::from_iter(keywords.iter().map(|(name, kind)| (name.as_str(), *kind)));
    while let Some(keyword) = words.peek().map(str::to_owned) {
        let kind = words.choice("the keyword", &keywords)?;
        let count = words.integer(&keyword, 0..=MOST_BONDED_TYPES as i64)? as usize;
        match kind.filter(|_| count > 0) {
            Some(kind) if system.setup.atom_style.allows(kind) => host.topology[kind].types = count,
            Some(kind @ (BondedKind::Bond | BondedKind::Angle)) => system.setup.check_carried(kind.plural())?,
            // Types of dihedrals and impropers are ignored under an atom style that has none.
            _ => {}
        }
    }
    system.atoms.set_box(host);
    Ok(())
}

pub fn create_atoms(system: &mut System, words: &mut Words) -> Result<()> {
    let (setup, lattice) = (&system.setup, &system.setup.lattice);
    // Types count from 1 here. With `mol`, the type is an offset that is added to the molecule's types.
    let kind = if words.take("0") { 0 } else { system.read_type(TypeFamily::Atom, words)? as u32 + 1 };
    let style = words.one_of("the style", &["box", "region", "single", "random"])?;
    let point = (style == "single").then(|| words.vector("the position")).transpose()?;
    let mut random = (style == "random").then(|| RandomSites::read(words)).transpose()?;
    let has_region = style == "region" || (style == "random" && !words.take("NULL"));
    let region = has_region.then(|| setup.read_region(words)).transpose()?;
    let (mut basis_types, mut units) = (vec![kind; lattice.basis.len().max(1)], lattice.spacings);
    let (mut template, mut rotation, mut remaps) = (None, None, false);
    while let Some(keyword) = words.keyword(&["mol", "basis", "units", "remap", "rotate", "overlap", "maxtry"])? {
        match (keyword, &mut random) {
            ("mol", _) => {
                let molecule = by_name("molecule", &words.word("the molecule")?, &setup.molecules)?;
                template = Some((molecule, Marsaglia::new(words.seed()?)?));
            }
            ("basis", _) => {
                let index = |word: &str| word.parse().ok().filter(|site| (1..=basis_types.len()).contains(site));
                let site: usize = words.defined("the site", &format!("from 1 to {}", basis_types.len()), index)?;
                basis_types[site - 1] = system.read_type(TypeFamily::Atom, words)? as u32 + 1;
            }
            ("units", _) => units = lattice.units(words)?,
            ("remap", _) => remaps = words.yes_or_no(keyword)?,
            ("rotate", _) => {
                let (angle, axis) = (words.number("the angle")?.to_radians(), direction(words.vector("the axis")?));
                rotation = Some((axis.ok_or_else(|| Error::input("the axis must not be 0 0 0"))?, angle));
            }
            ("overlap", Some(random)) => random.clearance = Some(words.positive("the distance")?),
            (_, Some(random)) => random.tries = words.integer("the number of tries", 1..=10_000_000)? as u64,
            (_, None) => return Err(Error::input(format!("`{keyword}` goes with the style `random` alone"))),
        }
    }
    let (comm, atoms) = (&system.comm, &mut system.atoms);
    if let Some((molecule, _)) = template {
        refuse_if(random.as_ref().is_some_and(|random| random.clearance.is_some()), "`overlap` with `mol`")?;
        molecule.charges.first().map_or(Ok(()), |_| setup.check_carried("charge"))?;
        molecule.check(atoms.host()?, kind)?;
    } else {
        require(!basis_types.contains(&0), "the type 0 is an offset for those of a molecule, and needs `mol`")?;
    }

    let space = FilledSpace { cell: atoms.cell()?, region: region.as_deref() };
    let mut point = point.map(|point| [0, 1, 2].map(|axis| point[axis] * units[axis]));
    point.iter_mut().filter(|_| remaps).for_each(|point| space.cell.wrap(point, &mut [0; 3]));
    random.iter_mut().flat_map(|random| &mut random.clearance).for_each(|clearance| *clearance *= units[0]);
    let expected_sites = match (&random, point) {
        (Some(random), _) => random.count as f64,
        (_, Some(_)) => 1.0,
        _ if lattice.basis.is_empty() => return Err(Error::input("a lattice must come first")),
        _ => space.volume() / lattice.volume_per_site(),
    };
    let per_site = template.as_ref().map_or(1, |(molecule, _)| molecule.positions.len());
    atoms.expect_total(atoms.expected_count + expected_sites * per_site as f64)?;
    let last_id = atoms.host()?.last_id(comm);
    let home_of_next = atoms.host()?.home_rank(last_id + 1);
    let sites = atoms.generate(|| match (&random, point) {
        (Some(random), _) => random.draw(comm, atoms.host()?, &space),
        (_, Some(point)) => {
            let is_inside = (0..3).all(|axis| (remaps && space.cell.periodic[axis]) || space.cell.spans(point, axis));
            Ok(Vec::from_iter((comm.rank() == home_of_next && is_inside).then_some((point, 0))))
        }
        _ => sites::on_lattice(comm, lattice, &space),
    })?;

    let [sites_before, all_sites] = atoms.offset_and_total(sites.len());
    let ids = (last_id + sites_before * per_site as u64 + 1..).step_by(per_site);
    let last_molecule = if template.is_some() { atoms.largest_molecule()? } else { 0 };
    let (has_molecules, old_count, host) = (setup.atom_style.has_bonds(), atoms.host()?.atoms.len(), atoms.host_mut()?);
    // An exact reservation for each of many single atoms would copy all atoms each time.
    if sites.len() * per_site > old_count {
        host.atoms.reserve_exact(sites.len() * per_site);
    }
    if let Some((molecule, mut generator)) = template {
        let rotations = std::iter::repeat_with(|| rotation.unwrap_or_else(|| random_rotation(&mut generator)));
        let old_tuples = host.topology.groups.each_ref().map(|group| group.tuples.len());
        let copies = sites.iter().zip(ids).zip(rotations.skip(sites_before as usize));
        for ((((site, _), first_id), (axis, angle)), number) in copies.zip(last_molecule + sites_before as i64 + 1..) {
            let id = if has_molecules { number } else { 0 };
            molecule.add_copy(host, molecule.placed(*site, axis, angle), first_id, id, kind);
        }
        host.topology.groups.iter_mut().zip(old_tuples).for_each(|(group, old)| group.tuples[old..].sort_unstable());
        atoms.counts.largest_molecule = Some(last_molecule + if has_molecules { all_sites as i64 } else { 0 });
    } else {
        let new = sites.into_iter().zip(ids);
        host.atoms.extend(new.map(|((position, basis), id)| Atom::new(id, basis_types[basis] - 1, position)));
    }
    for atom in atoms.host_mut()?.atoms[old_count..].iter_mut().filter(|_| setup.atom_style == AtomStyle::Sphere) {
        (atom.diameter, atom.mass) = (1.0, AtomStyle::sphere_volume(1.0));
    }
    // A single atom or molecule is on its rank already. The ranks' shares are evened out only as the ids double.
    let new_last_id = last_id + all_sites * per_site as u64;
    let have_doubled = new_last_id.checked_ilog2() != last_id.checked_ilog2();
    if point.is_none() || have_doubled || atoms.host()?.home_rank(new_last_id) != home_of_next {
        atoms.redistribute()?;
    }
    atoms.invalidate_forces();
    atoms.counts.group_sizes.remove(&Group::ALL);
    system.print_line(format_args!("Created {} atoms", new_last_id - last_id));
    Ok(())
}

/// An axis and an angle, drawn as LAMMPS draws them.
fn random_rotation(generator: &mut Marsaglia) -> ([f64; 3], f64) {
    (direction([(); 3].map(|()| generator.uniform() - 0.5)).unwrap_or([1.0, 0.0, 0.0]), TAU * generator.uniform())
}

impl Molecule {
    /// The positions of a copy that is centred on `site` and rotated by `angle` about `axis`, by Rodrigues's formula.
    fn placed(&self, site: [f64; 3], axis: [f64; 3], angle: f64) -> impl Iterator<Item = [f64; 3]> {
        let (count, (sine, cosine)) = (self.positions.len() as f64, angle.sin_cos());
        let center = [0, 1, 2].map(|a| self.positions.iter().map(|position| position[a]).sum::<f64>() / count);
        self.positions.iter().map(move |given| {
            let arm = [0, 1, 2].map(|a| given[a] - center[a]);
            let (across, along) = (cross(axis, arm), dot(axis, arm) * (1.0 - cosine));
            [0, 1, 2].map(|a| site[a] + arm[a] * cosine + across[a] * sine + axis[a] * along)
        })
    }

    /// Adds a copy with this molecule `id`. Its atoms' ids count from `first`, and their types are raised by `offset`.
    fn add_copy(&self, host: &mut HostAtoms, at: impl Iterator<Item = [f64; 3]>, first: u64, id: i64, offset: u32) {
        for (index, position) in at.enumerate() {
            let mut atom = Atom::new(first + index as u64, self.types.get(index).unwrap_or(&1) + offset - 1, position);
            (atom.molecule, atom.charge) = (id, *self.charges.get(index).unwrap_or(&0.0));
            host.cell.wrap(&mut atom.position, &mut atom.image);
            host.atoms.push(atom);
        }
        for group in &mut host.topology.groups {
            let originals = self.topology[group.kind].tuples.iter();
            group.tuples.extend(originals.map(|tuple| tuple.renumbered(|number| first + number - 1)));
        }
    }
}

impl Atoms {
    /// Notes that there will be about `total` atoms, and refuses more than the hosts have room for.
    pub(super) fn expect_total(&mut self, total: f64) -> Result<()> {
        // The list of sites, which may have grown to twice its length, is held beside the atoms.
        const BYTES: usize = size_of::<Atom>() + 2 * size_of::<NewSite>();
        let needed = (total - std::mem::replace(&mut self.expected_count, total)) * BYTES as f64;
        let checked = self.generate(|| self.check_memory(format_args!("{total:.3e} atoms"), needed));
        checked.map_err(|error| error.followed_by("; use more nodes"))
    }
}
