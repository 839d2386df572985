//! Smooth particle-mesh Ewald (Essmann and others, J. Chem. Phys. 103, 8577, 1995).
//!
//! Each block spreads its sources over its brick, as integers, whose sum has no order. The bricks are added to the slabs
//! of the transform, and the potential comes back the same way. A lone block's brick is the mesh itself. Two sets of
//! sources share a transform, as its real and imaginary parts.

mod bricks;
mod cpu;
mod passes;
pub mod splines;
mod stencil;

pub use stencil::{MeshTransfer, derivatives, place_of, powers};

use super::Wanted;
use crate::device::{Buffer, Stream, Window};
use crate::domain::{Cell, Partition};
use crate::error::Result;
use crate::fft::Fft;
use crate::math::{Matrix, Precision};
use crate::particles::array::Array;
use crate::particles::backend::Bound;
use crate::particles::faults::{self, Fault};
use crate::particles::neighbors::post::{Message, Post};
use crate::particles::program::{Sketch, Value};
use crate::particles::registry::{Element, Table};
use crate::particles::setup::check_memory;
use crate::particles::system::{Compiled, System};
use bricks::{Brick, Piece, window};
use passes::Names;
use stencil::{Form, Launch};

#[derive(Clone, Copy)]
pub struct MeshSettings {
    pub points: [usize; 3],
    pub order: usize,
    pub precision: Precision,
    /// The most that are spread at once: 1 or 2.
    pub sets: usize,
    /// The highest derivative that is spread or gathered: 1 or 3.
    pub highest: usize,
    pub largest_source: f64,
    /// Whether 28 bits of that are enough, and no point gets more than 8 of it. Otherwise they are 48 and 2^15.
    pub is_32_bit: bool,
    pub splitting: f64,
    /// The factor on the potential.
    pub strength: f64,
    /// The factor on a wave, from its signed number, the points along its axis and the order.
    pub deconvolution: fn(f64, usize, usize) -> f64,
    /// How far an atom can move between list builds.
    pub drift: f64,
}

impl MeshSettings {
    /// The integer for a source of 1.
    fn scale(&self) -> f64 {
        (1u64 << if self.is_32_bit { 28 } else { 48 }) as f64 / self.largest_source
    }
}

/// A block's memory.
struct Share {
    brick: Array,
    counts: Array,
    /// The pieces of bricks that lie in its slab, in a row, and their sum.
    arrivals: Array,
    pieces: Vec<Piece>,
    slab: Array,
    potentials: Array,
    /// By wave.
    factors: Array,
}

pub struct ParticleMesh {
    fft: Fft,
    names: Names,
    design: MeshSettings,
    /// What all its sweeps have in common.
    form: Form,
    /// By block of all ranks.
    bricks: Vec<Brick>,
    shares: Vec<Share>,
    /// For sources and for potentials.
    posts: [Post; 2],
    add_piece: Option<Compiled>,
    to_complex: Compiled,
    note_factors: Compiled,
    /// That which the factors are for.
    cell: Option<Cell>,
    with_virial: Compiled,
}

fn bound(table: Table, buffer: &Buffer) -> Bound {
    Bound { first: buffer.address(), rows: (buffer.bytes() / table.record()).max(1) as u32, pitch: 0 }
}

fn streams(system: &System) -> Vec<&Stream> {
    system.blocks.iter().map(|block| &block.store.stream).collect()
}

impl ParticleMesh {
    /// Every rank calls this, and the other methods that take the system.
    pub fn new(system: &mut System, design: MeshSettings) -> Result<Self> {
        let MeshSettings { points, order, precision, sets, highest, .. } = design;
        let count = if design.is_32_bit { Element::I32 } else { Element::I64 };
        let bytes = points.iter().product::<usize>() * (sets * count.bytes() + 3 * precision.bytes());
        let what = format!("{} points of the Ewald mesh", points.map(|count| count.to_string()).join(" x "));
        system.machine.comm.agree(check_memory(&system.machine, &what, bytes as f64))?;
        let form =
            Form { spreads: true, highest, sets, precision, order, stored: highest + 1, counts: sets, count, width: 0 };
        let stencils = system.atom_table(Element::of(precision), form.stencil_width())?;
        let ([x, y, z], registry) = (points.map(|count| count as f64), &mut system.registry);
        let axes = points.map(|count| {
            let wave = |n: usize| if 2 * n < count { n as f64 } else { n as f64 - count as f64 };
            let rows: Vec<_> = (0..count).map(wave).map(|n| [n, (design.deconvolution)(n, count, order)]).collect();
            registry.constant(Precision::F64, &rows)
        });
        let spread = 0.25 / design.splitting.powi(2);
        let names = Names {
            constants: registry.allot(&[x, y, z, 1.0 / design.scale(), design.strength, spread]),
            brick: registry.table(Element::F64, 6),
            stencils,
            piece: registry.allot(&[0.0; 7]),
            counts: registry.table(count, sets),
            arrivals: registry.table(count, sets),
            waves: registry.table(Element::of(precision), 2),
            factors: registry.table(Element::of(precision), 1),
            axes,
        };
        system.upload_constants()?;
        let share = |device| {
            let array = |record| Array::new(device, record, 1);
            Ok(Share {
                brick: array(size_of::<[f64; 6]>())?,
                counts: array(names.counts.record())?,
                arrivals: array(names.counts.record())?,
                pieces: Vec::new(),
                slab: array(names.counts.record())?,
                potentials: array(names.waves.record())?,
                factors: array(names.factors.record())?,
            })
        };
        Ok(Self {
            fft: Fft::new(&system.machine, points, precision)?,
            names,
            design,
            form,
            bricks: Vec::new(),
            shares: system.machine.devices.iter().map(share).collect::<Result<_>>()?,
            posts: [Post::new(system)?, Post::new(system)?],
            add_piece: (system.all_blocks() > 1).then(|| system.compile(names.add_piece())).transpose()?,
            to_complex: system.compile(names.to_complex())?,
            note_factors: system.compile(names.note_factors())?,
            cell: None,
            with_virial: system.compile(names.multiply(Wanted::Virial))?,
        })
    }

    /// For sources with derivatives up to the `highest`, which is at most 2.
    pub fn spreader(&self, system: &mut System, highest: usize, sets: usize) -> Result<MeshTransfer> {
        self.sweep(system, Form { spreads: true, highest, sets, ..self.form })
    }

    /// For derivatives up to the `highest`, which is 1 or 3.
    pub fn gatherer(&self, system: &mut System, highest: usize, sets: usize) -> Result<MeshTransfer> {
        self.sweep(system, Form { spreads: false, highest, sets, ..self.form })
    }

    fn sweep(&self, system: &mut System, form: Form) -> Result<MeshTransfer> {
        let width = form.sets * derivatives(form.highest);
        let table = system.atom_table(Element::of(form.precision), width)?;
        MeshTransfer::new(system, table, Form { width, ..form })
    }

    /// Notes the atom's stencil on each of the `meshes`, as a pass must before any sweep at new positions.
    pub fn place<'a>(kernel: &Sketch, meshes: impl IntoIterator<Item = &'a Self>) {
        let fits = meshes.into_iter().flat_map(|mesh| mesh.names.place(kernel, mesh.form));
        faults::report(kernel, fits.map(|fits| (Fault::TooFast, fits)));
    }

    /// Those of the mesh's coordinates, which count points.
    pub fn gradients(&self, kernel: &Sketch) -> Matrix<Value> {
        self.names.gradients(kernel)
    }

    /// The memory of one block.
    pub fn bytes(&self, block: usize) -> usize {
        let Share { counts, arrivals, slab, potentials, factors, .. } = &self.shares[block];
        self.fft.bytes(block)
            + [counts, arrivals, slab, potentials, factors].iter().map(|array| array.buffer.bytes()).sum::<usize>()
    }

    pub fn lists_rebuilt(&mut self, system: &mut System, partition: &Partition) -> Result<()> {
        let MeshSettings { points, order, drift, .. } = self.design;
        let (count, complex) = (self.names.counts.record(), self.names.waves.record());
        let margins = system.cell().widths().map(|across| drift / across + 1e-9);
        let bricks: Vec<_> =
            partition.boxes.iter().map(|&bounds| Brick::around(bounds, margins, points, order)).collect();
        if bricks == self.bricks {
            return Ok(());
        }
        let [mut from_bricks, mut to_slabs, mut from_slabs, mut to_bricks] = [const { Vec::new() }; 4];
        for ((block, own), share) in system.own_blocks().enumerate().zip(&mut self.shares) {
            let (stream, brick, planes) = (&system.blocks[block].store.stream, bricks[own], self.fft.planes(own));
            share.brick.upload(stream, &[brick.first, brick.size].map(|part| part.map(|count| count as f64)))?;
            share.counts.reserve(stream, brick.volume(), 0)?;
            stream.fill(&share.counts.buffer, 0)?;
            share.pieces.clear();
            if bricks.len() == 1 {
                break;
            }
            let (slab, mut arrived) = ([points[0], points[1], planes.len()], 0);
            for (other, theirs) in bricks.iter().enumerate() {
                let message = |number, window, extent| Message { block, other, number, window, extent };
                for (number, piece) in brick.pieces(points, self.fft.planes(other)).iter().enumerate() {
                    from_bricks.push(message(number, window(brick.size, piece.in_brick, count), piece.extent(count)));
                    to_bricks.push(message(number, window(brick.size, piece.in_brick, complex), piece.extent(complex)));
                }
                for (number, piece) in theirs.pieces(points, planes.clone()).into_iter().enumerate() {
                    to_slabs.push(message(
                        number,
                        Window { offset: arrived * count, ..Window::packed(piece.extent(count)) },
                        piece.extent(count),
                    ));
                    from_slabs.push(message(number, window(slab, piece.in_slab, complex), piece.extent(complex)));
                    arrived += piece.volume();
                    share.pieces.push(piece);
                }
            }
            share.arrivals.reserve(stream, arrived, 0)?;
            share.slab.reserve(stream, slab.iter().product(), 0)?;
            stream.fill(&share.slab.buffer, 0)?;
            share.potentials.reserve(stream, brick.volume(), 0)?;
        }
        for (block, share) in system.blocks.iter_mut().zip(&self.shares) {
            block.store.bind(self.names.brick, share.brick.bound());
        }
        self.bricks = bricks;
        self.posts[0].aim(system, from_bricks, to_slabs)?;
        self.posts[1].aim(system, from_slabs, to_bricks)
    }

    /// Gives the atoms the derivatives of the potential of the sources.
    pub fn solve(&mut self, system: &mut System, sources: &MeshTransfer, derivatives: &MeshTransfer) -> Result<()> {
        if self.cell.replace(*system.cell()) != Some(*system.cell()) {
            for (block, share) in self.shares.iter_mut().enumerate() {
                let (store, waves) =
                    (&mut system.blocks[block].store, bound(self.names.waves, self.fft.spectrum(block)));
                share.factors.reserve(&store.stream, waves.rows as usize, 0)?;
                store.bind(self.names.factors, share.factors.bound());
            }
            self.over_waves(system, self.note_factors)?;
        }
        self.add_sources(system, sources)?;
        self.fft.filter(&streams(system), &Vec::from_iter(self.shares.iter().map(|share| &share.factors.buffer)))?;
        self.interpolate(system, derivatives)
    }

    /// The first half of that, wave by wave. Gives the virial, if the `wanted` asks for it.
    pub fn spread(&mut self, system: &mut System, sweep: &MeshTransfer, wanted: Wanted) -> Result<Option<[f64; 6]>> {
        self.add_sources(system, sweep)?;
        self.fft.forward(&streams(system))?;
        let multiply =
            if wanted == Wanted::Virial { self.with_virial } else { system.compile(self.names.multiply(wanted))? };
        self.over_waves(system, multiply)?;
        let totals = (wanted == Wanted::Virial).then(|| system.look(Some(multiply))).transpose()?;
        Ok(totals.map(|report| std::array::from_fn(|part| report.totals[part])))
    }

    /// The second half.
    pub fn gather(&mut self, system: &mut System, sweep: &MeshTransfer) -> Result<()> {
        self.fft.backward(&streams(system))?;
        self.interpolate(system, sweep)
    }

    fn over_waves(&self, system: &mut System, pass: Compiled) -> Result<()> {
        for (block, own) in system.own_blocks().enumerate() {
            let ([nx, _, nz], rows) = (self.design.points, self.fft.rows(own));
            system.blocks[block].store.bind(self.names.waves, bound(self.names.waves, self.fft.spectrum(block)));
            system.registry.set(self.names.piece, &[nx, rows.len(), nz, 0, rows.start, 0].map(|count| count as f64));
            system.run_on(block, pass, nx * rows.len() * nz)?;
        }
        Ok(())
    }

    fn interpolate(&mut self, system: &mut System, sweep: &MeshTransfer) -> Result<()> {
        self.posts[1].send(system, |block| [self.fft.mesh(block), &self.shares[block].potentials.buffer])?;
        self.run(system, sweep, |block| {
            if self.add_piece.is_some() { &self.shares[block].potentials.buffer } else { self.fft.mesh(block) }
        })
    }

    fn run<'a>(&self, system: &System, sweep: &MeshTransfer, brick: impl Fn(usize) -> &'a Buffer) -> Result<()> {
        system.gpus_first().try_for_each(|block| {
            let store = &system.blocks[block].store;
            let launch = Launch {
                stencils: store.array(self.names.stencils).address(),
                rows: store.array(sweep.table).address(),
                brick: brick(block).address(),
                scale: self.design.scale(),
                points: self.design.points.map(|count| count as u32),
                size: self.bricks[system.own_blocks().start + block].size.map(|count| count as u32),
                atoms: store.owned as u32,
            };
            sweep.run(system, block, &launch)
        })
    }

    /// Leaves them in the mesh of the transform.
    fn add_sources(&mut self, system: &mut System, sweep: &MeshTransfer) -> Result<()> {
        self.run(system, sweep, |block| &self.shares[block].counts.buffer)?;
        let (names, [nx, ny, _]) = (self.names, self.design.points);
        self.posts[0].send(system, |block| [&self.shares[block].counts.buffer, &self.shares[block].arrivals.buffer])?;
        for ((block, own), share) in system.own_blocks().enumerate().zip(&self.shares) {
            let store = &mut system.blocks[block].store;
            store.bind(names.waves, bound(names.waves, self.fft.mesh(block)));
            store.bind(names.counts, share.counts.bound());
            if let Some(add_piece) = self.add_piece {
                store.stream.fill(&share.counts.buffer, 0)?;
                store.bind(names.counts, share.slab.bound());
                store.bind(names.arrivals, share.arrivals.bound());
                let mut first = 0;
                for piece @ &Piece { size: [nx, ny, nz], in_slab: [x, y, z], .. } in &share.pieces {
                    system.registry.set(names.piece, &[nx, ny, nz, x, y, z, first].map(|count| count as f64));
                    system.run_on(block, add_piece, piece.volume())?;
                    first += piece.volume();
                }
            }
            system.run_on(block, self.to_complex, nx * ny * self.fft.planes(own).len())?;
        }
        Ok(())
    }
}
