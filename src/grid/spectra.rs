//! Spectra: the squared Fourier amplitudes of some terms, summed over shells of wave number.
//!
//! Two real terms share a complex transform, since a shell holds each wave with its opposite, and their cross terms
//! cancel. An axis that does not count towards the wave number is transformed all the same, padded with zeros. By
//! Parseval's theorem that sums the spectra of its layers. All waves with one wave number along y, a row, lie on one
//! block, and rows are added in order. So the sums do not depend on the layout.

use super::fields::PerGpu;
use super::gpu::{Launch, compact_tile, kernel, point_kernel};
use super::sample::POINTS_PER_PIECE;
use super::shells::{self, Shells, WaveRows};
use super::{Block, FieldShape, FieldTerm, FieldView, Fields, OutputLattice, TracedPass};
use crate::comm::{Exchange, ExchangeBlock, Transfer};
use crate::device::{Argument, Buffer, Kernel, KernelSource};
use crate::error::Result;
use crate::fft::{Fft, FftQueue, MeshOwners, Values};
use crate::math::Float;
use crate::math::real::with_float;

/// A spectrum. Its sum over all shells is the integral of the squares of its `terms`, each times its weight.
pub struct Spectrum {
    pub name: &'static str,
    pub terms: TracedPass,
    pub weights: Vec<f64>,
}

impl Spectrum {
    /// Groups the terms into ones or twos of equal weight, each for one transform.
    pub fn parts(&self) -> Vec<(TracedPass, f64)> {
        let mut first = 0;
        let part = |pair: &[f64]| {
            first += pair.len();
            (self.terms.only(first - pair.len()..first), pair[0])
        };
        self.weights.chunk_by(|a, b| a == b).flat_map(|alike| alike.chunks(2)).map(part).collect()
    }
}

/// The kernel that evaluates one or two terms as the real and imaginary parts of an array.
pub fn terms_source(shape: FieldShape, terms: &TracedPass) -> KernelSource {
    point_kernel(shape, &[], terms, &[kernel!("terms.cu")])
}

/// The terms that share one transform, with the number of their spectrum.
struct TransformPart {
    spectrum: usize,
    weight: f64,
    /// The terms one by one, as the CPU evaluates them.
    terms: Vec<FieldTerm>,
}

pub struct Spectrometer {
    pub shells: Shells,
    spectra: usize,
    parts: Vec<TransformPart>,
    /// One kernel for each part, and then the one that sums over shells.
    kernels: PerGpu<Vec<Kernel>>,
    /// For each block, the values of one part at its points.
    values: Vec<Buffer>,
    /// Moves those values to the planes of the transform.
    exchange: Exchange,
    fft: Fft,
    /// For each block whose GPU sums over shells, the sums of one part.
    squares: Vec<Option<Buffer>>,
}

impl Spectrometer {
    /// Every rank calls this.
    pub fn new(fields: &Fields, spectra: &[Spectrum], shells: Shells) -> Result<Self> {
        let Fields { blocks, machine, shape, decomposition: cut, .. } = fields;
        let (mut parts, mut pairs) = (Vec::new(), Vec::new());
        for (number, spectrum) in spectra.iter().enumerate() {
            assert!(spectrum.terms.stays_within(shape.fields, cut.ghosts));
            for (pair, weight) in spectrum.parts() {
                let terms = pair.stored().map(|term| FieldTerm::derived(pair.only(term..term + 1))).collect();
                parts.push(TransformPart { spectrum: number, weight, terms });
                pairs.push(pair);
            }
        }
        let sources = || pairs.iter().map(|pair| terms_source(*shape, pair)).chain([shells::kernel_source(*shape)]);
        let kernels = fields.compile(&|| sources().collect())?;
        let fft =
            Fft::new(machine, shells.points, Values::Complex, shape.precision, MeshOwners::slabs(0..cut.blocks()))?;
        let array = |block: &Block| Buffer::on(&block.device, 2 * block.region.volume() * shape.precision.bytes());
        let values: Vec<_> = machine.comm.agree(blocks.iter().map(array).collect())?;
        let transfers = transfers(fields, &fft);
        let exchange = machine.once_per_model(0, || {
            Exchange::new(&machine.transport, &exchange_blocks(blocks, &values, &fft), &transfers)
        })?;
        let room =
            |rows: WaveRows| rows.suits_gpu().then(|| Buffer::on(&rows.block.device, rows.sums() * size_of::<f64>()));
        let squares =
            machine.comm.agree(wave_rows(fields, shells, &fft).map(|rows| room(rows).transpose()).collect())?;
        Ok(Self { shells, spectra: spectra.len(), parts, kernels, values, exchange, fft, squares })
    }

    /// The value of each spectrum in each shell. Every rank calls this, and gets the same result.
    pub fn measure(&mut self, view: FieldView) -> Result<Vec<Vec<f64>>> {
        let Fields { machine, geometry, .. } = view.fields;
        let (count, points) = (self.shells.count(), self.shells.points);
        let local_sums = wave_rows(view.fields, self.shells, &self.fft).map(|rows| rows.sums()).sum();
        let mut by_row = vec![vec![0.0; local_sums]; self.spectra];
        for number in 0..self.parts.len() {
            let squares = with_float!(view.fields.shape.precision, F => {
                self.transform::<F>(view, number).and_then(|()| self.squares::<F>(view))
            });
            let TransformPart { spectrum, weight, .. } = self.parts[number];
            let squares = machine.comm.or_abort(squares)?;
            by_row[spectrum].iter_mut().zip(squares).for_each(|(sum, square)| *sum += weight * square);
        }
        // The rows rise from rank to rank.
        let mut totals = vec![0.0; self.spectra * count];
        machine.comm.accumulate(&mut totals, |totals| {
            for (totals, sums) in totals.chunks_mut(count).zip(&by_row) {
                sums.chunks(count).for_each(|row| totals.iter_mut().zip(row).for_each(|(total, sum)| *total += sum));
            }
        });
        let scale = geometry.cell_volume() / points.iter().product::<usize>() as f64;
        Ok((0..count).map(|shell| totals.chunks(count).map(|totals| scale * totals[shell]).collect()).collect())
    }

    fn transform<F: Float>(&mut self, view: FieldView, part: usize) -> Result<()> {
        let Fields { blocks, geometry, .. } = view.fields;
        for (number, (block, values)) in blocks.iter().zip(&self.values).enumerate() {
            if self.shells.points != geometry.points {
                block.stream.fill(self.fft.mesh(number), 0)?;
            }
            let Some(kernels) = &self.kernels[number] else {
                evaluate::<F>(view, block, &self.parts[part].terms, values)?;
                continue;
            };
            let tile = compact_tile(block.layout.size);
            let launch = Launch::new(block, &block.layout.interior(), tile).reporting_to(values);
            let mut arguments = [Argument::of(&launch), block.argument(view.parameters)];
            // SAFETY: these are the kernel's parameters. `new` has checked its terms, and made `values` for this block.
            unsafe { kernels[part].launch(&block.stream, launch.tiles(), &mut arguments)? };
        }
        self.exchange.run(&exchange_blocks(blocks, &self.values, &self.fft))?;
        self.fft.forward(&blocks.iter().map(|block| FftQueue::from(&block.stream)).collect::<Vec<_>>())
    }

    /// The sums of the squared amplitudes in this rank's rows, by row and then by shell. All GPUs work at once.
    fn squares<F: Float>(&self, view: FieldView) -> Result<Vec<f64>> {
        let blocks = || wave_rows(view.fields, self.shells, &self.fft).zip(&self.squares);
        for ((rows, squares), kernels) in blocks().zip(&self.kernels) {
            let Some((squares, kernels)) = squares.as_ref().zip(kernels.as_ref()) else { continue };
            // SAFETY: `new` has made this kernel, the transform and the buffer for the block's GPU.
            unsafe { rows.queue_squares(&kernels[self.parts.len()], squares)? };
        }
        let take = |(rows, squares): (WaveRows, &Option<Buffer>)| match squares {
            Some(squares) => rows.block.download(squares, rows.sums()),
            None => rows.squares_on_host::<F>(view),
        };
        Ok(blocks().map(take).collect::<Result<Vec<_>>>()?.concat())
    }
}

/// The rows of the transform that each of this rank's blocks holds.
fn wave_rows<'a>(fields: &'a Fields, shells: Shells, fft: &'a Fft) -> impl Iterator<Item = WaveRows<'a>> {
    let numbered = fields.blocks.iter().zip(fields.decomposition.blocks_of(fields.machine.comm.rank())).enumerate();
    numbered.map(move |(local, (block, number))| WaveRows {
        shells,
        block,
        rows: fft.waves(number).start[1] as usize..fft.waves(number).end[1] as usize,
        waves: fft.spectrum(local),
    })
}

/// Evaluates one or two terms into a complex array on the CPU, as `kernels/grid/terms.cu` does on a GPU.
fn evaluate<F: Float>(view: FieldView, block: &Block, terms: &[FieldTerm], array: &Buffer) -> Result<()> {
    let lattice = OutputLattice::whole(&view.fields.geometry);
    block.region.pieces(POINTS_PER_PIECE).try_for_each(|piece| {
        let mut pairs = vec![[F::of(0.0); 2]; piece.volume()];
        for (half, term) in terms.iter().enumerate() {
            let values = view.evaluate::<F>(block, term, &lattice, &piece)?;
            pairs.iter_mut().zip(values).for_each(|(pair, value)| pair[half] = value);
        }
        let (window, extent) = piece.window_in(&block.region, size_of::<[F; 2]>());
        block.stream.upload((array, window), bytemuck::cast_slice(&pairs), extent)
    })
}

/// The buffers that the exchange joins: each block's values, and then each block's mesh.
fn exchange_blocks<'a>(blocks: &'a [Block], values: &'a [Buffer], fft: &'a Fft) -> Vec<ExchangeBlock<'a>> {
    let buffers = values.iter().chain((0..blocks.len()).map(|block| fft.mesh(block)));
    blocks.iter().cycle().zip(buffers).map(|(block, buffer)| block.with_buffer(buffer)).collect()
}

/// This rank's transfers among the [`exchange_blocks`].
fn transfers(fields: &Fields, fft: &Fft) -> Vec<Transfer> {
    let (cut, rank, element) = (&fields.decomposition, fields.machine.comm.rank(), 2 * fields.shape.precision.bytes());
    let first_mesh = cut.blocks_of(rank).len();
    let transfer = |(from, to): (usize, usize)| {
        let (held, mesh) = (cut.block(from), fft.points(to));
        let common = held.intersection(&mesh)?;
        let [(source, extent), (target, _)] = [held, mesh].map(|whole| common.window_in(&whole, element));
        let (from, to) = (cut.endpoint(rank, 0, from, source), cut.endpoint(rank, first_mesh, to, target));
        Some(Transfer { from, to, extent })
    };
    cut.pairs_of(rank).filter_map(transfer).collect()
}
