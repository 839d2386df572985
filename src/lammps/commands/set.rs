//! `mass`, `set` and `displace_atoms`.

use crate::error::{Error, Result};
use crate::input::atom_files::AtomStyle;
use crate::lammps::System;
use crate::lammps::formula::FormulaValue;
use crate::lammps::language::words::{Words, span};
use crate::lammps::random::Park;
use crate::math::random::Key;
use crate::particles::{Atom, LARGEST_ID, TypeFamily};

const KEYWORDS: [&str; 16] = [
    "type",
    "type/fraction",
    "type/ratio",
    "type/subset",
    "mol",
    "x",
    "y",
    "z",
    "vx",
    "vy",
    "vz",
    "charge",
    "mass",
    "diameter",
    "density",
    "image",
];

pub fn mass(system: &mut System, words: &mut Words) -> Result<()> {
    if system.setup.atom_style == AtomStyle::Sphere {
        return Err(Error::input("each sphere has its own mass; use `set ... mass`"));
    }
    let (types, mass) = (system.types(TypeFamily::Atom, words)?, words.positive("the mass")?);
    system.atoms.host_mut().map(|roll| roll.masses[types].fill(Some(mass)))
}

impl System {
    /// A number times `unit`, or the value of a variable, which may be another for each atom of the roll.
    pub(super) fn argument(&mut self, words: &mut Words, what: &str, unit: f64) -> Result<FormulaValue> {
        if !words.peek().is_some_and(|word| word.starts_with("v_")) {
            return Ok(FormulaValue::Scalar(unit * words.number(what)?));
        }
        let value = self.evaluator().evaluate(&words.word(what)?)?;
        let is_finite = match &value {
            FormulaValue::Scalar(value) => value.is_finite() || self.atoms.host()?.atoms.is_empty(),
            FormulaValue::PerAtom(values) => values.iter().all(|value| value.is_finite()),
        };
        self.comm.agree(
            is_finite.then_some(value).ok_or_else(|| Error::input(format!("{what} is not finite for some atom"))),
        )
    }

    /// The places in the roll of the atoms that pass a `test`.
    pub(super) fn places_where(&self, test: impl Fn(&Atom) -> bool) -> Result<Vec<usize>> {
        Ok(self.atoms.host()?.atoms.iter().enumerate().filter(|(_, atom)| test(atom)).map(|(place, _)| place).collect())
    }

    /// After atoms have been moved.
    fn wrap(&mut self) -> Result<()> {
        self.atoms.invalidate_forces();
        let roll = self.atoms.host_mut()?;
        roll.atoms.iter_mut().for_each(|atom| roll.cell.wrap(&mut atom.position, &mut atom.image));
        Ok(())
    }
}

/// The places in the roll of the atoms that `set` is to change.
fn selection(system: &System, words: &mut Words) -> Result<Vec<usize>> {
    let numbers = |words: &mut Words| words.parsed("the range", "such as 3 or 2*5", |word| span(word, 0..=LARGEST_ID));
    let places = |test: &dyn Fn(&Atom) -> bool| system.places_where(test);
    match words.one_of("the style", &["atom", "type", "mol", "group", "region"])? {
        "atom" => numbers(words).and_then(|ids| Ok(system.atoms.host()?.places(ids).collect())),
        "mol" => numbers(words).and_then(|ids| places(&|atom| ids.contains(&(atom.molecule as u64)))),
        "type" => system
            .types(TypeFamily::Atom, words)
            .and_then(|types| places(&|atom| types.contains(&(atom.kind as usize)))),
        "group" => system.setup.group(&words.word("the group")?).and_then(|group| places(&|atom| group.has(atom))),
        _ => {
            system.setup.region(&words.word("the region")?).and_then(|region| places(&|atom| region.has(atom.position)))
        }
    }
}

pub fn set(system: &mut System, words: &mut Words) -> Result<()> {
    let places = selection(system, words)?;
    while let Some(keyword) = words.keyword(&KEYWORDS)? {
        system.setup.check_carried(keyword)?;
        match keyword {
            "type" if !words.peek().is_some_and(|word| word.starts_with("v_")) => {
                let (kind, roll) = (system.kind(TypeFamily::Atom, words)? as u32, system.atoms.host_mut()?);
                places.iter().for_each(|&place| roll.atoms[place].kind = kind);
            }
            "type/fraction" | "type/ratio" | "type/subset" => retype(system, keyword, &places, words)?,
            "image" => {
                let flags =
                    words.three(|words| words.or_null(|words| words.integer("a flag", -(1 << 29)..=1 << 29)))?;
                let roll = system.atoms.host_mut()?;
                for &place in &places {
                    let image = &mut roll.atoms[place].image;
                    *image = [0, 1, 2].map(|axis| flags[axis].map_or(image[axis], |flag| flag as i32));
                }
            }
            _ => {
                let (values, roll) = (system.argument(words, keyword, 1.0)?, system.atoms.host_mut()?);
                let types = roll.types();
                let changed = places
                    .iter()
                    .try_for_each(|&place| change(&mut roll.atoms[place], keyword, values.at(place), types));
                system.comm.agree(changed)?;
            }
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

fn change(atom: &mut Atom, keyword: &str, value: f64, types: usize) -> Result<()> {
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

/// Gives a random part of the atoms a new type: each by chance, or an exact number of them.
fn retype(system: &mut System, keyword: &str, places: &[usize], words: &mut Words) -> Result<()> {
    let kind = system.kind(TypeFamily::Atom, words)? as u32;
    let [all] = system.atoms.sum(places.iter().map(|_| [1.0]));
    let amount = match keyword {
        "type/subset" => words.whole("the count", 0)? as f64,
        _ => words
            .parsed("the fraction", "from 0 to 1", |word| word.parse().ok().filter(|own| (0.0..=1.0).contains(own)))?,
    };
    let seed = words.seed()?;
    let draw = |atom: &Atom| match keyword {
        "type/fraction" => Park::at(seed, atom.position).uniform(),
        _ => Key::new(seed.into()).with(atom.id).uniform(),
    };
    let roll = system.atoms.host()?;
    let draws: Vec<_> = places.iter().map(|&place| draw(&roll.atoms[place])).collect();
    let mut threshold = amount;
    if keyword != "type/fraction" {
        let wanted = if keyword == "type/ratio" { (amount * all) as u64 } else { amount as u64 };
        if wanted as f64 > all {
            return Err(Error::input(format!("there are only {all} such atoms")));
        }
        // A bisection for the value that as many draws lie below.
        let mut bounds = [-1.0, 1.0];
        for _ in 0..56 {
            threshold = 0.5 * (bounds[0] + bounds[1]);
            let [_, below] = system.atoms.offset_and_total(draws.iter().filter(|&&own| own <= threshold).count());
            if below == wanted {
                break;
            }
            bounds[usize::from(below > wanted)] = threshold;
        }
    }
    let roll = system.atoms.host_mut()?;
    places.iter().zip(draws).filter(|(_, own)| *own <= threshold).for_each(|(&place, _)| roll.atoms[place].kind = kind);
    Ok(())
}

pub fn displace_atoms(system: &mut System, words: &mut Words) -> Result<()> {
    let (group, style) =
        (system.setup.group(&words.word("the group")?)?, words.one_of("the style", &["move", "random"])?);
    let mut lengths = Words::new(words.until(&["units"]));
    let units = if words.take("units") { system.setup.lattice.units(words)? } else { system.setup.lattice.spacings };
    if style == "random" {
        let (most, seed) = (lengths.vector("a displacement")?, lengths.seed()?);
        for atom in system.atoms.host_mut()?.atoms.iter_mut().filter(|atom| group.has(atom)) {
            let mut stream = Park::at(seed, atom.position);
            (0..3).for_each(|axis| atom.position[axis] += units[axis] * most[axis] * 2.0 * (stream.uniform() - 0.5));
        }
    } else {
        // As in LAMMPS, a variable is in the units too, and sees the moves along the axes before its own.
        for (axis, unit) in units.into_iter().enumerate() {
            let moves = system.argument(&mut lengths, "a displacement", 1.0)?;
            let members = system.atoms.host_mut()?.atoms.iter_mut().enumerate().filter(|(_, atom)| group.has(atom));
            members.for_each(|(place, atom)| atom.position[axis] += unit * moves.at(place));
        }
    }
    lengths.finish()?;
    system.wrap()
}
