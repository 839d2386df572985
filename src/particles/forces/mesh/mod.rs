//! Smooth particle-mesh Ewald (Essmann and others, J. Chem. Phys. 103, 8577, 1995).
//!
//! Each block spreads its atoms' sources (charges or multipoles) over its *brick*, the box of mesh points that they can
//! touch. Sources are spread as integers, whose sum does not depend on the order. The bricks go to the *owners*, the
//! blocks that hold the Fourier transform, and the potential comes back the same way. Two *sets* of sources can share a
//! solve.
//!
//! A solve only queues work, on the streams that the blocks' stores have at that moment. Like a pass, each of its
//! kernels does nothing once its step has been cancelled.

mod bricks;
mod cpu;
mod kernels;
mod owners;
mod passes;
mod solver;
pub mod splines;
mod stencil;
mod sum;
#[cfg(test)]
mod tests;

pub use stencil::{MeshTransfer, derivative_index, derivatives, powers};

use super::{TENSOR, Wanted};
use crate::comm::ReduceOperation;
use crate::domain::{MeshLoad, Partition};
use crate::error::Result;
use crate::fft::Cancellation;
use crate::math::{Matrix, Precision, Vector};
use crate::particles::backend::BlockStatus;
use crate::particles::faults::{self, AtomFault};
use crate::particles::setup::check_memory;
use crate::particles::{CELL, DeviceArray, DeviceSystem, EntryType, KernelBuilder, PassHandle, Slot, Value};
use bricks::Brick;
use passes::MeshTables;
pub use passes::has_virial;
use solver::{MeshSolver, queues};
use stencil::{FIRST_SPLINE, TransferShape};

/// Bricks get margins that are this much wider than needed, so that a barostat seldom changes them.
const SPARE_MARGIN: f64 = 1.05;

#[derive(Clone, Copy)]
pub struct MeshSettings {
    pub points: [usize; 3],
    pub order: usize,
    pub precision: Precision,
    /// The most sets of sources that are spread at once: 1 or 2.
    pub sets: usize,
    /// The highest derivative that is spread or gathered: 1 or 3.
    pub highest: usize,
    pub largest_source: f64,
    /// Whether sources are summed in 32-bit fixed point. The largest source is then 2^28, and a point may hold 4 times
    /// that. In 64 bits the largest source is 2^48.
    pub is_32_bit: bool,
    pub splitting: f64,
    /// The factor on the potential, such as the Coulomb constant.
    pub strength: f64,
    /// The factor that undoes the splines' smoothing of a wave, from its signed number, the points and the order.
    pub deconvolution: fn(f64, usize, usize) -> f64,
    /// How far an atom can move between list builds.
    pub drift: f64,
}

impl MeshSettings {
    /// The fixed-point value of a source of 1.
    fn scale(&self) -> f64 {
        (1u64 << if self.is_32_bit { 28 } else { 48 }) as f64 / self.largest_source
    }

    fn fixed_point(&self) -> EntryType {
        if self.is_32_bit { EntryType::I32 } else { EntryType::I64 }
    }

    /// The numbers that are stored for one point of a spline: its value and its derivatives. Where only the first
    /// derivative is needed there are none, since computing those splines takes less time than reading them.
    fn spline_width(&self) -> usize {
        if self.highest > 1 { self.highest + 1 } else { 0 }
    }

    /// The entries of an atom's row in the table of stencils.
    fn stencil_width(&self) -> usize {
        FIRST_SPLINE + (3 * (self.order * self.spline_width()).max(1)).next_multiple_of(4)
    }

    /// An upper bound on the memory that all owners take together, with their transposes and messages.
    fn owners_bytes(&self) -> f64 {
        let per_set = 4 * self.fixed_point().bytes() + 10 * self.precision.bytes();
        (self.points.iter().product::<usize>() * (1..=self.sets).sum::<usize>() * per_set) as f64
    }
}

pub struct ParticleMesh {
    tables: MeshTables,
    settings: MeshSettings,
    /// The solver for one set, and perhaps that for two. They are made when the first bricks are known.
    solvers: Vec<MeshSolver>,
    /// Whether the job has only one block, whose brick is the whole mesh.
    is_alone: bool,
    /// The serial number of the partition that the bricks were made for, and their margins.
    fitted: Option<(u64, [f64; 3])>,
    /// For each block, the first point and the size of its brick.
    bricks: Vec<DeviceArray>,
    store_factors: PassHandle,
    with_virial: PassHandle,
    /// The resident components of the virial from the latest [`Self::spread`] that wanted it.
    pub virial: Slot,
}

/// Whether the current step has been cancelled on a `block`, as a pass finds it out.
fn cancellation(system: &DeviceSystem, block: usize) -> Cancellation<'_> {
    let status = &system.blocks[block].store.status.buffer;
    Cancellation::new(status, std::mem::offset_of!(BlockStatus, rebuild_step), system.step)
}

impl ParticleMesh {
    /// Every rank calls this, and the other methods that take the system.
    pub fn new(system: &mut DeviceSystem, settings: MeshSettings) -> Result<Self> {
        let MeshSettings { points, precision, sets, .. } = settings;
        let bytes = points.iter().product::<usize>() * (sets * settings.fixed_point().bytes() + 3 * precision.bytes());
        let what = format!("{} points of the Ewald mesh", points.map(|count| count.to_string()).join(" x "));
        system.machine.comm.agree(check_memory(&system.machine, &what, bytes as f64))?;
        let mut atoms = [system.blocks.iter().map(|block| block.store.owned as i64).sum()];
        system.machine.comm.all_reduce(&mut atoms, ReduceOperation::Sum);
        let stencils = system.atom_table(EntryType::of(precision), settings.stencil_width())?;
        let tables = MeshTables::new(&mut system.registry, &settings, stencils, atoms[0] as f64);
        system.upload_constants()?;
        let (with_virial, virial) =
            (system.compile(tables.multiply(Wanted::Virial))?, system.registry.allot_resident(TENSOR.len()));
        let brick = |device| DeviceArray::new(device, tables.brick.row_bytes(), 1);
        Ok(Self {
            tables,
            settings,
            solvers: Vec::new(),
            is_alone: system.all_blocks() == 1,
            fitted: None,
            bricks: system.machine.devices.iter().map(brick).collect::<Result<_>>()?,
            store_factors: system.compile(tables.store_factors())?,
            with_virial,
            virial,
        })
    }

    /// Compiles the spreading of sources with derivatives up to the `highest`, which is at most 2.
    pub fn spreader(&self, system: &mut DeviceSystem, highest: usize, sets: usize) -> Result<MeshTransfer> {
        MeshTransfer::new(system, TransferShape { spreads: true, highest, sets, mesh: self.settings })
    }

    /// Compiles the gathering of the potential's derivatives up to the `highest`, which is 1 or 3.
    pub fn gatherer(&self, system: &mut DeviceSystem, highest: usize, sets: usize) -> Result<MeshTransfer> {
        MeshTransfer::new(system, TransferShape { spreads: false, highest, sets, mesh: self.settings })
    }

    /// Stores the atom's stencil on each of the `meshes`. A pass must do this before any transfer at new positions.
    pub fn place<'a>(kernel: &KernelBuilder, meshes: impl IntoIterator<Item = &'a Self>) {
        let fits = meshes.into_iter().flat_map(|mesh| mesh.tables.place(kernel, &mesh.settings));
        faults::report(kernel, fits.map(|fits| (AtomFault::TooFast, fits)));
    }

    /// The work of a step with so many `solves`, each for so many `sets` of sources.
    pub fn load(&self, solves: f64, sets: f64) -> MeshLoad {
        let MeshSettings { points, order, precision, .. } = self.settings;
        let (points, order, value_bytes) = (points.map(|count| count as f64), order as f64, precision.bytes() as f64);
        MeshLoad { points, order, value_bytes, sets: sets * solves, solves }
    }

    /// The Cartesian gradients of the three mesh coordinates, which are in units of the mesh spacing.
    pub fn gradients(&self, kernel: &KernelBuilder) -> Matrix<Value> {
        let points = kernel.parameters::<3>(self.tables.constants);
        Vector([0, 1, 2].map(|axis| CELL.reciprocal(kernel)[axis] * points[axis]))
    }

    /// The Cartesian gradient of a function, from its `slopes` by the mesh's coordinates.
    pub fn cartesian(&self, kernel: &KernelBuilder, slopes: Vector<Value>) -> Vector<Value> {
        let axes = self.gradients(kernel);
        (axes[0] * slopes[0]).plus(axes[1], slopes[1]).plus(axes[2], slopes[2])
    }

    pub fn bytes(&self, block: usize) -> usize {
        self.solvers.iter().map(|solver| solver.bytes(block)).sum()
    }

    /// Where the transform runs, as in `on 6 blocks as 3 x 2 pencils`, if there are several blocks.
    pub fn placement(&self) -> Option<String> {
        let owners = self.solvers.first().filter(|_| !self.is_alone)?.fft.owners();
        Some(match (owners.blocks.len(), owners.columns) {
            (1, _) => "on 1 block".into(),
            (count, 1) => format!("on {count} blocks as slabs"),
            (count, columns) => format!("on {count} blocks as {} x {columns} pencils", owners.rows()),
        })
    }

    /// Fits the bricks and the messages to the blocks' boxes, if those have changed. The first call chooses the owners.
    pub fn lists_rebuilt(&mut self, system: &mut DeviceSystem, partition: &Partition) -> Result<()> {
        let settings @ MeshSettings { points, order, drift, .. } = self.settings;
        // A list build cancels the work that was queued for its step and for later ones.
        self.solvers.iter_mut().for_each(|solver| _ = solver.factors_made.take_if(|made| made.1 >= system.step));
        let needed = system.cell().widths().map(|width| drift / width + 1e-9);
        let suits = |margins: [f64; 3]| (0..3).all(|a| (1.0..SPARE_MARGIN.powi(3)).contains(&(margins[a] / needed[a])));
        if self.fitted.is_some_and(|(serial, margins)| self.is_alone || (serial == partition.serial && suits(margins)))
        {
            return Ok(());
        }
        let margins = needed.map(|margin| margin * SPARE_MARGIN);
        let bricks = Vec::from_iter(partition.boxes.iter().map(|&part| Brick::around(part, margins, points, order)));
        self.fitted = Some((partition.serial, margins));
        if self.solvers.is_empty() {
            let owners = owners::choose(system, settings, &bricks)?;
            let solver = |sets| MeshSolver::new(system, settings, sets, owners.clone());
            self.solvers = (1..=settings.sets).map(solver).collect::<Result<_>>()?;
        }
        let local = &bricks[system.local_blocks()];
        for ((block, array), Brick { first, size }) in system.blocks.iter_mut().zip(&mut self.bricks).zip(local) {
            array.upload(&block.store.stream, &[first, size].map(|part| part.map(|count| count as f64)))?;
            block.store.bind(self.tables.brick, &array.buffer);
        }
        self.solvers.iter_mut().try_for_each(|solver| solver.set_bricks(system, &bricks))
    }

    /// Spreads the sources, solves for their potential in reciprocal space, and gathers its derivatives at the atoms.
    pub fn solve(&mut self, system: &mut DeviceSystem, spread: &MeshTransfer, gather: &MeshTransfer) -> Result<()> {
        let solver = &mut self.solvers[spread.shape.sets - 1];
        if system.has_resident_cell() || solver.factors_made.is_none_or(|(cell, _)| cell != *system.cell()) {
            solver.factors_made = Some((*system.cell(), system.step));
            solver.over_waves(system, &self.tables, self.store_factors, false)?;
        }
        solver.transfer(system, spread, self.tables.stencils)?;
        solver.solve(system)?;
        solver.transfer(system, gather, self.tables.stencils)
    }

    /// The first half of [`Self::solve`], up to the potential's spectrum. If the virial or its shares are `wanted`, each
    /// block leaves its part in [`Self::virial`].
    pub fn spread(&mut self, system: &mut DeviceSystem, transfer: &MeshTransfer, wanted: Wanted) -> Result<()> {
        let (solver, is_virial) = (&mut self.solvers[transfer.shape.sets - 1], wanted == Wanted::Virial);
        let multiply = if is_virial { self.with_virial } else { system.compile(self.tables.multiply(wanted))? };
        let multiply = system.keeping_totals(multiply, self.virial);
        solver.transfer(system, transfer, self.tables.stencils)?;
        solver.collect(system)?;
        solver.fft.forward(&queues(system))?;
        solver.over_waves(system, &self.tables, multiply, has_virial(wanted))
    }

    /// Waits for the virial of these sources.
    pub fn virial_of(&mut self, system: &mut DeviceSystem, transfer: &MeshTransfer) -> Result<[f64; 6]> {
        self.spread(system, transfer, Wanted::Virial)?;
        system.all_reduce_sums(self.virial, TENSOR.len())?;
        system.fetch_status()?;
        Ok(std::array::from_fn(|part| system.registry.values[self.virial.0 + part]))
    }

    /// The second half of [`Self::solve`], after [`Self::spread`].
    pub fn gather(&mut self, system: &mut DeviceSystem, transfer: &MeshTransfer) -> Result<()> {
        let solver = &mut self.solvers[transfer.shape.sets - 1];
        solver.fft.backward(&queues(system))?;
        solver.distribute(system)?;
        solver.transfer(system, transfer, self.tables.stencils)
    }
}
