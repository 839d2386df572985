//! The table of commands, apart from those of control flow.

mod bond_images;
mod create;
mod data_files;
mod delete;
mod group;
mod labels;
mod lattice;
mod region;
mod replicate;
mod run;
mod set;
mod settings;
mod sites;
mod velocity;

pub use bond_images::GuessedBond;
pub use labels::TypeLabels;
pub use lattice::Lattice;
pub use region::ScriptRegion;

use super::language::variables;
use super::language::words::{Words, look_up_style, unknown};
use super::styles::{self, bonded, compute, dump, fix, kspace, pair};
use super::{Setup, System, molecule, thermo};
use crate::error::Result;
use crate::input::atom_files::AtomStyle;
use crate::particles::BondedKind::{Angle, Bond, Dihedral, Improper};
use Effect::{Acts, Builds, Clears, Observes, PassedOver, Removes, Runs, Sets, Untracked, Writes};

pub struct Command {
    pub name: &'static str,
    pub handler: Handler,
    pub effect: Effect,
}

/// A command's function, which must consume all its arguments. It gets the whole system only if it needs that.
pub enum Handler {
    Setup(fn(&mut Setup, &mut Words) -> Result<()>),
    System(fn(&mut System, &mut Words) -> Result<()>),
}

/// The kind of effect that a command has. It tells a resumed job whether an edit of the command can apply from the
/// checkpoint on, or asks for another run. See `history.rs`.
#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    /// Determines which atoms exist, so it must not be edited before a resume.
    Builds,
    /// Changes the system once.
    Acts,
    /// A setting, which holds until a command with the same first `n` words replaces it. `mass 1 39.9` is `Sets(2)`.
    Sets(usize),
    /// A setting like `Sets` that affects only measurements or output.
    Observes(usize),
    /// Writes a file once.
    Writes,
    Runs,
    /// Undoes the named command of the same id, as `unfix` does for `fix`.
    Removes(&'static str),
    Clears,
    /// Has no entry in the history, or makes its own as `read_data` does.
    Untracked,
    /// Only tunes the speed of LAMMPS, and is ignored with a warning.
    PassedOver,
}

const fn on_setup(name: &'static str, run: fn(&mut Setup, &mut Words) -> Result<()>, effect: Effect) -> Command {
    Command { name, handler: Handler::Setup(run), effect }
}

const fn on_system(name: &'static str, run: fn(&mut System, &mut Words) -> Result<()>, effect: Effect) -> Command {
    Command { name, handler: Handler::System(run), effect }
}

/// All commands. The keys of a case file's `[md]` table become commands in the order of this list.
pub const COMMANDS: &[Command] = &[
    on_system("clear", settings::clear, Clears),
    on_system("variable", variables::variable, Untracked),
    on_system("log", settings::log, Observes(1)),
    on_system("echo", settings::echo, Untracked),
    on_system("units", settings::units, Builds),
    on_setup("dimension", settings::dimension, Acts),
    on_system("boundary", settings::boundary, Builds),
    on_system("atom_style", settings::atom_style, Builds),
    on_setup("atom_modify", settings::atom_modify, Sets(2)),
    on_setup("pair_style", pair::pair_style, Sets(1)),
    on_setup("bond_style", |setup, words| bonded::style(Bond, setup, words), Sets(1)),
    on_setup("angle_style", |setup, words| bonded::style(Angle, setup, words), Sets(1)),
    on_setup("dihedral_style", |setup, words| bonded::style(Dihedral, setup, words), Sets(1)),
    on_setup("improper_style", |setup, words| bonded::style(Improper, setup, words), Sets(1)),
    on_setup("special_bonds", styles::special_bonds, Sets(1)),
    on_system("read_data", data_files::read_data, Untracked),
    on_setup("lattice", lattice::lattice, Builds),
    on_system("region", region::region, Builds),
    on_system("create_box", create::create_box, Builds),
    on_system("labelmap", labels::labelmap, Acts),
    on_system("molecule", molecule::molecule, Acts),
    on_system("create_atoms", create::create_atoms, Builds),
    on_system("mass", set::mass, Sets(2)),
    on_system("replicate", replicate::replicate, Builds),
    on_system("delete_atoms", delete::delete_atoms, Builds),
    on_system("set", set::set, Acts),
    on_system("group", group::group, Builds),
    on_system("displace_atoms", set::displace_atoms, Acts),
    on_system("pair_coeff", pair::pair_coeff, Sets(3)),
    on_setup("pair_modify", pair::pair_modify, Sets(2)),
    on_system("bond_coeff", |system, words| bonded::coeff(Bond, system, words), Sets(2)),
    on_system("angle_coeff", |system, words| bonded::coeff(Angle, system, words), Sets(2)),
    on_system("dihedral_coeff", |system, words| bonded::coeff(Dihedral, system, words), Sets(2)),
    on_system("improper_coeff", |system, words| bonded::coeff(Improper, system, words), Sets(2)),
    on_setup("dielectric", styles::dielectric, Sets(1)),
    on_setup("kspace_style", kspace::kspace_style, Sets(1)),
    on_setup("kspace_modify", kspace::kspace_modify, Sets(2)),
    on_setup("neighbor", settings::neighbor, Sets(1)),
    on_setup("neigh_modify", settings::neigh_modify, Sets(2)),
    on_setup("unfix", fix::unfix, Removes("fix")),
    on_system("uncompute", compute::uncompute, Removes("compute")),
    on_setup("undump", dump::undump, Removes("dump")),
    on_system("compute", compute::compute, Observes(2)),
    on_system("velocity", velocity::velocity, Acts),
    on_setup("run_style", |_, words| words.one_of("the style", &["verlet"]).map(drop), Sets(1)),
    on_setup("timestep", run::timestep, Sets(1)),
    // A fix that does not act on the atoms counts as an observer.
    on_system("fix", fix::fix, Sets(2)),
    on_setup("thermo", run::thermo, Observes(1)),
    on_system("thermo_style", thermo::thermo_style, Observes(1)),
    on_setup("thermo_modify", thermo::thermo_modify, Observes(2)),
    on_setup("min_style", run::min_style, Sets(1)),
    on_setup("min_modify", run::min_modify, Sets(2)),
    on_system("minimize", run::minimize, Runs),
    on_setup("reset_timestep", run::reset_timestep, Acts),
    on_system("dump", dump::dump, Observes(2)),
    on_system("dump_modify", dump::dump_modify, Observes(3)),
    on_system("run", run::run, Runs),
    on_system("print", settings::print, Writes),
    on_system("write_dump", dump::write_dump, Writes),
    on_system("write_data", data_files::write_data, Writes),
    on_setup("processors", settings::take_any_arguments, PassedOver),
    on_setup("newton", settings::take_any_arguments, PassedOver),
    on_setup("package", settings::take_any_arguments, PassedOver),
    on_setup("suffix", settings::take_any_arguments, PassedOver),
    on_setup("comm_style", settings::take_any_arguments, PassedOver),
    on_setup("balance", settings::take_any_arguments, PassedOver),
    on_setup("comm_modify", settings::comm_modify, PassedOver),
    on_setup("timer", settings::timer, PassedOver),
];

/// The names of the commands that have an effect, in the order of the table.
pub fn names() -> impl Iterator<Item = &'static str> {
    COMMANDS.iter().filter(|command| command.effect != PassedOver).map(|command| command.name)
}

pub fn find(name: &str) -> Result<&'static Command> {
    COMMANDS.iter().find(|command| command.name == name).ok_or_else(|| unknown("the command", name, names()))
}

/// Refuses a `style` that the `command` does not know, if it is one that takes a style.
pub fn check_style(command: &str, style: &str) -> Result<()> {
    match command {
        "fix" => look_up_style("the fix style", style, fix::STYLES).map(drop),
        "compute" => look_up_style("the compute style", style, compute::STYLES).map(drop),
        "dump" => Words::new([style]).choice("the dump style", dump::STYLES).map(drop),
        _ => styles_of(command).map_or(Ok(()), |known| find_style(style, known).map(drop)),
    }
}

/// The styles of a command whose first argument is a style.
pub fn styles_of(command: &str) -> Option<Vec<&'static str>> {
    match command {
        "units" => Some(vec!["lj", "real", "metal"]),
        "atom_style" => Some(AtomStyle::ALL.map(AtomStyle::name).into()),
        "min_style" => Some(vec!["cg", "sd"]),
        _ => styles::force_style_names(command),
    }
}

fn find_style(style: &str, known: Vec<&'static str>) -> Result<&'static str> {
    look_up_style("the style", style, &Vec::from_iter(known.into_iter().map(|name| (name, name))))
}

impl Setup {
    /// Takes the style that is the first argument of `command` from `words`.
    pub(super) fn style_of(&mut self, command: &str, words: &mut Words) -> Result<&'static str> {
        find_style(&self.style_word(words)?, styles_of(command).unwrap_or_default())
    }
}
