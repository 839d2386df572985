//! `write_data`: reads its keywords, and leaves the writing of the file to the job.

use crate::error::Result;
use crate::lammps::language::words::Words;
use crate::lammps::{Action, System};

pub fn write_data(system: &mut System, words: &mut Words) -> Result<()> {
    let name = words.word("the file")?.replacen('*', &system.setup.clock.step.to_string(), 1);
    let (mut has_coefficients, mut has_all_pairs) = (true, false);
    while let Some(keyword) = words.keyword(&["nocoeff", "pair", "types", "nofix", "nolabelmap", "noinit"])? {
        match keyword {
            "nocoeff" => has_coefficients = false,
            "pair" => has_all_pairs = words.one_of("the pairs", &["ii", "ij"])? == "ij",
            "types" => drop(words.one_of("the form of types", &["numeric"])?),
            _ => {}
        }
    }
    let host = system.atoms.host()?;
    let coefficients =
        if has_coefficients { system.setup.forces.data_sections(host, has_all_pairs) } else { String::new() };
    system.script.action =
        Some(Action::WriteData { path: system.script.files.output(&system.comm, &name)?, coefficients });
    Ok(())
}
