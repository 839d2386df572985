//! The force field as a script has stated it, and the list of force terms that a run makes of it.

use super::bonded::{self, BondedCoefficients, Coefficient};
use super::kspace;
use super::pair::{self, ChosenPair, PairStyle};
use crate::comm::Communicator;
use crate::error::{Error, Result};
use crate::job::particles::ForceKind;
use crate::lammps::Setup;
use crate::lammps::language::words::Words;
use crate::particles::{BondedKind, DynamicsSettings, EwaldSum, ForceField, HostAtoms, KspaceSettings, SpecialBonds};

/// The style of each kind of interaction, with its coefficients. `None` is the style `none`.
#[derive(Clone, Default)]
pub struct ForceStyles {
    pub(super) pair: Option<ChosenPair>,
    pub(super) bonded: [Option<BondedCoefficients>; BondedKind::ALL.len()],
    pub(super) kspace: Option<KspaceSettings>,
    special: SpecialBonds,
    dielectric: Option<f64>,
}

/// The styles that a command such as `pair_style` accepts, or `None` if the command chooses no force style.
pub fn force_style_names(command: &str) -> Option<Vec<&'static str>> {
    let mut names: Vec<_> = match command.strip_suffix("_style")? {
        "pair" => pair::STYLES.iter().map(|(name, _)| *name).collect(),
        "kspace" => kspace::STYLES.iter().map(|style| style.name).collect(),
        other => {
            let kind = BondedKind::ALL.into_iter().find(|kind| kind.name() == other)?;
            bonded::styles(kind).iter().map(|style| style.name).collect()
        }
    };
    names.push("none");
    Some(names)
}

/// Refuses a run in which one of the `types` has no coefficients. `kind` is `pair`, `bond` or the like.
pub(super) fn check_types(kind: &str, types: usize, has_coefficients: &dyn Fn(usize) -> bool) -> Result<()> {
    let missing = (0..types).find(|&number| !has_coefficients(number));
    missing.map_or(Ok(()), |number| Err(Error::input(format!("type {} has no {kind}_coeff", number + 1))))
}

/// The error for a command such as `pair_coeff` under the style `none`.
pub(super) fn no_style(kind: &str) -> Error {
    let article = if kind.starts_with(['a', 'i']) { "an" } else { "a" };
    Error::input(format!("{article} {kind}_style must come first"))
}

impl ForceStyles {
    fn pair(&self) -> Option<&dyn PairStyle> {
        self.pair.as_ref().map(|chosen| &*chosen.style)
    }

    pub fn has_style(&self, kind: BondedKind) -> bool {
        self.bonded[kind as usize].is_some()
    }

    /// The distance beyond which no pair term acts.
    pub fn cutoff(&self) -> f64 {
        self.pair().map_or(0.0, PairStyle::cutoff)
    }

    /// The kind of force field whose speed is nearest to that of these styles.
    pub fn kind(&self) -> ForceKind {
        match &self.pair {
            _ if self.kspace.is_some() => ForceKind::Charges,
            Some(pair) if pair.name.starts_with("eam") => ForceKind::EmbeddedAtoms,
            _ => ForceKind::Pairs,
        }
    }

    /// The approximate length of the bonds of a type, if its coefficients give one.
    pub fn bond_length(&self, bond_type: usize) -> Option<f64> {
        let bonds = self.bonded[BondedKind::Bond as usize].as_ref()?;
        let index = bonds.style.coefficients.iter().position(|form| matches!(form, Coefficient::Length(_)))?;
        Some(bonds.row(bond_type)?[index])
    }

    /// The force terms of styles that have passed [`Setup::check_forces`]. Every rank calls this.
    pub fn force_field(&self, comm: &Communicator, host: &HostAtoms, run: &DynamicsSettings) -> Result<ForceField<'_>> {
        let (dielectric, mut terms) = (self.dielectric.unwrap_or(1.0), Vec::new());
        let sum = self.kspace.zip(self.pair().and_then(PairStyle::coulomb));
        let sum = sum.map(|(wanted, coulomb)| EwaldSum::new(comm, host, run, wanted, coulomb.cutoff, dielectric));
        let sum = sum.transpose()?;
        terms.extend(self.pair().map(|style| style.term(dielectric, sum.as_ref().map(|sum| sum.splitting))));
        terms.extend(self.bonded.iter().flatten().map(|style| Box::new(style.term()) as _));
        terms.extend(sum.map(|sum| Box::new(sum) as _));
        Ok(ForceField { special: self.special, terms })
    }

    /// The sections of coefficients of a data file for the `host` box. A section that would lack a type is left out.
    /// `has_all_pairs` asks for `PairIJ Coeffs` in place of `Pair Coeffs`.
    pub fn data_sections(&self, host: &HostAtoms, has_all_pairs: bool) -> String {
        let mut text = String::new();
        let mut add = |title: &str, style: &str, rows: Option<String>| {
            let rows = rows.filter(|rows| !rows.is_empty());
            text.extend(rows.map(|rows| format!("{title} Coeffs # {style}\n\n{rows}\n")));
        };
        if let Some(ChosenPair { name, style }) = &self.pair {
            let types = host.types();
            let pairs = (0..types).flat_map(|a| (a..if has_all_pairs { types } else { a + 1 }).map(move |b| [a, b]));
            let row = |[a, b]: [usize; 2]| {
                let second = if has_all_pairs { format!(" {}", b + 1) } else { String::new() };
                Some(format!("{}{second} {}\n", a + 1, style.data_row(a, b, has_all_pairs)?))
            };
            add(if has_all_pairs { "PairIJ" } else { "Pair" }, name, pairs.map(row).collect());
        }
        for given in self.bonded.iter().flatten() {
            add(&given.kind.title(), given.style.name, given.data_rows(&host.topology));
        }
        text
    }
}

impl Setup {
    /// Checks that every type of the `host` box has coefficients, and that the styles suit each other.
    pub(in crate::lammps) fn check_forces(&self, host: &HostAtoms) -> Result<()> {
        let (forces, coulomb) = (&self.forces, self.forces.pair().and_then(PairStyle::coulomb));
        forces.pair().map_or(Ok(()), |style| style.check(host.types()))?;
        for given in forces.bonded.iter().flatten() {
            check_types(given.kind.name(), host.topology[given.kind].types, &|number| given.row(number).is_some())?;
        }
        Err(Error::input(match (coulomb.is_some_and(|coulomb| coulomb.long), forces.kspace.is_some()) {
            (true, false) => "a pair style with coul/long needs a kspace_style",
            (false, true) => "a kspace_style needs a pair style with coul/long",
            (true, true) if host.cell.periodic != [true; 3] => "a kspace_style needs `boundary p p p`",
            _ => return coulomb.map_or(Ok(()), |_| self.check_carried("charge")),
        }))
    }
}

pub fn dielectric(setup: &mut Setup, words: &mut Words) -> Result<()> {
    words.positive("the dielectric constant").map(|value| setup.forces.dielectric = Some(value))
}

/// `special_bonds`: the weights of the pair terms between 1-2, 1-3 and 1-4 neighbours.
pub fn special_bonds(setup: &mut Setup, words: &mut Words) -> Result<()> {
    const KEYWORDS: [&str; 9] = ["lj/coul", "lj", "coul", "fene", "amber", "charmm", "dreiding", "angle", "dihedral"];
    let weights = |words: &mut Words| words.three(|words| words.fraction("a weight"));
    let both = |weights| SpecialBonds { lj: weights, coulomb: weights };
    let mut special = SpecialBonds::default();
    while let Some(keyword) = words.keyword(&KEYWORDS)? {
        match keyword {
            "lj/coul" => special = both(weights(words)?),
            "lj" => special.lj = weights(words)?,
            "coul" => special.coulomb = weights(words)?,
            "fene" => special = both([0.0, 1.0, 1.0]),
            "amber" => special = SpecialBonds { lj: [0.0, 0.0, 0.5], coulomb: [0.0, 0.0, 5.0 / 6.0] },
            "charmm" => special = SpecialBonds::default(),
            "dreiding" => special = both([0.0, 0.0, 1.0]),
            _ => words.only(keyword, false)?,
        }
    }
    setup.forces.special = special;
    Ok(())
}
