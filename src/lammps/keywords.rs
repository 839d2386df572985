//! The thermo keywords, which formulas know too.

use super::System;
use crate::domain::Cell;
use crate::error::{Error, Result};
use crate::particles::BondedKind;
use crate::particles::Group;
use Measure::{Count, Energy, Extensive, Intensive, OfCell, OfClock, Pressure, Step};

type Probe = fn(&mut System) -> Result<f64>;

#[derive(Clone, Copy)]
enum Measure {
    /// A whole number that is known without a run.
    Step(fn(&System) -> u64),
    OfClock(fn(&System) -> f64),
    OfCell(fn(&Cell) -> f64),
    Count(Probe),
    Intensive(Probe),
    /// It is divided by the number of atoms under `norm yes`, as the next is.
    Extensive(Probe),
    /// The sum of the energies with these names.
    Energy(&'static [&'static str]),
    Pressure(usize),
}

/// Its name, its heading and its value.
#[derive(Clone, Copy)]
pub struct Keyword(pub &'static str, pub &'static str, Measure);

const KEYWORDS: &[Keyword] = &[
    Keyword("step", "Step", Step(|own| own.clock.step)),
    Keyword("elapsed", "Elapsed", Step(|own| own.clock.step.saturating_sub(own.clock.span[0]))),
    Keyword("elaplong", "Elaplong", Step(|own| own.clock.step.saturating_sub(own.clock.ramp[0]))),
    Keyword("dt", "Dt", OfClock(|own| own.clock.dt)),
    Keyword("time", "Time", OfClock(|own| own.clock.time())),
    Keyword("cpu", "CPU", Intensive(|own| Ok(seconds(own)))),
    Keyword("spcpu", "S/CPU", Intensive(|own| Ok(rate(own)))),
    Keyword("tpcpu", "T/CPU", Intensive(|own| Ok(rate(own) * own.clock.dt))),
    Keyword("cpuremain", "CPULeft", Intensive(seconds_left)),
    Keyword("atoms", "Atoms", Count(|own| Ok(own.atoms()? as f64))),
    Keyword("bonds", "Bonds", Count(|own| Ok(own.roll()?.topology[BondedKind::Bond].count(&own.comm) as f64))),
    Keyword("angles", "Angles", Count(|own| Ok(own.roll()?.topology[BondedKind::Angle].count(&own.comm) as f64))),
    Keyword("dihedrals", "Diheds", Count(|own| Ok(own.roll()?.topology[BondedKind::Dihedral].count(&own.comm) as f64))),
    Keyword("impropers", "Impros", Count(|own| Ok(own.roll()?.topology[BondedKind::Improper].count(&own.comm) as f64))),
    Keyword("temp", "Temp", Intensive(|own| scalar(own, &own.thermo.temperature.clone()))),
    Keyword("press", "Press", Intensive(|own| scalar(own, &own.thermo.pressure.clone()))),
    Keyword("pe", "PotEng", Extensive(potential)),
    Keyword("ke", "KinEng", Extensive(kinetic)),
    Keyword("etotal", "TotEng", Extensive(total)),
    Keyword("evdwl", "E_vdwl", Energy(&["vdw"])),
    Keyword("ecoul", "E_coul", Energy(&["coulomb"])),
    Keyword("epair", "E_pair", Energy(&["vdw", "coulomb", "kspace"])),
    Keyword("ebond", "E_bond", Energy(&["bond"])),
    Keyword("eangle", "E_angle", Energy(&["angle"])),
    Keyword("edihed", "E_dihed", Energy(&["dihedral"])),
    Keyword("eimp", "E_impro", Energy(&["improper"])),
    Keyword("emol", "E_mol", Energy(&["bond", "angle", "dihedral", "improper"])),
    Keyword("elong", "E_long", Energy(&["kspace"])),
    Keyword("etail", "E_tail", Extensive(|own| Ok(own.tally()?.tail))),
    Keyword("enthalpy", "Enthalpy", Extensive(enthalpy)),
    Keyword("ecouple", "Ecouple", Extensive(|own| Ok(own.energy_of_reservoirs()))),
    Keyword("econserve", "Econserve", Extensive(|own| Ok(total(own)? + own.energy_of_reservoirs()))),
    Keyword("vol", "Volume", OfCell(Cell::volume)),
    Keyword("density", "Density", Intensive(density)),
    Keyword("lx", "Lx", OfCell(|cell| cell.lengths()[0])),
    Keyword("ly", "Ly", OfCell(|cell| cell.lengths()[1])),
    Keyword("lz", "Lz", OfCell(|cell| cell.lengths()[2])),
    Keyword("xlo", "Xlo", OfCell(|cell| cell.low[0])),
    Keyword("xhi", "Xhi", OfCell(|cell| cell.high[0])),
    Keyword("ylo", "Ylo", OfCell(|cell| cell.low[1])),
    Keyword("yhi", "Yhi", OfCell(|cell| cell.high[1])),
    Keyword("zlo", "Zlo", OfCell(|cell| cell.low[2])),
    Keyword("zhi", "Zhi", OfCell(|cell| cell.high[2])),
    Keyword("xy", "Xy", OfCell(|cell| cell.edges()[1][0])),
    Keyword("xz", "Xz", OfCell(|cell| cell.edges()[2][0])),
    Keyword("yz", "Yz", OfCell(|cell| cell.edges()[2][1])),
    Keyword("cella", "Cella", OfCell(|cell| product(cell, 0, 0).sqrt())),
    Keyword("cellb", "Cellb", OfCell(|cell| product(cell, 1, 1).sqrt())),
    Keyword("cellc", "Cellc", OfCell(|cell| product(cell, 2, 2).sqrt())),
    Keyword("cellalpha", "CellAlpha", OfCell(|cell| degrees(cell, 1, 2))),
    Keyword("cellbeta", "CellBeta", OfCell(|cell| degrees(cell, 0, 2))),
    Keyword("cellgamma", "CellGamma", OfCell(|cell| degrees(cell, 0, 1))),
    Keyword("xlat", "Xlat", OfClock(|own| own.lattice.spacings[0])),
    Keyword("ylat", "Ylat", OfClock(|own| own.lattice.spacings[1])),
    Keyword("zlat", "Zlat", OfClock(|own| own.lattice.spacings[2])),
    Keyword("pxx", "Pxx", Pressure(0)),
    Keyword("pyy", "Pyy", Pressure(1)),
    Keyword("pzz", "Pzz", Pressure(2)),
    Keyword("pxy", "Pxy", Pressure(3)),
    Keyword("pxz", "Pxz", Pressure(4)),
    Keyword("pyz", "Pyz", Pressure(5)),
    Keyword("fmax", "Fmax", Intensive(largest_force)),
    Keyword("fnorm", "Fnorm", Intensive(force_norm)),
];

pub fn find(name: &str) -> Option<Keyword> {
    KEYWORDS.iter().copied().find(|own| own.0 == name)
}

pub fn names() -> impl Iterator<Item = &'static str> {
    KEYWORDS.iter().map(|own| own.0)
}

impl Keyword {
    pub fn is_whole(self) -> bool {
        matches!(self.2, Step(_) | Count(_))
    }
}

impl System {
    pub(super) fn keyword(&mut self, Keyword(name, _, measure): Keyword) -> Result<f64> {
        match measure {
            Step(value) => Ok(value(self) as f64),
            OfClock(value) => Ok(value(self)),
            OfCell(_) if self.engine.cell_is_unknown => Ok(f64::NAN),
            OfCell(value) => Ok(value(&self.cell()?)),
            Count(probe) | Intensive(probe) => self.measured(name, probe),
            Extensive(probe) => self.measured(name, |system| Ok(probe(system)? / system.divisor()?)),
            Energy(names) => self.measured(name, |system| {
                let totals = system.tally()?;
                Ok(names.iter().fold(0.0, |sum, name| sum + totals.named(name)) / system.divisor()?)
            }),
            Pressure(component) => {
                self.measured(name, |system| system.scalar(&format!("c_{}[{}]", system.thermo.pressure, component + 1)))
            }
        }
    }

    pub fn prints_per_atom(&self) -> bool {
        self.thermo.is_per_atom.unwrap_or(self.units.name == "lj")
    }

    /// Of the values that grow with the system.
    pub(super) fn divisor(&mut self) -> Result<f64> {
        Ok(if self.prints_per_atom() { self.atoms()?.max(1) as f64 } else { 1.0 })
    }
}

fn scalar(system: &mut System, compute: &str) -> Result<f64> {
    system
        .values_of(compute)?
        .scalar
        .ok_or_else(|| Error::input(format!("the compute `{compute}` has no single value")))
}

fn potential(system: &mut System) -> Result<f64> {
    Ok(system.tally()?.total())
}

fn kinetic(system: &mut System) -> Result<f64> {
    Ok(0.5 * system.values_of(&system.thermo.temperature.clone())?.vector.iter().take(3).sum::<f64>())
}

fn total(system: &mut System) -> Result<f64> {
    Ok(potential(system)? + kinetic(system)?)
}

fn enthalpy(system: &mut System) -> Result<f64> {
    let pressure = scalar(system, &system.thermo.pressure.clone())?;
    Ok(total(system)? + pressure * system.cell()?.volume() / system.units.pressure)
}

fn density(system: &mut System) -> Result<f64> {
    system.check_masses()?;
    Ok(system.units.density * system.census(Group::ALL)?.mass / system.cell()?.volume())
}

fn forces(system: &System) -> impl Iterator<Item = f64> {
    system.roll.iter().flat_map(|roll| &roll.atoms).flat_map(|atom| atom.force)
}

fn largest_force(system: &mut System) -> Result<f64> {
    system.present()?;
    Ok(system.largest(forces(system).map(f64::abs)).max(0.0))
}

fn force_norm(system: &mut System) -> Result<f64> {
    system.present()?;
    Ok(system.sum(forces(system).map(|force| [force * force]))[0].sqrt())
}

/// Since the run was taken up. All ranks must come to the same value.
fn seconds(system: &System) -> f64 {
    let has_stepped = system.clock.step > system.clock.started.1;
    system.largest([if has_stepped { system.clock.started.0.elapsed().as_secs_f64() } else { 0.0 }].into_iter())
}

/// In steps per second.
fn rate(system: &System) -> f64 {
    system.clock.step.saturating_sub(system.clock.started.1) as f64 / seconds(system).max(f64::MIN_POSITIVE)
}

fn seconds_left(system: &mut System) -> Result<f64> {
    let left = system.clock.span[1].saturating_sub(system.clock.step) as f64 / rate(system);
    Ok(if left.is_finite() { left } else { 0.0 })
}

fn product(cell: &Cell, first: usize, second: usize) -> f64 {
    (0..3).map(|axis| cell.edges()[first][axis] * cell.edges()[second][axis]).sum()
}

fn degrees(cell: &Cell, first: usize, second: usize) -> f64 {
    let lengths = (product(cell, first, first) * product(cell, second, second)).sqrt();
    (product(cell, first, second) / lengths).acos().to_degrees()
}
