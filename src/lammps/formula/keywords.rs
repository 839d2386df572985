//! The thermo keywords, which formulas know too.

use super::Evaluator;
use super::FormulaValue::{self, Scalar};
use crate::domain::Cell;
use crate::error::{Error, Result};
use crate::lammps::Setup;
use crate::particles::{BondedKind, Group};
use KeywordQuantity::{BondedCount, Count, Energy, Extensive, Intensive, OfCell, OfSetup, Pressure, Steps};

type Measure = fn(&mut Evaluator) -> Result<f64>;

/// How a keyword gets its value. The first three kinds are known without a run, and the others are measured.
enum KeywordQuantity {
    Steps(fn(&Setup) -> u64),
    OfSetup(fn(&Setup) -> f64),
    OfCell(fn(&Cell) -> f64),
    Count(Measure),
    BondedCount(BondedKind),
    Intensive(Measure),
    /// A value that `thermo_modify norm yes` divides by the number of atoms.
    Extensive(Measure),
    /// The sum of the energy terms with these names, which is extensive.
    Energy(&'static [&'static str]),
    /// A component of the pressure tensor, from 1.
    Pressure(usize),
}

pub struct Keyword {
    name: &'static str,
    pub heading: &'static str,
    quantity: KeywordQuantity,
}

const fn keyword(name: &'static str, heading: &'static str, quantity: KeywordQuantity) -> Keyword {
    Keyword { name, heading, quantity }
}

const KEYWORDS: &[Keyword] = &[
    keyword("step", "Step", Steps(|setup| setup.clock.step)),
    keyword("elapsed", "Elapsed", Steps(|setup| setup.clock.step.saturating_sub(setup.clock.span[0]))),
    keyword("elaplong", "Elaplong", Steps(|setup| setup.clock.step.saturating_sub(setup.clock.ramp[0]))),
    keyword("dt", "Dt", OfSetup(|setup| setup.clock.dt)),
    keyword("time", "Time", OfSetup(|setup| setup.clock.time())),
    keyword("cpu", "CPU", Intensive(seconds)),
    keyword("spcpu", "S/CPU", Intensive(steps_per_second)),
    keyword("tpcpu", "T/CPU", Intensive(|evaluator| Ok(steps_per_second(evaluator)? * evaluator.setup.clock.dt))),
    keyword("cpuremain", "CPULeft", Intensive(seconds_left)),
    keyword("atoms", "Atoms", Count(|evaluator| Ok(evaluator.atoms.census(Group::ALL)?.atoms))),
    keyword("bonds", "Bonds", BondedCount(BondedKind::Bond)),
    keyword("angles", "Angles", BondedCount(BondedKind::Angle)),
    keyword("dihedrals", "Diheds", BondedCount(BondedKind::Dihedral)),
    keyword("impropers", "Impros", BondedCount(BondedKind::Improper)),
    keyword("temp", "Temp", Intensive(|evaluator| compute_scalar(evaluator, &evaluator.setup.thermo.temperature))),
    keyword("press", "Press", Intensive(pressure)),
    keyword("pe", "PotEng", Extensive(|evaluator| Ok(evaluator.atoms.energies()?.total()))),
    keyword("ke", "KinEng", Extensive(kinetic_energy)),
    keyword("etotal", "TotEng", Extensive(total_energy)),
    keyword("evdwl", "E_vdwl", Energy(&["vdw"])),
    keyword("ecoul", "E_coul", Energy(&["coulomb"])),
    keyword("epair", "E_pair", Energy(&["vdw", "coulomb", "kspace"])),
    keyword("ebond", "E_bond", Energy(&["bond"])),
    keyword("eangle", "E_angle", Energy(&["angle"])),
    keyword("edihed", "E_dihed", Energy(&["dihedral"])),
    keyword("eimp", "E_impro", Energy(&["improper"])),
    keyword("emol", "E_mol", Energy(&["bond", "angle", "dihedral", "improper"])),
    keyword("elong", "E_long", Energy(&["kspace"])),
    keyword("etail", "E_tail", Extensive(|evaluator| Ok(evaluator.atoms.energies()?.tail))),
    keyword("enthalpy", "Enthalpy", Extensive(enthalpy)),
    keyword("ecouple", "Ecouple", Extensive(|evaluator| Ok(evaluator.setup.reservoir_energy()))),
    keyword("econserve", "Econserve", Extensive(conserved_energy)),
    keyword("vol", "Volume", OfCell(Cell::volume)),
    keyword("density", "Density", Intensive(density)),
    keyword("lx", "Lx", OfCell(|cell| cell.lengths()[0])),
    keyword("ly", "Ly", OfCell(|cell| cell.lengths()[1])),
    keyword("lz", "Lz", OfCell(|cell| cell.lengths()[2])),
    keyword("xlo", "Xlo", OfCell(|cell| cell.low[0])),
    keyword("xhi", "Xhi", OfCell(|cell| cell.high[0])),
    keyword("ylo", "Ylo", OfCell(|cell| cell.low[1])),
    keyword("yhi", "Yhi", OfCell(|cell| cell.high[1])),
    keyword("zlo", "Zlo", OfCell(|cell| cell.low[2])),
    keyword("zhi", "Zhi", OfCell(|cell| cell.high[2])),
    keyword("xy", "Xy", OfCell(|cell| cell.edges()[1][0])),
    keyword("xz", "Xz", OfCell(|cell| cell.edges()[2][0])),
    keyword("yz", "Yz", OfCell(|cell| cell.edges()[2][1])),
    keyword("cella", "Cella", OfCell(|cell| edge_product(cell, 0, 0).sqrt())),
    keyword("cellb", "Cellb", OfCell(|cell| edge_product(cell, 1, 1).sqrt())),
    keyword("cellc", "Cellc", OfCell(|cell| edge_product(cell, 2, 2).sqrt())),
    keyword("cellalpha", "CellAlpha", OfCell(|cell| degrees_between_edges(cell, 1, 2))),
    keyword("cellbeta", "CellBeta", OfCell(|cell| degrees_between_edges(cell, 0, 2))),
    keyword("cellgamma", "CellGamma", OfCell(|cell| degrees_between_edges(cell, 0, 1))),
    keyword("xlat", "Xlat", OfSetup(|setup| setup.lattice.spacings[0])),
    keyword("ylat", "Ylat", OfSetup(|setup| setup.lattice.spacings[1])),
    keyword("zlat", "Zlat", OfSetup(|setup| setup.lattice.spacings[2])),
    keyword("pxx", "Pxx", Pressure(1)),
    keyword("pyy", "Pyy", Pressure(2)),
    keyword("pzz", "Pzz", Pressure(3)),
    keyword("pxy", "Pxy", Pressure(4)),
    keyword("pxz", "Pxz", Pressure(5)),
    keyword("pyz", "Pyz", Pressure(6)),
    keyword("fmax", "Fmax", Intensive(largest_force)),
    keyword("fnorm", "Fnorm", Intensive(force_norm)),
];

pub fn find(name: &str) -> Option<&'static Keyword> {
    KEYWORDS.iter().find(|keyword| keyword.name == name)
}

pub fn names() -> impl Iterator<Item = &'static str> {
    KEYWORDS.iter().map(|keyword| keyword.name)
}

pub fn is_whole_number(name: &str) -> bool {
    find(name).is_some_and(|keyword| matches!(keyword.quantity, Steps(_) | Count(_) | BondedCount(_)))
}

impl Evaluator<'_> {
    pub(super) fn keyword(&mut self, keyword: &Keyword) -> Result<FormulaValue> {
        let name = keyword.name;
        match keyword.quantity {
            Steps(value) => Ok(Scalar(value(self.setup) as f64)),
            OfSetup(value) => Ok(Scalar(value(self.setup))),
            OfCell(property) => self.atoms.cell_property(property).map(Scalar),
            Count(measure) | Intensive(measure) => self.measured(name, &measure),
            BondedCount(kind) => self.measured(name, &|evaluator| {
                Ok(evaluator.atoms.offset_and_total(evaluator.atoms.host()?.topology[kind].tuples.len())[1] as f64)
            }),
            Extensive(measure) => self.measured(name, &|evaluator| Ok(measure(evaluator)? / evaluator.norm_divisor()?)),
            Energy(terms) => self.measured(name, &|evaluator| {
                let energies = evaluator.atoms.energies()?;
                Ok(terms.iter().fold(0.0, |sum, term| sum + energies.named(term)) / evaluator.norm_divisor()?)
            }),
            Pressure(component) => self.measured(name, &|evaluator| {
                evaluator.scalar(&format!("c_{}[{component}]", evaluator.setup.thermo.pressure))
            }),
        }
    }

    /// What extensive values are divided by: the number of atoms under `thermo_modify norm yes`, and otherwise 1.
    pub fn norm_divisor(&mut self) -> Result<f64> {
        Ok(if self.setup.prints_per_atom() { self.atoms.count()?.max(1) as f64 } else { 1.0 })
    }
}

fn compute_scalar(evaluator: &mut Evaluator, compute: &str) -> Result<f64> {
    let refusal = || Error::input(format!("the compute `{compute}` has no single value"));
    evaluator.compute_values(compute)?.scalar.ok_or_else(refusal)
}

fn pressure(evaluator: &mut Evaluator) -> Result<f64> {
    compute_scalar(evaluator, &evaluator.setup.thermo.pressure)
}

fn kinetic_energy(evaluator: &mut Evaluator) -> Result<f64> {
    Ok(0.5 * evaluator.compute_values(&evaluator.setup.thermo.temperature)?.vector.iter().take(3).sum::<f64>())
}

fn total_energy(evaluator: &mut Evaluator) -> Result<f64> {
    Ok(evaluator.atoms.energies()?.total() + kinetic_energy(evaluator)?)
}

fn conserved_energy(evaluator: &mut Evaluator) -> Result<f64> {
    Ok(total_energy(evaluator)? + evaluator.setup.reservoir_energy())
}

fn enthalpy(evaluator: &mut Evaluator) -> Result<f64> {
    let pressure = pressure(evaluator)?;
    Ok(total_energy(evaluator)? + pressure * evaluator.atoms.cell()?.volume() / evaluator.setup.units.pressure)
}

fn density(evaluator: &mut Evaluator) -> Result<f64> {
    let Evaluator { setup, atoms, .. } = evaluator;
    setup.check_masses(atoms.host()?)?;
    Ok(setup.units.density * atoms.census(Group::ALL)?.mass / atoms.cell()?.volume())
}

fn largest_force(evaluator: &mut Evaluator) -> Result<f64> {
    let components = evaluator.atoms.current()?.atoms.iter().flat_map(|atom| atom.force);
    let on_this_rank = components.map(f64::abs).fold(0.0, f64::max);
    Ok(evaluator.atoms.largest([on_this_rank].into_iter()))
}

fn force_norm(evaluator: &mut Evaluator) -> Result<f64> {
    evaluator.atoms.current()?;
    let components = evaluator.atoms.host()?.atoms.iter().flat_map(|atom| atom.force);
    Ok(evaluator.atoms.sum(components.map(|force| [force * force]))[0].sqrt())
}

/// The wall time since the run was launched. It is that of the slowest rank, so that all ranks agree.
fn seconds(evaluator: &mut Evaluator) -> Result<f64> {
    Ok(evaluator.atoms.largest([evaluator.setup.clock.seconds()].into_iter()).max(0.0))
}

fn steps_per_second(evaluator: &mut Evaluator) -> Result<f64> {
    let clock = evaluator.setup.clock;
    Ok(clock.step.saturating_sub(clock.launch_step) as f64 / seconds(evaluator)?.max(f64::MIN_POSITIVE))
}

fn seconds_left(evaluator: &mut Evaluator) -> Result<f64> {
    let clock = evaluator.setup.clock;
    let left = clock.span[1].saturating_sub(clock.step) as f64 / steps_per_second(evaluator)?;
    Ok(if left.is_finite() { left } else { 0.0 })
}

fn edge_product(cell: &Cell, first: usize, second: usize) -> f64 {
    (0..3).map(|axis| cell.edges()[first][axis] * cell.edges()[second][axis]).sum()
}

fn degrees_between_edges(cell: &Cell, first: usize, second: usize) -> f64 {
    let lengths = (edge_product(cell, first, first) * edge_product(cell, second, second)).sqrt();
    (edge_product(cell, first, second) / lengths).acos().to_degrees()
}
