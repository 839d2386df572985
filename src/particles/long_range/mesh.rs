//! Smooth particle-mesh Ewald (Essmann and others, J. Chem. Phys. 103, 8577, 1995).
//!
//! Each block spreads its charges over its brick, as integers, whose sum has no order. The bricks are added to the slabs
//! of the transform, and the potential comes back the same way. A lone block's brick is the mesh itself.

use super::bricks::{Brick, Piece, window};
use super::mesh_passes::Names;
use super::splines::sharpening;
use super::{LongRange, Weight};
use crate::device::{Buffer, Stream, Window};
use crate::domain::Partition;
use crate::domain::fft::Fft;
use crate::error::Result;
use crate::math::Precision;
use crate::particles::array::Array;
use crate::particles::backend::Bound;
use crate::particles::pass::Loop;
use crate::particles::post::{Message, Post};
use crate::particles::registry::Element;
use crate::particles::system::{Compiled, System};

const COUNT: usize = size_of::<i64>();
const COMPLEX: usize = 2 * size_of::<f64>();
/// The integer for the largest charge. A point can hold 2^17 such.
const LARGEST_COUNT: f64 = (1u64 << 46) as f64;

/// A block's memory.
struct Share {
    brick: Array,
    counts: Array,
    /// The pieces of bricks that lie in its slab, in a row, and their sum.
    arrivals: Array,
    pieces: Vec<Piece>,
    slab: Array,
    potentials: Array,
}

pub struct Mesh {
    fft: Fft,
    names: Names,
    points: [usize; 3],
    drift: f64,
    /// By block of all ranks.
    bricks: Vec<Brick>,
    shares: Vec<Share>,
    /// For charges and for potentials.
    posts: [Post; 2],
    spread: Compiled,
    add_piece: Option<Compiled>,
    to_complex: Compiled,
    /// Without and with the virial.
    multiply: [Compiled; 2],
}

fn complex(buffer: &Buffer) -> Bound {
    Bound { first: buffer.address(), rows: (buffer.bytes() / COMPLEX).max(1) as u32, pitch: 0 }
}

fn streams(system: &System) -> Vec<&Stream> {
    system.blocks.iter().map(|block| &block.store.stream).collect()
}

impl Mesh {
    pub fn new(
        system: &mut System,
        wanted: &LongRange,
        (points, order): ([usize; 3], usize),
        drift: f64,
    ) -> Result<(Self, Loop)> {
        let ([x, y, z], registry) = (points.map(|count| count as f64), &mut system.registry);
        let axes = points.map(|count| {
            let wave = |n: usize| if 2 * n <= count { n as f64 } else { n as f64 - count as f64 };
            registry.constant(
                Precision::F64,
                &(0..count).map(wave).map(|n| [n, sharpening(n / count as f64, order)]).collect::<Vec<_>>(),
            )
        });
        let per_charge = LARGEST_COUNT / wanted.largest_charge;
        let names = Names {
            order,
            constants: registry.allot(&[
                x,
                y,
                z,
                order as f64,
                per_charge,
                wanted.coulomb,
                0.25 / wanted.splitting.powi(2),
            ]),
            brick: registry.table(Element::F64, 6),
            piece: registry.allot(&[0.0; 7]),
            counts: registry.table(Element::I64, 1),
            arrivals: registry.table(Element::I64, 1),
            waves: registry.table(Element::F64, 2),
            potentials: registry.table(Element::F64, 2),
            axes,
        };
        system.upload_constants()?;
        let share = |device| {
            let array = |record| Array::new(device, record, 1);
            Ok(Share {
                brick: array(size_of::<[f64; 6]>())?,
                counts: array(COUNT)?,
                arrivals: array(COUNT)?,
                pieces: Vec::new(),
                slab: array(COUNT)?,
                potentials: array(COMPLEX)?,
            })
        };
        let mesh = Self {
            fft: Fft::new(&system.machine, points, Precision::F64)?,
            names,
            points,
            drift,
            bricks: Vec::new(),
            shares: system.machine.devices.iter().map(share).collect::<Result<_>>()?,
            posts: [Post::new(system)?, Post::new(system)?],
            spread: system.compile(names.spread())?,
            add_piece: (system.all_blocks() > 1).then(|| system.compile(names.add_piece())).transpose()?,
            to_complex: system.compile(names.to_complex())?,
            multiply: [
                system.compile(names.multiply(Weight::Plain))?,
                system.compile(names.multiply(Weight::WithVirial))?,
            ],
        };
        Ok((mesh, names.forces()))
    }

    /// The memory of one block.
    pub fn bytes(&self, block: usize) -> usize {
        let Share { counts, arrivals, slab, potentials, .. } = &self.shares[block];
        self.fft.bytes(block)
            + [counts, arrivals, slab, potentials].iter().map(|array| array.buffer.bytes()).sum::<usize>()
    }

    pub fn follow(&mut self, system: &mut System, partition: &Partition) -> Result<()> {
        let (points, margins) = (self.points, system.cell().widths().map(|across| self.drift / across + 1e-9));
        let bricks: Vec<_> =
            partition.boxes.iter().map(|&bounds| Brick::around(bounds, margins, points, self.names.order)).collect();
        if bricks == self.bricks {
            return Ok(());
        }
        let [mut from_bricks, mut to_slabs, mut from_slabs, mut to_bricks] = [const { Vec::new() }; 4];
        for ((block, own), share) in system.own_blocks().enumerate().zip(&mut self.shares) {
            let (stream, brick, planes) = (&system.blocks[block].store.stream, bricks[own], self.fft.planes(own));
            share.brick.upload(stream, &[brick.first, brick.size].map(|part| part.map(|count| count as f64)))?;
            share.counts.reserve(stream, brick.volume(), 0)?;
            share.pieces.clear();
            if bricks.len() == 1 {
                break;
            }
            let (slab, mut arrived) = ([points[0], points[1], planes.len()], 0);
            for (other, theirs) in bricks.iter().enumerate() {
                let message = |number, window, extent| Message { block, other, number, window, extent };
                for (number, piece) in brick.pieces(points, self.fft.planes(other)).iter().enumerate() {
                    from_bricks.push(message(number, window(brick.size, piece.in_brick, COUNT), piece.extent(COUNT)));
                    to_bricks.push(message(number, window(brick.size, piece.in_brick, COMPLEX), piece.extent(COMPLEX)));
                }
                for (number, piece) in theirs.pieces(points, planes.clone()).into_iter().enumerate() {
                    to_slabs.push(message(
                        number,
                        Window { offset: arrived * COUNT, ..Window::packed(piece.extent(COUNT)) },
                        piece.extent(COUNT),
                    ));
                    from_slabs.push(message(number, window(slab, piece.in_slab, COMPLEX), piece.extent(COMPLEX)));
                    arrived += piece.volume();
                    share.pieces.push(piece);
                }
            }
            share.arrivals.reserve(stream, arrived, 0)?;
            share.slab.reserve(stream, slab.iter().product(), 0)?;
            share.potentials.reserve(stream, brick.volume(), 0)?;
        }
        self.bricks = bricks;
        self.posts[0].aim(system, from_bricks, to_slabs)?;
        self.posts[1].aim(system, from_slabs, to_bricks)
    }

    /// Gives the virial, if the `weight` asks for it.
    pub fn solve(&mut self, system: &mut System, weight: Weight) -> Result<Option<[f64; 6]>> {
        self.gather_charges(system)?;
        self.fft.forward(&streams(system))?;
        let multiply = match weight {
            Weight::Virial(_) => system.compile(self.names.multiply(weight))?,
            _ => self.multiply[usize::from(weight == Weight::WithVirial)],
        };
        for (block, own) in system.own_blocks().enumerate() {
            let ([nx, _, nz], rows) = (self.points, self.fft.rows(own));
            system.blocks[block].store.bind(self.names.waves, complex(self.fft.spectrum(block)));
            system.registry.set(self.names.piece, &[nx, rows.len(), nz, 0, rows.start, 0].map(|count| count as f64));
            system.run_on(block, multiply, nx * rows.len() * nz)?;
        }
        let totals = (weight == Weight::WithVirial).then(|| system.look(Some(multiply))).transpose()?;
        self.fft.backward(&streams(system))?;
        self.posts[1].send(system, |block| [self.fft.mesh(block), &self.shares[block].potentials.buffer])?;
        for (number, (block, share)) in system.blocks.iter_mut().zip(&self.shares).enumerate() {
            block.store.bind(
                self.names.potentials,
                complex(if self.add_piece.is_some() { &share.potentials.buffer } else { self.fft.mesh(number) }),
            );
        }
        Ok(totals.map(|report| std::array::from_fn(|part| report.totals[part])))
    }

    fn gather_charges(&mut self, system: &mut System) -> Result<()> {
        let names = self.names;
        for (block, share) in system.blocks.iter_mut().zip(&self.shares) {
            block.store.stream.fill(&share.counts.buffer, 0)?;
            block.store.bind(names.brick, share.brick.bound());
            block.store.bind(names.counts, share.counts.bound());
        }
        system.run(self.spread)?;
        self.posts[0].send(system, |block| [&self.shares[block].counts.buffer, &self.shares[block].arrivals.buffer])?;
        for ((block, own), share) in system.own_blocks().enumerate().zip(&self.shares) {
            let store = &mut system.blocks[block].store;
            store.bind(names.waves, complex(self.fft.mesh(block)));
            if let Some(add_piece) = self.add_piece {
                store.stream.fill(&share.slab.buffer, 0)?;
                store.bind(names.counts, share.slab.bound());
                store.bind(names.arrivals, share.arrivals.bound());
                let mut first = 0;
                for piece @ &Piece { size: [nx, ny, nz], in_slab: [x, y, z], .. } in &share.pieces {
                    system.registry.set(names.piece, &[nx, ny, nz, x, y, z, first].map(|count| count as f64));
                    system.run_on(block, add_piece, piece.volume())?;
                    first += piece.volume();
                }
            }
            system.run_on(block, self.to_complex, self.points[0] * self.points[1] * self.fft.planes(own).len())?;
        }
        Ok(())
    }
}
