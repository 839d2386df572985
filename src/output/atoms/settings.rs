//! The settings of a dump, from the LAMMPS commands `dump` and `dump_modify`.

use super::tinker::TinkerLabels;
use super::{ColumnFormats, DumpColumn, PrintfFormat, PrintfKind};
use crate::error::{Cause, Error, Result, require};
use crate::particles::{Group, MovingVectors};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// No step has more digits than this.
const LONGEST_PAD: usize = 20;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum DumpStyle {
    #[default]
    Atom,
    Custom(Vec<DumpColumn>),
    Xyz,
    Dcd,
    /// A Tinker archive (`.arc`), whose frames repeat these names, types and bonds.
    Tinker(Arc<TinkerLabels>),
}

#[derive(Clone, Debug, Default)]
pub struct DumpSettings {
    /// The folder to which `name` is relative. A `*` or `%` in it is an ordinary character.
    pub folder: PathBuf,
    /// The file's name. With a `*`, which stands for the step, each frame has a file of its own.
    pub name: String,
    pub group: Group,
    pub style: DumpStyle,
    /// The steps between frames, which a DCD header states.
    pub every: u64,
    pub formats: ColumnFormats,
    pub append: bool,
    /// The element of each type. The default is the type's number in the xyz style, and otherwise C.
    pub elements: Option<Vec<String>>,
    /// Whether the `atom` style writes scaled positions, and whether it adds image flags.
    pub scale: bool,
    pub image: bool,
    /// Whether the DCD style writes unwrapped positions, and whether it writes the cell.
    pub unwrap: bool,
    pub cell: bool,
    pub header: bool,
    pub time: bool,
    /// The name of the units, if the file is to state it.
    pub units: Option<&'static str>,
    /// The fewest digits of the step in a name.
    pub pad: usize,
}

impl DumpSettings {
    /// Settings with the defaults of LAMMPS.
    pub fn new(folder: &Path, name: &str, group: Group, style: DumpStyle, every: u64) -> Self {
        let (folder, name) = (folder.into(), name.into());
        Self { folder, name, group, style, every, scale: true, cell: true, header: true, ..Self::default() }
    }

    /// Checks that the settings agree with each other and with the number of atom `types`, without touching a file.
    pub fn check(&self, types: usize) -> Result<()> {
        let lacking = |cause: String| Err(Error::new(Cause::Unsupported, cause));
        let unsupported = [".gz", ".zst", ".bin", ".lammpsbin"].into_iter().find(|&end| self.name.ends_with(end));
        if let Some(end) = unsupported {
            let feature = format!("compressed and binary dumps ({end})");
            return lacking(format!("{feature} are not supported; use text or the dcd style"));
        }
        if self.name.contains('%') {
            return lacking("a file for each rank (`%` in the name) is not supported".into());
        }
        let is_single_new_file = !self.has_many_files() && !self.append;
        let refusal = "a dcd dump can have neither `*` in its name nor `append yes`";
        require(self.style != DumpStyle::Dcd || is_single_new_file, refusal)?;
        require(self.pad <= LONGEST_PAD, format_args!("`pad` may be at most {LONGEST_PAD}"))?;
        let elements = self.elements.as_ref().map_or(types, Vec::len);
        require(elements == types, format_args!("`element` has {elements} names for {types} atom types"))?;
        self.column_formats().map(drop)
    }

    pub fn has_many_files(&self) -> bool {
        self.name.contains('*')
    }

    pub fn path_at(&self, step: u64) -> PathBuf {
        self.folder.join(self.name.replacen('*', &format!("{step:0digits$}", digits = self.pad), 1))
    }

    /// A description of the style and the columns. Frames can share a file only if they have the same one.
    pub fn frame_layout(&self) -> String {
        let style = match self.style {
            DumpStyle::Atom | DumpStyle::Custom(_) => "lammps",
            DumpStyle::Xyz => "xyz",
            DumpStyle::Dcd => "dcd",
            DumpStyle::Tinker(_) => "arc",
        };
        self.columns().iter().fold(style.into(), |text, column| format!("{text} {}", column.name()))
    }

    pub fn columns(&self) -> Vec<DumpColumn> {
        let axes = |column: fn(usize) -> DumpColumn| (0..3).map(column);
        match &self.style {
            DumpStyle::Atom => {
                let position = axes(if self.scale { DumpColumn::Scaled } else { DumpColumn::Position });
                let image = axes(DumpColumn::Image).filter(|_| self.image);
                [DumpColumn::Id, DumpColumn::Type].into_iter().chain(position).chain(image).collect()
            }
            DumpStyle::Custom(columns) => columns.clone(),
            DumpStyle::Xyz => [DumpColumn::Element].into_iter().chain(axes(DumpColumn::Position)).collect(),
            DumpStyle::Dcd | DumpStyle::Tinker(_) => {
                axes(if self.unwrap { DumpColumn::Unwrapped } else { DumpColumn::Position }).collect()
            }
        }
    }

    /// The vectors of each atom that a frame shows.
    pub fn vectors(&self) -> MovingVectors {
        let of_column = |column: &DumpColumn| match column {
            DumpColumn::Position(_) | DumpColumn::Scaled(_) => MovingVectors::POSITION,
            DumpColumn::Unwrapped(_) | DumpColumn::ScaledUnwrapped(_) => {
                MovingVectors::POSITION.with(MovingVectors::IMAGE)
            }
            DumpColumn::Image(_) => MovingVectors::IMAGE,
            DumpColumn::Velocity(_) => MovingVectors::VELOCITY,
            DumpColumn::Force(_) => MovingVectors::FORCE,
            _ => MovingVectors::NONE,
        };
        self.columns().iter().map(of_column).fold(MovingVectors::NONE, MovingVectors::with)
    }

    pub(super) fn column_formats(&self) -> Result<Vec<PrintfFormat>> {
        let columns = self.columns();
        let (count, conversions) = (columns.len(), self.formats.line.len());
        let is_whole_line = conversions == 0 || conversions >= count;
        require(is_whole_line, format_args!("`format line` has {conversions} conversions for {count} columns"))?;
        if let Some((index, _)) = self.formats.by_column.range(count..).next() {
            return Err(Error::input(format!("`format {}` names none of the {count} columns", index + 1)));
        }
        let format = |(index, column): (usize, &DumpColumn)| {
            let usual = match column.kind() {
                PrintfKind::Integer => "%d",
                PrintfKind::Float => "%g",
                PrintfKind::Text => "%s",
            };
            self.formats.choose(index, column.name(), column.kind(), usual)
        };
        columns.iter().enumerate().map(format).collect()
    }
}
