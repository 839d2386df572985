//! The commands that change the properties of atoms: `mass`, `set` and `displace_atoms`.

use crate::error::{Error, Result, require};
use crate::input::atom_files::AtomStyle;
use crate::lammps::System;
use crate::lammps::formula::FormulaValue;
use crate::lammps::language::words::{Words, span};
use crate::lammps::random::ParkMiller;
use crate::math::random::RandomKey;
use crate::particles::{Atom, LARGEST_ID, TypeFamily};

/// The keywords of `set` that take one number or variable.
const PROPERTIES: [&str; 12] =
    ["type", "mol", "x", "y", "z", "vx", "vy", "vz", "charge", "mass", "diameter", "density"];
const RANDOM_TYPES: [&str; 3] = ["type/fraction", "type/ratio", "type/subset"];

pub fn mass(system: &mut System, words: &mut Words) -> Result<()> {
    require(system.setup.atom_style != AtomStyle::Sphere, "each sphere has its own mass; use `set ... mass`")?;
    let (types, mass) = (system.read_types(TypeFamily::Atom, words)?, words.positive("the mass")?);
    system.atoms.host_mut().map(|host| host.masses[types].fill(Some(mass)))
}

impl System {
    /// Reads a number and multiplies it by `unit`, or evaluates a variable, which may differ from atom to atom.
    pub(super) fn argument(&mut self, words: &mut Words, what: &str, unit: f64) -> Result<FormulaValue> {
        if !words.peek().is_some_and(|word| word.starts_with("v_")) {
            return Ok(FormulaValue::Scalar(unit * words.number(what)?));
        }
        let value = self.evaluator().evaluate(&words.word(what)?)?;
        let is_finite = self.atoms.host()?.atoms.is_empty() || value.as_slice().iter().all(|value| value.is_finite());
        self.comm.agree(require(is_finite, format_args!("{what} is not finite for some atom"))).map(|()| value)
    }
}

/// Reads which atoms `set` is to change, and returns their indices on this rank.
fn selection(system: &System, words: &mut Words) -> Result<Vec<usize>> {
    let System { setup, atoms, .. } = system;
    let numbers = |words: &mut Words| words.parsed("the range", "such as 3 or 2*5", |word| span(word, 0..=LARGEST_ID));
    match words.one_of("the style", &["atom", "type", "mol", "group", "region"])? {
        "atom" => numbers(words).and_then(|ids| Ok(atoms.host()?.indices_of(ids).collect())),
        "mol" => numbers(words).and_then(|ids| atoms.indices_where(&|atom| ids.contains(&(atom.molecule as u64)))),
        "group" => setup.read_group(words).and_then(|group| atoms.indices_where(&|atom| group.has(atom))),
        "region" => setup.read_region(words).and_then(|region| atoms.indices_where(&|atom| region.has(atom.position))),
        _ => {
            let types = system.read_types(TypeFamily::Atom, words)?;
            atoms.indices_where(&|atom| types.contains(&(atom.kind as usize)))
        }
    }
}

pub fn set(system: &mut System, words: &mut Words) -> Result<()> {
    let chosen = selection(system, words)?;
    while let Some(keyword) = words.keyword(&[&PROPERTIES[..], &RANDOM_TYPES, &["image"]].concat())? {
        system.setup.check_carried(keyword)?;
        if RANDOM_TYPES.contains(&keyword) {
            set_random_types(system, keyword, &chosen, words)?;
        } else if keyword == "image" {
            let flags = words.three(|words| words.or_null(|words| words.integer("a flag", -(1 << 29)..=1 << 29)))?;
            for &index in &chosen {
                let image = &mut system.atoms.host_mut()?.atoms[index].image;
                *image = [0, 1, 2].map(|axis| flags[axis].map_or(image[axis], |flag| flag as i32));
            }
        } else {
            let values = match keyword == "type" && !words.peek().is_some_and(|word| word.starts_with("v_")) {
                true => FormulaValue::Scalar(system.read_type(TypeFamily::Atom, words)? as f64 + 1.0),
                false => system.argument(words, keyword, 1.0)?,
            };
            let (types, host) = (system.atoms.host()?.types(), system.atoms.host_mut()?);
            let change = |&index: &usize| set_property(&mut host.atoms[index], keyword, values.at(index), types);
            system.comm.agree(chosen.iter().try_for_each(change))?;
        }
        if keyword == "mol" {
            system.atoms.counts.largest_molecule = None;
        }
        if !keyword.starts_with('v') {
            system.atoms.invalidate_forces();
        }
    }
    Ok(())
}

fn set_property(atom: &mut Atom, keyword: &str, value: f64, types: usize) -> Result<()> {
    let axis = || usize::from(keyword.as_bytes()[keyword.len() - 1] - b'x');
    match keyword {
        "x" | "y" | "z" => atom.position[axis()] = value,
        "vx" | "vy" | "vz" => atom.velocity[axis()] = value,
        "charge" => atom.charge = value,
        "type" if (1..=types).contains(&(value as usize)) => atom.kind = value as u32 - 1,
        "mol" if value >= 0.0 => atom.molecule = value as i64,
        "diameter" if value >= 0.0 => atom.diameter = value,
        "mass" if value > 0.0 => atom.mass = value,
        "density" if value > 0.0 => atom.mass = value * AtomStyle::sphere_volume(atom.diameter),
        _ => return Err(Error::input(format!("atom {} cannot have the {keyword} {value}", atom.id))),
    }
    Ok(())
}

/// Gives a random part of the `chosen` atoms a new type: each by chance, or an exact number of them.
fn set_random_types(system: &mut System, keyword: &str, chosen: &[usize], words: &mut Words) -> Result<()> {
    let (kind, atoms) = (system.read_type(TypeFamily::Atom, words)? as u32, &mut system.atoms);
    let amount =
        if keyword == "type/subset" { words.whole("the count", 0)? as f64 } else { words.fraction("the fraction")? };
    let (seed, host) = (words.seed()?, atoms.host()?);
    let draw = |atom: &Atom| match keyword {
        "type/fraction" => ParkMiller::at(seed, atom.position).uniform(),
        _ => RandomKey::new(seed.into()).with(atom.id).uniform(),
    };
    let (draws, mut threshold) = (Vec::from_iter(chosen.iter().map(|&index| draw(&host.atoms[index]))), amount);
    if keyword != "type/fraction" {
        let [all] = atoms.sum(chosen.iter().map(|_| [1.0]));
        let wanted = if keyword == "type/ratio" { amount * all } else { amount } as u64;
        require(all.is_nan() || wanted as f64 <= all, format_args!("there are only {all} such atoms"))?;
        // A bisection finds the threshold below which the wanted number of draws lie.
        let mut bounds = [-1.0, 1.0];
        for _ in 0..56 {
            threshold = 0.5 * (bounds[0] + bounds[1]);
            let [_, below] = atoms.offset_and_total(draws.iter().filter(|&&draw| draw <= threshold).count());
            if below == wanted {
                break;
            }
            bounds[usize::from(below > wanted)] = threshold;
        }
    }
    let (host, changed) = (atoms.host_mut()?, chosen.iter().zip(draws).filter(|(_, draw)| *draw <= threshold));
    changed.for_each(|(&index, _)| host.atoms[index].kind = kind);
    Ok(())
}

pub fn displace_atoms(system: &mut System, words: &mut Words) -> Result<()> {
    let (group, style) = (system.setup.read_group(words)?, words.one_of("the style", &["move", "random"])?);
    let mut lengths = Words::new(words.until(&["units"]));
    let units = if words.take("units") { system.setup.lattice.units(words)? } else { system.setup.lattice.spacings };
    if style == "random" {
        let (most, seed) = (lengths.vector("a displacement")?, lengths.seed()?);
        for atom in system.atoms.host_mut()?.atoms.iter_mut().filter(|atom| group.has(atom)) {
            let mut random = ParkMiller::at(seed, atom.position);
            (0..3).for_each(|axis| atom.position[axis] += units[axis] * most[axis] * 2.0 * (random.uniform() - 0.5));
        }
    } else {
        // As in LAMMPS, a variable is scaled by the units too, and sees the moves along the axes before its own.
        for (axis, unit) in units.into_iter().enumerate() {
            let moves = system.argument(&mut lengths, "a displacement", 1.0)?;
            let members = system.atoms.host_mut()?.atoms.iter_mut().enumerate().filter(|(_, atom)| group.has(atom));
            members.for_each(|(index, atom)| atom.position[axis] += unit * moves.at(index));
        }
    }
    system.atoms.invalidate_forces();
    let host = system.atoms.host_mut()?;
    host.atoms.iter_mut().for_each(|atom| host.cell.wrap(&mut atom.position, &mut atom.image));
    lengths.finish()
}
