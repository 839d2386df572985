//! What the styles of bonds, angles, dihedrals and impropers share: the commands `KIND_style` and `KIND_coeff`.

use super::force_field::no_style;
use super::{angle, bond, dihedral};
use crate::error::Result;
use crate::lammps::language::words::Words;
use crate::lammps::{Setup, System};
use crate::particles::{BondedEnergy, BondedKind, BondedPotential, Topology, TypeFamily};

/// A bonded style is its energy, from which the engine derives the forces and the virial.
pub struct BondedStyle {
    pub name: &'static str,
    /// The arguments of `KIND_coeff` after the type. The energy gets them in this order.
    pub coefficients: &'static [Coefficient],
    pub energy: BondedEnergy,
}

/// The values that a coefficient may have, and its name in messages.
pub enum Coefficient {
    Any(&'static str),
    Positive(&'static str),
    /// The approximate rest length of a bond, which is not negative. It tells `replicate` which image a bond leads to.
    Length(&'static str),
    /// An angle that is not negative. Scripts give it in degrees, and the energy gets it in radians.
    Angle(&'static str),
}

pub(super) fn styles(kind: BondedKind) -> &'static [BondedStyle] {
    match kind {
        BondedKind::Bond => bond::STYLES,
        BondedKind::Angle => angle::STYLES,
        BondedKind::Dihedral => dihedral::STYLES,
        BondedKind::Improper => &[],
    }
}

/// A style that a script has chosen, with the coefficients that it has given.
#[derive(Clone)]
pub(super) struct BondedCoefficients {
    pub kind: BondedKind,
    pub style: &'static BondedStyle,
    /// The coefficients of each type, as the script gave them.
    rows: Vec<Option<Vec<f64>>>,
}

pub fn style(kind: BondedKind, setup: &mut Setup, words: &mut Words) -> Result<()> {
    let name = setup.style_of(&format!("{}_style", kind.name()), words)?;
    let style = styles(kind).iter().find(|style| style.name == name);
    setup.forces.bonded[kind as usize] = style.map(|style| BondedCoefficients { kind, style, rows: Vec::new() });
    Ok(())
}

pub fn coeff(kind: BondedKind, system: &mut System, words: &mut Words) -> Result<()> {
    let types = system.read_types(TypeFamily::Bonded(kind), words)?;
    let given = system.setup.forces.bonded[kind as usize].as_mut().ok_or_else(|| no_style(kind.name()))?;
    let read = |coefficient: &Coefficient| match *coefficient {
        Coefficient::Any(name) => words.number(name),
        Coefficient::Positive(name) => words.positive(name),
        Coefficient::Length(name) | Coefficient::Angle(name) => words.non_negative(name),
    };
    let row = given.style.coefficients.iter().map(read).collect::<Result<_>>()?;
    given.rows.resize(given.rows.len().max(types.end), None);
    given.rows[types].fill(Some(row));
    Ok(())
}

impl BondedCoefficients {
    pub fn row(&self, number: usize) -> Option<&[f64]> {
        self.rows.get(number)?.as_deref()
    }

    pub fn term(&self) -> BondedPotential {
        let convert = |(&x, form): (&f64, _)| if let &Coefficient::Angle(_) = form { x.to_radians() } else { x };
        let rows = self.rows.iter().flatten().map(|row| row.iter().zip(self.style.coefficients).map(convert).collect());
        BondedPotential { kind: self.kind, coefficients: rows.collect(), energy: self.style.energy }
    }

    /// The rows of the style's section in a data file, unless a type has no coefficients.
    pub fn data_rows(&self, topology: &Topology) -> Option<String> {
        let row = |number: usize| {
            let values: String = self.row(number)?.iter().map(|value| format!(" {value}")).collect();
            Some(format!("{}{values}\n", number + 1))
        };
        (0..topology[self.kind].types).map(row).collect()
    }
}
