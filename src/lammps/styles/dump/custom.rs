//! `dump custom`: a text dump with the columns that the script names.

use crate::error::Result;
use crate::lammps::System;
use crate::lammps::formula::Reference;
use crate::lammps::language::words::{Words, unknown};
use crate::output::atoms::{Column, DumpStyle};

pub fn define(system: &System, words: &mut Words) -> Result<Option<DumpStyle>> {
    let column = |name: &String| match Column::named(name) {
        Some(Column::Molecule) => system.setup.check_carried("mol").map(|()| Column::Molecule),
        Some(Column::Charge) => system.setup.check_carried("charge").map(|()| Column::Charge),
        Some(column) => Ok(column),
        None if Reference::of(name).is_some() => Ok(Column::Extra(name.into())),
        None => Err(unknown("the column", name, Column::all().collect::<Vec<_>>().iter().map(Column::name))),
    };
    let names = system.try_out(|evaluator| evaluator.expand_wildcards(words.one_or_more("a column")?))?;
    Ok(Some(DumpStyle::Custom(names.iter().map(column).collect::<Result<_>>()?)))
}
