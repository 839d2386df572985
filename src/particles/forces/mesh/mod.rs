//! Smooth particle-mesh Ewald (Essmann and others, J. Chem. Phys. 103, 8577, 1995).
//!
//! Each block spreads its atoms' sources (charges or multipoles) over its *brick*, the box of mesh points that they can
//! touch. Sources are spread as integers, whose sum does not depend on the order. The bricks are added into the slabs
//! of the Fourier transform, and the potential comes back the same way. A lone block's brick is the mesh itself. Two
//! *sets* of sources can share a transform, as its real and imaginary parts.

mod bricks;
mod cpu;
mod passes;
pub mod splines;
mod stencil;

pub use stencil::{MeshTransfer, derivative_index, derivatives, powers};

use super::Wanted;
use crate::device::{Stream, Window};
use crate::domain::{Cell, Partition};
use crate::error::Result;
use crate::fft::Fft;
use crate::math::{Matrix, Precision, Vector};
use crate::particles::faults::{self, AtomFault};
use crate::particles::neighbors::exchange::{AtomExchange, BlockMessage};
use crate::particles::setup::check_memory;
use crate::particles::{CELL, DeviceArray, DeviceSystem, EntryType, KernelBuilder, PassHandle, Value};
use bricks::{Brick, BrickPiece, window};
use passes::MeshTables;
use stencil::{FIRST_SPLINE, StencilLaunch, TransferShape};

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
    /// Whether sources are summed in 32-bit fixed point. The largest source is then 2^28, so a point can hold 8 times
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

    /// The numbers that are stored for one point of a spline: its value and its derivatives.
    fn spline_width(&self) -> usize {
        self.highest + 1
    }

    /// The entries of an atom's row in the table of stencils.
    fn stencil_width(&self) -> usize {
        FIRST_SPLINE + (3 * self.order * self.spline_width()).next_multiple_of(4)
    }
}

/// A block's memory. `brick` holds its brick's first point and size, and `sources` the fixed-point sums spread on it.
struct BlockArrays {
    brick: DeviceArray,
    sources: DeviceArray,
    /// The pieces of all bricks that lie in the block's slab, one after another. `slab` is their sum.
    arrivals: DeviceArray,
    pieces: Vec<BrickPiece>,
    slab: DeviceArray,
    potentials: DeviceArray,
    /// The factor that turns each wave of the sources into that of the potential.
    factors: DeviceArray,
}

pub struct ParticleMesh {
    fft: Fft,
    tables: MeshTables,
    settings: MeshSettings,
    /// The brick of each block of all ranks.
    bricks: Vec<Brick>,
    arrays: Vec<BlockArrays>,
    to_slabs: AtomExchange,
    to_bricks: AtomExchange,
    add_piece: Option<PassHandle>,
    to_complex: PassHandle,
    store_factors: PassHandle,
    /// The cell for which the factors were computed.
    cell: Option<Cell>,
    with_virial: PassHandle,
}

fn streams(system: &DeviceSystem) -> Vec<&Stream> {
    system.blocks.iter().map(|block| &block.store.stream).collect()
}

impl ParticleMesh {
    /// Every rank calls this, and the other methods that take the system.
    pub fn new(system: &mut DeviceSystem, settings: MeshSettings) -> Result<Self> {
        let MeshSettings { points, order, precision, sets, .. } = settings;
        let integer = if settings.is_32_bit { EntryType::I32 } else { EntryType::I64 };
        let bytes = points.iter().product::<usize>() * (sets * integer.bytes() + 3 * precision.bytes());
        let what = format!("{} points of the Ewald mesh", points.map(|count| count.to_string()).join(" x "));
        system.machine.comm.agree(check_memory(&system.machine, &what, bytes as f64))?;
        let stencils = system.atom_table(EntryType::of(precision), settings.stencil_width())?;
        let ([x, y, z], registry) = (points.map(|count| count as f64), &mut system.registry);
        let axes = points.map(|count| {
            let wave = |n: usize| if 2 * n < count { n as f64 } else { n as f64 - count as f64 };
            let rows: Vec<_> = (0..count).map(wave).map(|n| [n, (settings.deconvolution)(n, count, order)]).collect();
            registry.constant(Precision::F64, &rows)
        });
        let gaussian_width = 0.25 / settings.splitting.powi(2);
        let tables = MeshTables {
            constants: registry.allot(&[x, y, z, 1.0 / settings.scale(), settings.strength, gaussian_width]),
            brick: registry.table(EntryType::F64, 6),
            stencils,
            piece: registry.allot(&[0.0; 7]),
            sources: registry.table(integer, sets),
            arrivals: registry.table(integer, sets),
            waves: registry.table(EntryType::of(precision), 2),
            factors: registry.table(EntryType::of(precision), 1),
            axes,
        };
        system.upload_constants()?;
        let arrays = |device| {
            let array = |record| DeviceArray::new(device, record, 1);
            Ok(BlockArrays {
                brick: array(size_of::<[f64; 6]>())?,
                sources: array(tables.sources.row_bytes())?,
                arrivals: array(tables.sources.row_bytes())?,
                pieces: Vec::new(),
                slab: array(tables.sources.row_bytes())?,
                potentials: array(tables.waves.row_bytes())?,
                factors: array(tables.factors.row_bytes())?,
            })
        };
        Ok(Self {
            fft: Fft::new(&system.machine, points, precision)?,
            tables,
            settings,
            bricks: Vec::new(),
            arrays: system.machine.devices.iter().map(arrays).collect::<Result<_>>()?,
            to_slabs: AtomExchange::new(system)?,
            to_bricks: AtomExchange::new(system)?,
            add_piece: (system.all_blocks() > 1).then(|| system.compile(tables.add_piece())).transpose()?,
            to_complex: system.compile(tables.to_complex())?,
            store_factors: system.compile(tables.store_factors())?,
            cell: None,
            with_virial: system.compile(tables.multiply(Wanted::Virial))?,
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
        let BlockArrays { sources, arrivals, slab, potentials, factors, .. } = &self.arrays[block];
        self.fft.bytes(block)
            + [sources, arrivals, slab, potentials, factors].iter().map(|array| array.buffer.bytes()).sum::<usize>()
    }

    /// Fits the bricks and the exchanges to the blocks' boxes.
    pub fn lists_rebuilt(&mut self, system: &mut DeviceSystem, partition: &Partition) -> Result<()> {
        let MeshSettings { points, order, drift, .. } = self.settings;
        let (source, complex) = (self.tables.sources.row_bytes(), self.tables.waves.row_bytes());
        let margins = system.cell().widths().map(|width| drift / width + 1e-9);
        let bricks = Vec::from_iter(partition.boxes.iter().map(|&part| Brick::around(part, margins, points, order)));
        if bricks == self.bricks {
            return Ok(());
        }
        let [mut from_bricks, mut to_slabs, mut from_slabs, mut to_bricks] = [const { Vec::new() }; 4];
        for ((block, global), arrays) in system.local_blocks().enumerate().zip(&mut self.arrays) {
            let (stream, brick, planes) = (&system.blocks[block].store.stream, bricks[global], self.fft.planes(global));
            arrays.brick.upload(stream, &[brick.first, brick.size].map(|part| part.map(|count| count as f64)))?;
            arrays.sources.reserve(stream, brick.volume(), 0)?;
            stream.fill(&arrays.sources.buffer, 0)?;
            arrays.pieces.clear();
            if bricks.len() == 1 {
                break;
            }
            let (slab, mut arrived) = ([points[0], points[1], planes.len()], 0);
            for (other, theirs) in bricks.iter().enumerate() {
                let message = |number, window, extent| BlockMessage { block, other, number, window, extent };
                for (number, piece) in brick.pieces(points, self.fft.planes(other)).iter().enumerate() {
                    from_bricks.push(message(number, window(brick.size, piece.in_brick, source), piece.extent(source)));
                    to_bricks.push(message(number, window(brick.size, piece.in_brick, complex), piece.extent(complex)));
                }
                for (number, piece) in theirs.pieces(points, planes.clone()).into_iter().enumerate() {
                    let arrival = Window { offset: arrived * source, ..Window::packed(piece.extent(source)) };
                    to_slabs.push(message(number, arrival, piece.extent(source)));
                    from_slabs.push(message(number, window(slab, piece.in_slab, complex), piece.extent(complex)));
                    arrived += piece.volume();
                    arrays.pieces.push(piece);
                }
            }
            arrays.arrivals.reserve(stream, arrived, 0)?;
            arrays.slab.reserve(stream, slab.iter().product(), 0)?;
            stream.fill(&arrays.slab.buffer, 0)?;
            arrays.potentials.reserve(stream, brick.volume(), 0)?;
        }
        for (block, arrays) in system.blocks.iter_mut().zip(&self.arrays) {
            block.store.bind(self.tables.brick, &arrays.brick.buffer);
        }
        self.bricks = bricks;
        self.to_slabs.set_messages(system, [from_bricks, to_slabs])?;
        self.to_bricks.set_messages(system, [from_slabs, to_bricks])
    }

    /// Spreads the sources, solves for their potential in reciprocal space, and gathers its derivatives at the atoms.
    pub fn solve(&mut self, system: &mut DeviceSystem, spread: &MeshTransfer, gather: &MeshTransfer) -> Result<()> {
        if self.cell.replace(*system.cell()) != Some(*system.cell()) {
            for (block, arrays) in self.arrays.iter_mut().enumerate() {
                let (store, spectrum) = (&mut system.blocks[block].store, self.fft.spectrum(block));
                arrays.factors.reserve(&store.stream, spectrum.bytes() / self.tables.waves.row_bytes(), 0)?;
                store.bind(self.tables.factors, &arrays.factors.buffer);
            }
            self.over_waves(system, self.store_factors)?;
        }
        self.add_sources(system, spread)?;
        self.fft.filter(&streams(system), &Vec::from_iter(self.arrays.iter().map(|arrays| &arrays.factors.buffer)))?;
        self.interpolate(system, gather)
    }

    /// The first half of [`Self::solve`], up to the potential's spectrum. Returns the virial, if that is `wanted`.
    pub fn spread(
        &mut self,
        system: &mut DeviceSystem,
        transfer: &MeshTransfer,
        wanted: Wanted,
    ) -> Result<Option<[f64; 6]>> {
        self.add_sources(system, transfer)?;
        self.fft.forward(&streams(system))?;
        let is_virial = wanted == Wanted::Virial;
        let multiply = if is_virial { self.with_virial } else { system.compile(self.tables.multiply(wanted))? };
        self.over_waves(system, multiply)?;
        let totals = is_virial.then(|| system.sync_status(Some(multiply))).transpose()?;
        Ok(totals.map(|report| std::array::from_fn(|part| report.totals[part])))
    }

    /// The second half of [`Self::solve`], after [`Self::spread`].
    pub fn gather(&mut self, system: &mut DeviceSystem, transfer: &MeshTransfer) -> Result<()> {
        self.fft.backward(&streams(system))?;
        self.interpolate(system, transfer)
    }

    /// Runs a `pass` with a row for each wave of each block's spectrum.
    fn over_waves(&self, system: &mut DeviceSystem, pass: PassHandle) -> Result<()> {
        for (block, global) in system.local_blocks().enumerate() {
            let ([nx, _, nz], rows) = (self.settings.points, self.fft.rows(global));
            system.blocks[block].store.bind(self.tables.waves, self.fft.spectrum(block));
            system.registry.set(self.tables.piece, &[nx, rows.len(), nz, 0, rows.start, 0].map(|count| count as f64));
            system.launch(block, pass, 0..nx * rows.len() * nz)?;
        }
        Ok(())
    }

    fn interpolate(&mut self, system: &mut DeviceSystem, transfer: &MeshTransfer) -> Result<()> {
        self.to_bricks.send(system, |block| [self.fft.mesh(block), &self.arrays[block].potentials.buffer])?;
        self.run_transfer(system, transfer)
    }

    fn run_transfer(&self, system: &DeviceSystem, transfer: &MeshTransfer) -> Result<()> {
        system.gpus_first().try_for_each(|block| {
            let (store, arrays) = (&system.blocks[block].store, &self.arrays[block]);
            let potentials = if self.add_piece.is_some() { &arrays.potentials.buffer } else { self.fft.mesh(block) };
            let launch = StencilLaunch {
                stencils: store.array(self.tables.stencils).address(),
                rows: store.array(transfer.table).address(),
                brick: if transfer.shape.spreads { &arrays.sources.buffer } else { potentials }.address(),
                scale: self.settings.scale(),
                points: self.settings.points.map(|count| count as u32),
                size: self.bricks[system.local_blocks().start + block].size.map(|count| count as u32),
                atoms: store.owned as u32,
            };
            // SAFETY: both tables have a row for each atom, and `lists_rebuilt` has made room for the brick.
            unsafe { transfer.run(system, block, &launch) }
        })
    }

    /// Spreads the sources, and adds them up in the mesh of the transform.
    fn add_sources(&mut self, system: &mut DeviceSystem, transfer: &MeshTransfer) -> Result<()> {
        self.run_transfer(system, transfer)?;
        let (tables, [nx, ny, _]) = (self.tables, self.settings.points);
        self.to_slabs.send(system, |n| [&self.arrays[n].sources.buffer, &self.arrays[n].arrivals.buffer])?;
        for ((block, global), arrays) in system.local_blocks().enumerate().zip(&self.arrays) {
            let store = &mut system.blocks[block].store;
            store.bind(tables.waves, self.fft.mesh(block));
            store.bind(tables.sources, &arrays.sources.buffer);
            if let Some(add_piece) = self.add_piece {
                store.stream.fill(&arrays.sources.buffer, 0)?;
                store.bind(tables.sources, &arrays.slab.buffer);
                store.bind(tables.arrivals, &arrays.arrivals.buffer);
                let mut first = 0;
                for piece @ &BrickPiece { size: [nx, ny, nz], in_slab: [x, y, z], .. } in &arrays.pieces {
                    system.registry.set(tables.piece, &[nx, ny, nz, x, y, z, first].map(|count| count as f64));
                    system.launch(block, add_piece, 0..piece.volume())?;
                    first += piece.volume();
                }
            }
            system.launch(block, self.to_complex, 0..nx * ny * self.fft.planes(global).len())?;
        }
        Ok(())
    }
}
