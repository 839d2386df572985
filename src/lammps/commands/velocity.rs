//! `velocity`. Sums and products are taken in the order of LAMMPS's, so that a seed gives the same bits.

use crate::error::{Result, require};
use crate::input::vectors::{cross, dot};
use crate::lammps::language::words::Words;
use crate::lammps::random::ParkMiller;
use crate::lammps::styles::compute::Temperature;
use crate::lammps::{Atoms, System};
use crate::particles::{Atom, Group, HostAtoms, Units, angular_velocity};
use crate::simulation::dyad;

const KEYWORDS: [&str; 8] = ["dist", "sum", "mom", "rot", "temp", "loop", "units", "bias"];

pub fn velocity(system: &mut System, words: &mut Words) -> Result<()> {
    let group = system.setup.read_group(words)?;
    let style = words.one_of("the style", &["create", "set", "scale", "zero"])?;
    let values = &mut Words::new(words.until(&KEYWORDS));
    let (mut is_gaussian, mut adds, mut zeroes_momentum, mut zeroes_rotation) = (false, false, true, false);
    let (mut compute, mut order, mut lengths) = (Temperature { group }, "all", system.setup.lattice.spacings);
    while let Some(keyword) = words.keyword(&KEYWORDS)? {
        match keyword {
            "dist" => is_gaussian = words.one_of("the distribution", &["uniform", "gaussian"])? == "gaussian",
            "sum" => adds = words.yes_or_no(keyword)?,
            "mom" => zeroes_momentum = words.yes_or_no(keyword)?,
            "rot" => zeroes_rotation = words.yes_or_no(keyword)?,
            "temp" => compute = system.setup.temperature_compute(&words.word("the compute")?)?,
            "loop" => order = words.one_of("the loop", &["all", "local", "geom"])?,
            "units" => lengths = system.setup.lattice.units(words)?,
            _ => words.only(keyword, false)?,
        }
    }
    let System { comm, setup, atoms, .. } = system;
    setup.check_masses(atoms.host()?)?;
    match style {
        "create" => {
            let (temperature, seed, host) = (values.non_negative("the temperature")?, values.seed()?, atoms.host()?);
            let has_gaps = order == "all" && is_gaussian && host.largest_id(comm) / 1000 > host.atom_count(comm);
            require(!has_gaps, "the ids have wide gaps, which `loop all` would have to draw for; use `loop geom`")?;
            let kept = host.atoms.iter().take_while(|_| adds).filter(|atom| group.has(atom));
            let mut kept = Vec::from_iter(kept.map(|atom| atom.velocity)).into_iter();
            draw(atoms, group, seed, order, is_gaussian)?;
            if zeroes_momentum {
                zero_momentum(atoms, group)?;
            }
            if zeroes_rotation {
                zero_rotation(atoms, group)?;
            }
            scale(atoms, group, temperature, compute, &setup.units)?;
            let sum = |new: [f64; 3], old: [f64; 3]| [0, 1, 2].map(|axis| new[axis] + old[axis]);
            assign(atoms, group, |_, atom| kept.next().map_or(atom.velocity, |old| sum(atom.velocity, old)))?
        }
        "scale" => scale(atoms, group, values.non_negative("the temperature")?, compute, &setup.units)?,
        "zero" if values.one_of("the momentum", &["linear", "angular"])? == "linear" => zero_momentum(atoms, group)?,
        "zero" => zero_rotation(atoms, group)?,
        _ => {
            let given = lengths.map(|unit| values.or_null(|words| system.argument(words, "a component", unit)));
            for (axis, given) in given.into_iter().enumerate() {
                let Some(given) = given? else { continue };
                let all = system.atoms.host_mut()?.atoms.iter_mut().enumerate();
                for (index, atom) in all.filter(|(_, atom)| group.has(atom)) {
                    atom.velocity[axis] = if adds { atom.velocity[axis] + given.at(index) } else { given.at(index) };
                }
            }
        }
    }
    values.finish()
}

fn assign(atoms: &mut Atoms, group: Group, mut new: impl FnMut(&HostAtoms, &Atom) -> [f64; 3]) -> Result<()> {
    let host = atoms.host_mut()?;
    for index in 0..host.atoms.len() {
        if group.has(&host.atoms[index]) {
            host.atoms[index].velocity = new(host, &host.atoms[index]);
        }
    }
    Ok(())
}

/// Draws velocities whose spread goes as 1 / sqrt(mass). `order` is the value of the keyword `loop`.
fn draw(atoms: &mut Atoms, group: Group, seed: u32, order: &str, is_gaussian: bool) -> Result<()> {
    const LOCAL_WARM_UP: u64 = 100;
    let members = atoms.host()?.atoms.iter().filter(|atom| group.has(atom)).count();
    let [mut members_before, _] = atoms.offset_and_total(members);
    let (mut random, mut atoms_drawn) = (ParkMiller::new(seed), 0);
    random.skip(if order == "local" { LOCAL_WARM_UP } else { 0 });
    assign(atoms, group, |host, atom| {
        // Three draws go to each atom before this one: under `loop all` to every id, and otherwise to each member.
        let before = if order == "all" { atom.id - 1 } else { members_before };
        match order {
            "geom" => random = ParkMiller::at(seed, atom.position),
            _ if is_gaussian => random.skip_normals(3 * (before - atoms_drawn)),
            _ => random.skip(3 * (before - atoms_drawn)),
        }
        (atoms_drawn, members_before) = (before + 1, members_before + 1);
        let factor = 1.0 / host.mass(atom).sqrt();
        [(); 3].map(|()| factor * if is_gaussian { random.normal() } else { random.uniform() - 0.5 })
    })
}

/// Scales the group's velocities by the factor that would bring the `compute` to the `target` temperature.
fn scale(atoms: &mut Atoms, group: Group, target: f64, compute: Temperature, units: &Units) -> Result<()> {
    let [sum] = atoms.sum_over(compute.group, |atom, mass| [dot(atom.velocity, atom.velocity) * mass])?;
    let present = sum * compute.factor(atoms, units)?;
    require(present != 0.0, "the group has no temperature to scale: it is at rest, or has fewer than two atoms")?;
    let factor = (target / present).sqrt();
    assign(atoms, group, |_, atom| atom.velocity.map(|component| component * factor))
}

fn zero_momentum(atoms: &mut Atoms, group: Group) -> Result<()> {
    let [x, y, z, mass] = atoms.sum_over(group, |Atom { velocity: [x, y, z], .. }, m| [x * m, y * m, z * m, m])?;
    assign(atoms, group, |_, atom| [0, 1, 2].map(|axis| atom.velocity[axis] - [x, y, z][axis] / mass))
}

/// Subtracts the rigid rotation about the centre of mass that carries the group's angular momentum.
fn zero_rotation(atoms: &mut Atoms, group: Group) -> Result<()> {
    let (cell, [mass]) = (atoms.cell()?, atoms.sum_over(group, |_, mass| [mass])?);
    let unwrapped = |atom: &Atom| cell.unwrapped(atom.position, atom.image);
    let center = atoms.sum_over(group, |atom, mass| unwrapped(atom).map(|x| x * mass))?.map(|moment| moment / mass);
    let arm = |atom: &Atom| [0, 1, 2].map(|axis| unwrapped(atom)[axis] - center[axis]);
    let momentum = atoms.sum_over(group, |atom, mass| cross(arm(atom), atom.velocity).map(|part| part * mass))?;
    let omega = angular_velocity(atoms.sum_over(group, |atom, mass| dyad(arm(atom), mass))?, momentum);
    assign(atoms, group, |_, atom| [0, 1, 2].map(|axis| atom.velocity[axis] - cross(omega, arm(atom))[axis]))
}
