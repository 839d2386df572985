//! `velocity`. Sums and products are in the order of those of LAMMPS, so that a seed gives the same bits.

use crate::error::{Error, Result};
use crate::input::vectors::{cross, dot};
use crate::lammps::System;
use crate::lammps::language::words::Words;
use crate::lammps::random::Park;
use crate::lammps::styles::compute::Temperature;
use crate::particles::{Atom, Group, Roll, angular_velocity};
use crate::simulation::dyad;

const KEYWORDS: [&str; 8] = ["dist", "sum", "mom", "rot", "temp", "loop", "units", "bias"];

struct Options {
    group: Group,
    is_gaussian: bool,
    adds: bool,
    zeroes_momentum: bool,
    zeroes_rotation: bool,
    thermometer: Temperature,
    /// `loop`
    order: &'static str,
    units: [f64; 3],
}

pub fn velocity(system: &mut System, words: &mut Words) -> Result<()> {
    let group = system.setup.group(&words.word("the group")?)?;
    let style = words.one_of("the style", &["create", "set", "scale", "zero"])?;
    let values = &mut Words::new(words.until(&KEYWORDS));
    let options = Options::read(system, group, words)?;
    system.setup.check_masses(system.atoms.host()?)?;
    match style {
        "create" => create(system, values.non_negative("the temperature")?, values.seed()?, &options)?,
        "scale" => scale(system, values.non_negative("the temperature")?, &options)?,
        "zero" if values.one_of("the momentum", &["linear", "angular"])? == "linear" => zero_momentum(system, group)?,
        "zero" => zero_rotation(system, group)?,
        _ => {
            let given = options.units.map(|unit| values.or_null(|words| system.argument(words, "a component", unit)));
            for (axis, given) in given.into_iter().enumerate() {
                let Some(given) = given? else { continue };
                for (place, atom) in
                    system.atoms.host_mut()?.atoms.iter_mut().enumerate().filter(|own| group.has(own.1))
                {
                    let value = given.at(place);
                    atom.velocity[axis] = if options.adds { atom.velocity[axis] + value } else { value };
                }
            }
        }
    }
    values.finish()
}

impl Options {
    fn read(system: &System, group: Group, words: &mut Words) -> Result<Self> {
        let mut own = Self {
            group,
            is_gaussian: false,
            adds: false,
            zeroes_momentum: true,
            zeroes_rotation: false,
            thermometer: Temperature { group },
            order: "all",
            units: system.setup.lattice.spacings,
        };
        while let Some(keyword) = words.keyword(&KEYWORDS)? {
            match keyword {
                "dist" => own.is_gaussian = words.one_of("the distribution", &["uniform", "gaussian"])? == "gaussian",
                "sum" => own.adds = words.yes(keyword)?,
                "mom" => own.zeroes_momentum = words.yes(keyword)?,
                "rot" => own.zeroes_rotation = words.yes(keyword)?,
                "temp" => own.thermometer = system.setup.thermometer(&words.word("the compute")?)?,
                "loop" => own.order = words.one_of("the loop", &["all", "local", "geom"])?,
                "units" => own.units = system.setup.lattice.units(words)?,
                _ => words.only(keyword, false)?,
            }
        }
        Ok(own)
    }
}

/// Gives each atom of the group the velocity that `new` makes for it.
fn change(system: &mut System, group: Group, mut new: impl FnMut(&Roll, &Atom) -> [f64; 3]) -> Result<()> {
    let roll = system.atoms.host_mut()?;
    for place in 0..roll.atoms.len() {
        if group.has(&roll.atoms[place]) {
            roll.atoms[place].velocity = new(roll, &roll.atoms[place]);
        }
    }
    Ok(())
}

/// The sums over the group of what `terms` makes of each atom and its mass.
fn sums<const N: usize>(system: &System, group: Group, terms: impl Fn(&Atom, f64) -> [f64; N]) -> Result<[f64; N]> {
    let roll = system.atoms.host()?;
    Ok(system.atoms.sum(roll.atoms.iter().filter(|atom| group.has(atom)).map(|atom| terms(atom, roll.mass(atom)))))
}

fn create(system: &mut System, temperature: f64, seed: u32, options: &Options) -> Result<()> {
    const LOCAL_WARM_UP: u64 = 100;
    let (&Options { group, is_gaussian, order, .. }, roll) = (options, system.atoms.host()?);
    let members = || roll.atoms.iter().filter(|atom| group.has(atom));
    let held: Vec<_> = members().take_while(|_| options.adds).map(|atom| atom.velocity).collect();
    let [mut turn, _] = system.atoms.offset_and_total(members().count());
    let (mut stream, mut drawn) = (Park::new(seed), 0);
    stream.skip(if order == "local" { LOCAL_WARM_UP } else { 0 });
    if order == "all"
        && is_gaussian
        && roll.largest_id(&system.comm) / 1000 > system.atoms.offset_and_total(roll.atoms.len())[1]
    {
        return Err(Error::input("the ids have wide gaps, which `loop all` would have to draw for; use `loop geom`"));
    }
    change(system, group, |roll, atom| {
        // The atoms before it have had their draws: all of them, or those of the group.
        let before = if order == "all" { atom.id - 1 } else { turn };
        match order {
            "geom" => stream = Park::at(seed, atom.position),
            _ if is_gaussian => stream.skip_normals(3 * (before - drawn)),
            _ => stream.skip(3 * (before - drawn)),
        }
        (drawn, turn) = (before + 1, turn + 1);
        let factor = 1.0 / roll.mass(atom).sqrt();
        [(); 3].map(|()| factor * if is_gaussian { stream.normal() } else { stream.uniform() - 0.5 })
    })?;
    if options.zeroes_momentum {
        zero_momentum(system, group)?;
    }
    if options.zeroes_rotation {
        zero_rotation(system, group)?;
    }
    scale(system, temperature, options)?;
    let mut held = held.into_iter();
    change(system, group, |_, atom| {
        held.next().map_or(atom.velocity, |old| [0, 1, 2].map(|a| atom.velocity[a] + old[a]))
    })
}

fn scale(system: &mut System, temperature: f64, options: &Options) -> Result<()> {
    let [sum] = sums(system, options.thermometer.group, |atom, mass| [dot(atom.velocity, atom.velocity) * mass])?;
    let present = sum * options.thermometer.factor(&mut system.atoms, &system.setup.units)?;
    if present == 0.0 {
        return Err(Error::input("the group has no temperature to scale: it is at rest, or has fewer than two atoms"));
    }
    let factor = (temperature / present).sqrt();
    change(system, options.group, |_, atom| atom.velocity.map(|component| component * factor))
}

fn zero_momentum(system: &mut System, group: Group) -> Result<()> {
    let [x, y, z, mass] =
        sums(system, group, |Atom { velocity: [x, y, z], .. }, mass| [x * mass, y * mass, z * mass, mass])?;
    change(system, group, |_, atom| [0, 1, 2].map(|axis| atom.velocity[axis] - [x, y, z][axis] / mass))
}

fn zero_rotation(system: &mut System, group: Group) -> Result<()> {
    let cell = system.atoms.cell()?;
    let unwrapped = |atom: &Atom| cell.unwrapped(atom.position, atom.image);
    let [mass] = sums(system, group, |_, mass| [mass])?;
    let center = sums(system, group, |atom, mass| unwrapped(atom).map(|own| own * mass))?.map(|own| own / mass);
    let arm = |atom: &Atom| [0, 1, 2].map(|axis| unwrapped(atom)[axis] - center[axis]);
    let momentum = sums(system, group, |atom, mass| cross(arm(atom), atom.velocity).map(|own| own * mass))?;
    let spin = angular_velocity(sums(system, group, |atom, mass| dyad(arm(atom), mass))?, momentum);
    change(system, group, |_, atom| [0, 1, 2].map(|axis| atom.velocity[axis] - cross(spin, arm(atom))[axis]))
}
