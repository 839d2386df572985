//! `dump custom`: a text dump with the columns that the script names.

use crate::error::Result;
use crate::lammps::System;
use crate::lammps::formula::Reference;
use crate::lammps::language::words::{Words, unknown};
use crate::output::atoms::{DumpColumn, DumpStyle};

pub fn define(system: &mut System, words: &mut Words) -> Result<Option<DumpStyle>> {
    let names = system.try_out(|evaluator| evaluator.expand_wildcards(words.one_or_more("a column")?))?;
    let column = |name: &String| match DumpColumn::named(name) {
        Some(DumpColumn::Molecule) => system.setup.check_carried("mol").map(|()| DumpColumn::Molecule),
        Some(DumpColumn::Charge) => system.setup.check_carried("charge").map(|()| DumpColumn::Charge),
        Some(column) => Ok(column),
        None if Reference::of(name).is_some() => Ok(DumpColumn::Extra(name.into())),
        None => Err(unknown("the column", name, DumpColumn::all().collect::<Vec<_>>().iter().map(DumpColumn::name))),
    };
    Ok(Some(DumpStyle::Custom(names.iter().map(column).collect::<Result<_>>()?)))
}
