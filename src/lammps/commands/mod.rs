//! The table of commands.

mod bond_images;
mod create;
mod delete;
mod group;
mod labels;
mod passed_over;
mod read_data;
mod replicate;
mod run;
mod set;
mod settings;
mod sites;
mod velocity;
mod write_data;

pub use bond_images::GuessedBond;
pub use labels::Labels;
pub use passed_over::PASSED_OVER;

use super::language::variables;
use super::language::words::Words;
use super::styles::{self, bonded, kspace, pair};
use super::vocabulary::{look_up, one_of};
use super::{System, computes, dumps, fixes, lattice, molecule, region, thermo};
use crate::error::Result;
use crate::input::atom_files::AtomStyle;
use crate::particles::BondedKind::{Angle, Bond, Dihedral, Improper};

/// It must take all its arguments.
type Command = fn(&mut System, &mut Words) -> Result<()>;

/// In the order in which a case file's keys are applied.
pub const COMMANDS: &[(&str, Command)] = &[
    ("clear", settings::clear),
    ("variable", variables::variable),
    ("log", settings::log),
    ("echo", settings::echo),
    ("units", settings::units),
    ("dimension", settings::dimension),
    ("boundary", settings::boundary),
    ("atom_style", settings::atom_style),
    ("atom_modify", settings::atom_modify),
    ("pair_style", pair::pair_style),
    ("bond_style", |system, words| bonded::style(Bond, system, words)),
    ("angle_style", |system, words| bonded::style(Angle, system, words)),
    ("dihedral_style", |system, words| bonded::style(Dihedral, system, words)),
    ("improper_style", |system, words| bonded::style(Improper, system, words)),
    ("special_bonds", styles::special_bonds),
    ("read_data", read_data::read_data),
    ("lattice", lattice::lattice),
    ("region", region::region),
    ("create_box", create::create_box),
    ("labelmap", labels::labelmap),
    ("molecule", molecule::molecule),
    ("create_atoms", create::create_atoms),
    ("mass", set::mass),
    ("replicate", replicate::replicate),
    ("delete_atoms", delete::delete_atoms),
    ("set", set::set),
    ("group", group::group),
    ("displace_atoms", set::displace_atoms),
    ("pair_coeff", pair::pair_coeff),
    ("pair_modify", pair::pair_modify),
    ("bond_coeff", |system, words| bonded::coeff(Bond, system, words)),
    ("angle_coeff", |system, words| bonded::coeff(Angle, system, words)),
    ("dihedral_coeff", |system, words| bonded::coeff(Dihedral, system, words)),
    ("improper_coeff", |system, words| bonded::coeff(Improper, system, words)),
    ("dielectric", styles::dielectric),
    ("kspace_style", kspace::kspace_style),
    ("kspace_modify", kspace::kspace_modify),
    ("neighbor", settings::neighbor),
    ("neigh_modify", settings::neigh_modify),
    ("unfix", fixes::unfix),
    ("uncompute", computes::uncompute),
    ("undump", dumps::undump),
    ("compute", computes::compute),
    ("velocity", velocity::velocity),
    ("run_style", |_, words| words.one_of("the style", &["verlet"]).map(drop)),
    ("timestep", run::timestep),
    ("fix", fixes::fix),
    ("thermo", run::thermo),
    ("thermo_style", thermo::thermo_style),
    ("thermo_modify", thermo::thermo_modify),
    ("min_style", run::min_style),
    ("min_modify", run::min_modify),
    ("minimize", run::minimize),
    ("reset_timestep", run::reset_timestep),
    ("dump", dumps::dump),
    ("dump_modify", dumps::dump_modify),
    ("run", run::run),
    ("print", settings::print),
    ("write_dump", dumps::write_dump),
    ("write_data", write_data::write_data),
];

/// They decide which atoms there are, so a resumed script must have the same ones.
pub const SHAPING: [&str; 10] = [
    "units",
    "atom_style",
    "boundary",
    "lattice",
    "region",
    "create_box",
    "create_atoms",
    "replicate",
    "delete_atoms",
    "group",
];

const SUFFIXES: [&str; 7] = ["/kk/device", "/kk/host", "/kk", "/gpu", "/omp", "/opt", "/intel"];

pub fn find(name: &str) -> Result<Command> {
    passed_over::find(name).map_or_else(|| look_up("the command", name, COMMANDS), Ok)
}

/// For the commands whose first argument is a style, whether it is known.
pub fn check_style(command: &str, style: &str) -> Result<()> {
    styles_of(command).map_or(Ok(()), |known| one_of("the style", unsuffixed(style), &known).map(drop))
}

fn styles_of(command: &str) -> Option<Vec<&'static str>> {
    match command {
        "units" => Some(vec!["lj", "real", "metal"]),
        "atom_style" => Some(AtomStyle::ALL.map(AtomStyle::name).into()),
        "min_style" => Some(vec!["cg", "sd"]),
        _ => styles::force_style_names(command),
    }
}

/// Without the name of an accelerator package.
pub fn unsuffixed(style: &str) -> &str {
    SUFFIXES.iter().find_map(|suffix| style.strip_suffix(suffix)).unwrap_or(style)
}

impl System {
    pub(super) fn style_word(&mut self, words: &mut Words) -> Result<String> {
        let word = words.word("the style")?;
        let (style, suffix) = word.split_at(unsuffixed(&word).len());
        self.passed_over.extend((!suffix.is_empty()).then(|| format!("the suffix {suffix}")));
        Ok(style.into())
    }

    pub(super) fn style_of(&mut self, command: &str, words: &mut Words) -> Result<&'static str> {
        one_of("the style", &self.style_word(words)?, &styles_of(command).unwrap_or_default())
    }

    fn say(&mut self, line: impl std::fmt::Display) {
        self.note(super::Note::everywhere(format!("{line}\n")));
    }
}
