//! `read_data` and `write_data`.

use super::{Labels, bonded, pair};
use crate::case::atom_files::data::{self, CoefficientLine, Section};
use crate::case::lammps::language::words::{Words, lacking};
use crate::case::lammps::{Action, System};
use crate::error::{Error, Result};
use crate::particles::{MOST_TERM_TYPES, MOST_TYPES};
use crate::physics::md::{Bonds, Pair};

/// Lists grow as they need to, so the room that these ask for is not needed.
pub const ROOM: [&str; 5] = [
    "extra/bond/per/atom",
    "extra/angle/per/atom",
    "extra/dihedral/per/atom",
    "extra/improper/per/atom",
    "extra/special/per/atom",
];

pub fn read_data(system: &mut System, words: &mut Words) -> Result<()> {
    let (name, mut takes_coefficients, mut more) = (words.word("the file")?, true, [0; 3]);
    let keywords = [&["extra/atom/types", "extra/bond/types", "extra/angle/types", "nocoeff"], &ROOM[..]].concat();
    while let Some(keyword) = words.keyword(&keywords)? {
        match keywords.iter().position(|own| *own == keyword) {
            Some(family @ ..3) => more[family] = words.whole("the number of types", 0)? as usize,
            Some(3) => takes_coefficients = false,
            _ => drop(words.whole(keyword, 0)?),
        }
    }
    system.check_no_box()?;
    let path = system.input(&name);
    let mut data = data::read(&system.comm, &path, system.style, system.periodic)?;
    let ([atoms, bonds, angles], roll) = (data.roll.counts(&system.comm), &mut data.roll);
    (roll.bond_types, roll.angle_types) = (roll.bond_types + more[1], roll.angle_types + more[2]);
    if roll.types() + more[0] > MOST_TYPES || roll.bond_types.max(roll.angle_types) > MOST_TERM_TYPES {
        return Err(lacking(format_args!(
            "having more than {MOST_TYPES} atom or {MOST_TERM_TYPES} bond or angle types"
        )));
    }
    roll.masses.resize(roll.types() + more[0], None);
    if !system.is_live() {
        (roll.atoms, roll.bonds, roll.angles) = Default::default();
    }
    let numbered = |names: Vec<String>| names.into_iter().zip(0..).collect();
    system.labels = Labels([data.labels.atoms, data.labels.bonds, data.labels.angles].map(numbered));
    (system.roll, system.expected) = (Some(data.roll), atoms as f64);
    system.has_torsions = data.dihedrals + data.impropers > 0;
    for line in data.coefficients.iter().filter(|_| takes_coefficients) {
        apply(system, line).map_err(|error| error.at(format_args!("{}:{}", path.display(), line.line)))?;
    }
    system.say(format_args!("Read {atoms} atoms, {bonds} bonds and {angles} angles from {name}"));
    Ok(())
}

fn apply(system: &mut System, CoefficientLine { section, style_hint, words, .. }: &CoefficientLine) -> Result<()> {
    let twice = words.first().filter(|_| *section == Section::Pair);
    let words = &mut Words::new(twice.into_iter().chain(words));
    let result = match section {
        Section::Pair | Section::PairIJ => pair::pair_coeff(system, words),
        Section::Bond => bonded::bond_coeff(system, words),
        Section::Angle => bonded::angle_coeff(system, words),
    };
    result.and_then(|()| words.finish()).map_err(|error| {
        let hint = style_hint.as_ref().map_or(String::new(), |style| format!(" are for the style {style}, and"));
        Error::input(format!("{error}; these coefficients{hint} can be left out with `read_data ... nocoeff`"))
    })
}

pub fn write_data(system: &mut System, words: &mut Words) -> Result<()> {
    let name = words.word("the file")?.replacen('*', &system.clock.step.to_string(), 1);
    let (mut has_coefficients, mut has_all_pairs) = (true, false);
    while let Some(keyword) = words.keyword(&["nocoeff", "pair", "types", "nofix", "nolabelmap", "noinit"])? {
        match keyword {
            "nocoeff" => has_coefficients = false,
            "pair" => has_all_pairs = words.one_of("the pairs", &["ii", "ij"])? == "ij",
            "types" => drop(words.one_of("the form of types", &["numeric"])?),
            _ => {}
        }
    }
    if system.has_torsions {
        return Err(lacking("writing the dihedrals and impropers of the data file back"));
    }
    system.roll()?;
    let coefficients = if has_coefficients { coefficients(system, has_all_pairs)? } else { String::new() };
    system.action = Some(Action::WriteData { path: system.output(&name)?, coefficients });
    Ok(())
}

/// The sections of a data file. One that would lack a type is left out.
fn coefficients(system: &System, has_all_pairs: bool) -> Result<String> {
    fn section(title: &str, rows: impl Iterator<Item = Option<String>>) -> String {
        let rows = rows.map(|row| Some(row? + "\n")).collect::<Option<String>>().filter(|rows| !rows.is_empty());
        rows.map_or(String::new(), |rows| format!("{title}\n\n{rows}\n"))
    }
    fn by_type<T>(title: &str, all: &[Option<T>], types: usize, values: impl Fn(&T) -> String) -> String {
        section(title, (0..types).map(|kind| Some(format!("{} {}", kind + 1, values(all.get(kind)?.as_ref()?)))))
    }
    let (roll, field) = (system.roll()?, &system.forces.field);
    let (types, style) = (roll.types(), system.forces.pair_style);
    let mut text = String::new();
    if let Some(Pair::Cut(cut)) = field.pair.as_ref().filter(|_| style.contains("lj")) {
        let row = |[a, b]: [usize; 2]| {
            let own = cut.between(a, b)?;
            let coulomb = own.coulomb_cutoff.filter(|_| style.ends_with("coul/cut")).map(|own| format!(" {own}"));
            Some(match has_all_pairs {
                true => format!(
                    "{} {} {} {} {}{}",
                    a + 1,
                    b + 1,
                    own.epsilon,
                    own.sigma,
                    own.lj_cutoff?,
                    coulomb.unwrap_or_default()
                ),
                false => format!("{} {} {}", a + 1, own.epsilon, own.sigma),
            })
        };
        let pairs = (0..types).flat_map(|a| (a..if has_all_pairs { types } else { a + 1 }).map(move |b| [a, b]));
        text += &section(&format!("Pair{} Coeffs # {style}", if has_all_pairs { "IJ" } else { "" }), pairs.map(row));
    }
    text += &match &field.bonds {
        Some(Bonds::Harmonic(all)) => {
            by_type("Bond Coeffs # harmonic", all, roll.bond_types, |own| format!("{} {}", own.stiffness, own.rest))
        }
        Some(Bonds::Fene(all)) => by_type("Bond Coeffs # fene", all, roll.bond_types, |own| {
            format!("{} {} {} {}", own.stiffness, own.longest, own.epsilon, own.sigma)
        }),
        None => String::new(),
    };
    let angles = field.angles.as_deref().unwrap_or_default();
    Ok(text
        + &by_type("Angle Coeffs # harmonic", angles, roll.angle_types, |own| {
            format!("{} {}", own.stiffness, own.rest)
        }))
}
