//! `write_data`.

use crate::error::Result;
use crate::forcefield::{Bonds, Pair};
use crate::lammps::language::words::Words;
use crate::lammps::{Action, System};
use crate::particles::BondedKind;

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
            by_type("Bond Coeffs # harmonic", all, roll.topology[BondedKind::Bond].types, |own| {
                format!("{} {}", own.stiffness, own.rest)
            })
        }
        Some(Bonds::Fene(all)) => by_type("Bond Coeffs # fene", all, roll.topology[BondedKind::Bond].types, |own| {
            format!("{} {} {} {}", own.stiffness, own.longest, own.epsilon, own.sigma)
        }),
        None => String::new(),
    };
    let angles = field.angles.as_deref().unwrap_or_default();
    Ok(text
        + &by_type("Angle Coeffs # harmonic", angles, roll.topology[BondedKind::Angle].types, |own| {
            format!("{} {}", own.stiffness, own.rest)
        }))
}
