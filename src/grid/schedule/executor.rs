//! Runs the phases of a schedule on all of a rank's blocks.

use super::{BlockPart, FusedStencil, GridOperation, PassArguments, Phase, compute_and_start_exchange};
use crate::comm::InFlight;
use crate::device::Stream;
use crate::error::Result;
use crate::grid::block::Block;
use crate::grid::boundary::BoundaryConditions;
use crate::grid::cpu::CpuStencil;
use crate::grid::gpu::StencilKernels;
use crate::grid::{Boundary, Fields, Moment, Parameters, Reducer, Statistics};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

/// A [`GridOperation`] that is ready to run.
enum Action {
    /// `number` counts the stencils of a step, and `exchange` is the number of one of the fields' halo exchanges.
    Stencil {
        number: usize,
        exchange: Option<usize>,
    },
    Boundary {
        fields: Range<usize>,
        exchange: usize,
    },
    Reduce(Reducer),
}

pub struct Executor {
    /// The actions of each phase.
    phases: Vec<Vec<Action>>,
    stencils: Vec<FusedStencil>,
    on_cpu: Vec<CpuStencil>,
    /// The kernels of each block that is on a GPU.
    kernels: Vec<Option<Arc<StencilKernels>>>,
    boundaries: BoundaryConditions,
    /// For each halo exchange, the proof that it has started, until it is finished.
    in_flight: Vec<Option<InFlight>>,
}

/// Takes the results of a reduction, and may change the parameters of the operations that follow it.
type Feedback<'a> = dyn Fn(&[Statistics], &mut Parameters) + 'a;

impl Executor {
    /// Compiles and tunes the kernels. They are timed on the present fields with the parameters `trial`, which must
    /// leave the fields finite. Every rank calls this.
    pub fn new(fields: &mut Fields, phases: Vec<Phase>, boundaries: Vec<Boundary>, trial: &Parameters) -> Result<Self> {
        let mut stencils = Vec::new();
        let mut prepare = |operation| match operation {
            GridOperation::Stencil(stencil) => {
                let has_its_arrays = stencil.is_in_place || fields.shape.arrays == 2;
                assert!(has_its_arrays && stencil.fits(fields.shape.fields, fields.cut.ghosts), "a stencil must fit");
                let exchange = stencil.is_exchanged.then(|| fields.exchange_for(&stencil.stored())).transpose()?;
                stencils.push(stencil);
                Ok(Action::Stencil { number: stencils.len() - 1, exchange })
            }
            GridOperation::Boundary(stored) => {
                fields.exchange_for(&stored).map(|exchange| Action::Boundary { fields: stored, exchange })
            }
            GridOperation::Reduce(terms) => {
                let moments = vec![Moment::Value; terms.stores];
                Reducer::new(fields, terms, moments).map(Action::Reduce)
            }
        };
        let phases = phases.into_iter().map(|phase| phase.operations.into_iter().map(&mut prepare).collect());
        let phases = phases.collect::<Result<_>>()?;
        Ok(Self {
            phases,
            kernels: fields.per_gpu(|block, gpu| StencilKernels::tuned(gpu, fields, block, &stencils, trial))?,
            on_cpu: stencils.iter().map(CpuStencil::new).collect(),
            stencils,
            boundaries: BoundaryConditions::new(fields, boundaries)?,
            in_flight: fields.exchanges.iter().map(|_| None).collect(),
        })
    }

    pub fn phases(&self) -> usize {
        self.phases.len()
    }

    /// Each stencil of a step has a stamp of its own.
    pub fn stamps_per_step(&self) -> usize {
        self.stencils.len()
    }

    /// Whether a step reports the largest signal speed.
    pub fn reports_speed(&self) -> bool {
        self.stencils.iter().any(|stencil| stencil.last().has_speed())
    }

    /// A line for the log about the kernel of this rank's first GPU.
    pub fn describe(&self) -> Option<String> {
        self.kernels.iter().flatten().next().map(|kernels| kernels.describe())
    }

    /// Runs a phase of the step whose stamps start at `first_stamp`, and returns how long the devices waited for halos.
    /// Every rank calls this.
    pub fn run_phase(
        &mut self,
        fields: &mut Fields,
        phase: usize,
        parameters: &mut Parameters,
        first_stamp: usize,
        feedback: &Feedback,
    ) -> Result<Duration> {
        let waited = self.run_actions(fields, phase, 0, parameters, first_stamp, feedback);
        fields.machine.comm.or_abort(waited)
    }

    /// Brings fields that were stored from outside into the state that a step would leave: with their boundary
    /// conditions applied, and with the auxiliary fields that follow the last update computed. Their halos must be
    /// fresh, and the `parameters` must be those of the last phase. Every rank calls this.
    pub fn refresh_boundaries(&mut self, fields: &mut Fields, parameters: &mut Parameters) -> Result<()> {
        let mut refresh = || {
            self.boundaries.apply(fields, 0..fields.shape.halo_fields, PassArguments { parameters, stamp: 0 })?;
            let last_phase = self.phases.len() - 1;
            let Some(last_update) = self.phases[last_phase].iter().rposition(
                |action| matches!(action, Action::Stencil { number, .. } if !self.stencils[*number].is_in_place),
            ) else {
                return Ok(());
            };
            if self.stencils.iter().any(|stencil| stencil.stored().len() < fields.shape.fields) {
                // A field that no stencil stores is read from either array.
                fields.blocks.iter().try_for_each(Block::duplicate)?;
            }
            // The action after the update applies its boundary conditions, which is done.
            self.run_actions(fields, last_phase, last_update + 2, parameters, 0, &|_, _| {}).map(drop)
        };
        let refreshed = refresh();
        fields.machine.comm.or_abort(refreshed)
    }

    fn run_actions(
        &mut self,
        fields: &mut Fields,
        phase: usize,
        first_action: usize,
        parameters: &mut Parameters,
        first_stamp: usize,
        feedback: &Feedback,
    ) -> Result<Duration> {
        let (mut waited, mut stamp) = (Duration::ZERO, first_stamp);
        for action in &self.phases[phase][first_action..] {
            match *action {
                Action::Stencil { number, exchange } => {
                    stamp = first_stamp + number;
                    let started = self.run_stencil(fields, number, exchange, PassArguments { parameters, stamp })?;
                    exchange.into_iter().zip(started).for_each(|(slot, proof)| self.in_flight[slot] = Some(proof));
                }
                Action::Boundary { fields: ref stored, exchange } => {
                    if let Some(in_flight) = self.in_flight[exchange].take() {
                        waited += fields.exchanges[exchange].1.finish(in_flight, &fields.blocks)?;
                    }
                    self.boundaries.apply(fields, stored.clone(), PassArguments { parameters, stamp })?;
                }
                Action::Reduce(ref reducer) => feedback(&reducer.reduce(fields, parameters)?, parameters),
            }
        }
        Ok(waited)
    }

    fn run_stencil(
        &self,
        fields: &mut Fields,
        number: usize,
        exchange: Option<usize>,
        arguments: PassArguments,
    ) -> Result<Option<InFlight>> {
        let stencil = &self.stencils[number];
        if !stencil.is_in_place {
            fields.swap_arrays();
        }
        let Fields { machine, blocks, exchanges, .. } = fields;
        let grain = |block: usize| self.kernels[block].as_ref().map_or(Block::GRAIN, |kernels| kernels.grain(number));
        let compute = |block_number: usize, part: BlockPart, stream: &Stream, poll: &mut dyn FnMut()| {
            let block = &blocks[block_number];
            for region in block.regions(part, grain(block_number)) {
                match &self.kernels[block_number] {
                    // SAFETY: `new` has checked that the stencil fits these blocks, and made its kernel for them.
                    Some(kernels) => unsafe { kernels.launch(number, stencil, block, stream, &region, arguments)? },
                    // SAFETY: the stencil fits, as above. An exchange that is in flight writes only ghosts, and the
                    // schedule has finished each exchange whose ghosts this region reads.
                    None => unsafe { self.on_cpu[number].run(stencil, machine, block, &region, arguments, poll) },
                }
            }
            block.wrap(block.thin_axes().map(|is_thin| is_thin && stencil.is_exchanged))
        };
        let has_interior = |block: usize| blocks[block].split(grain(block)).is_some();
        let exchange = exchange.map(|exchange| &mut exchanges[exchange].1);
        compute_and_start_exchange(machine, blocks, exchange, &has_interior, &compute)
    }
}
