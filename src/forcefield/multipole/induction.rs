//! Solves (1 / alpha - T) mu = E for both sets of induced dipoles, where T gives the field of dipoles at other atoms.
//!
//! The preconditioner of the conjugate gradients is Tinker's, z = alpha (2 r + T alpha r) over near pairs. The dot
//! products stay on the devices, and the host waits only once it expects convergence. An iteration past convergence
//! changes nothing. The field of the pairs is summed beside that of the mesh.

use super::Polarization;
use super::conjugate::{POLARIZABILITY, RESIDUAL, SOLUTION, SolverTables, store, vectors};
use super::predictor::{DipoleHistory, Predictor};
use super::real_space::{NEAR, RealSpace, WITHIN_CUTOFF, both_sets};
use super::reciprocal::ReciprocalSpace;
use crate::error::{Error, Result};
use crate::math::{Real, Vector};
use crate::particles::layout::{ID, POSITION};
use crate::particles::{
    DeviceSystem, GhostAtoms, KernelBuilder, Pass, PassBeside, PassHandle, Slot, Target, Value, gathered,
};

/// Debye per elementary charge and angstrom, a factor in Tinker's measure of the residual.
const DEBYE: f64 = 4.803_206_802;

pub struct Induction {
    pub tables: SolverTables,
    pub predictor: Predictor,
    predicts: bool,
    /// Whether the next guess is the solution that a checkpoint held. To improve on it would change the run.
    is_resumed: bool,
    most_iterations: u64,
    /// The number of atoms that can be polarized, and at least 1.
    count: f64,
    /// The tolerance on r.r, and then the value that the search for the worst atom looks for.
    slots: Slot,
    first_residual: PassBeside,
    /// With mutual polarization, the passes that precondition, multiply by the matrix, and update.
    iteration: Option<(PassHandle, PassBeside, PassHandle)>,
    /// The pass that publishes the solution, without and with writing it to the history.
    finish: [PassHandle; 2],
    /// The iterations of the last two solutions.
    recent: [u64; 2],
    pub iterations: u64,
    pub solutions: u64,
}

impl Induction {
    /// Every rank calls this, and the other methods that take the system.
    pub fn new(
        system: &mut DeviceSystem,
        ghosts: &mut GhostAtoms,
        term: &Polarization,
        polarizable_atoms: usize,
        history: DipoleHistory,
        real_space: &RealSpace,
        reciprocal: Option<&ReciprocalSpace>,
    ) -> Result<Self> {
        let (tables, predictor) = (SolverTables::new(system, ghosts)?, Predictor::new(system, history));
        let count = polarizable_atoms.max(1) as f64;
        let slots = system.registry.allot(&[count * (term.tolerance / DEBYE).powi(2), 0.0]);
        let (has_mesh, mutual) = (reciprocal.is_some(), reciprocal.filter(|_| term.is_mutual));
        let first_residual = system.compile_beside(has_mesh, &real_space.first_fields(tables.dipoles), &|kernel| {
            let mesh = reciprocal
                .map(|reciprocal| reciprocal.permanent_field(kernel, kernel.own_row(real_space.poles).vector(1)));
            store(&kernel.own_row(tables.state), SOLUTION, both_sets(&kernel.own_row(tables.dipoles)));
            let residuals = tables.product(kernel, mutual).map(|product| mesh.map_or(-product, |mesh| mesh - product));
            tables.store_residuals(kernel, residuals, Value::of(0.0));
        })?;
        let mut iteration = || -> Result<_> {
            let precondition = Pass::new([&real_space.mutual_field(tables.corrections, NEAR)], |kernel| {
                let state = kernel.own_row(tables.state);
                let smoothed =
                    |set: usize| Vector(gathered(kernel, 3 * set)).plus(vectors(&state, RESIDUAL)[set], Value::of(2.0));
                tables.publish(kernel, reciprocal, [0, 1].map(|set| smoothed(set) * state.get(POLARIZABILITY)));
            });
            let field = real_space.mutual_field(tables.dipoles, WITHIN_CUTOFF);
            let mut multiply =
                system.compile_beside(has_mesh, &[field], &|kernel| tables.multiply(kernel, reciprocal))?;
            let dot_products = system.registry.allot_resident(6);
            multiply.last = system.keeping_totals(multiply.last, dot_products);
            let update =
                Pass::plain(|kernel| tables.update(kernel, kernel.parameters(dot_products), kernel.parameter(slots)));
            Ok((system.compile(precondition)?, multiply, system.compile(update)?))
        };
        let iteration = term.is_mutual.then(&mut iteration).transpose()?;
        // Adding alpha r improves the solution for free. Without iterations, it gives the direct field's dipoles.
        let mut finish = |remembers: bool| {
            system.compile(Pass::plain(|kernel| {
                let state = kernel.own_row(tables.state);
                let of_set = |first: usize, set: usize| vectors(&state, first)[set];
                let dipoles =
                    [0, 1].map(|set| of_set(SOLUTION, set).plus(of_set(RESIDUAL, set), state.get(POLARIZABILITY)));
                tables.publish(kernel, reciprocal, dipoles);
                if remembers {
                    predictor.remember(kernel, dipoles);
                }
            }))
        };
        let (finish, predicts) = ([finish(false)?, finish(true)?], term.is_mutual && term.predicts);
        Ok(Self {
            is_resumed: predicts && !predictor.is_new_step(system),
            tables,
            predictor,
            predicts,
            most_iterations: term.most_iterations,
            count,
            slots,
            first_residual,
            iteration,
            finish,
            recent: [0; 2],
            iterations: 0,
            solutions: 0,
        })
    }

    /// Publishes the first guess, in a pass that runs after [`Predictor::set_weights`].
    pub fn guess(&self, kernel: &KernelBuilder, reciprocal: Option<&ReciprocalSpace>, polarizability: Value) {
        kernel.own_row(self.tables.state).store(POLARIZABILITY, polarizability);
        let dipoles = if self.predicts { self.predictor.guess(kernel) } else { [Vector([Value::of(0.0); 3]); 2] };
        self.tables.publish(kernel, reciprocal, dipoles);
    }

    /// Finds the potential of the permanent multipoles, iterates from the published guess, and publishes the solution.
    /// The mesh's work starts from the latest fork. Returns false if a pruned list has overflowed.
    pub fn solve(
        &mut self,
        system: &mut DeviceSystem,
        ghosts: &mut GhostAtoms,
        reciprocal: &mut Option<ReciprocalSpace>,
    ) -> Result<bool> {
        let (dipoles, corrections) = (self.tables.dipoles, self.tables.corrections);
        let is_iterated = self.iteration.is_some() && !self.is_resumed;
        let first_sums = |system: &mut DeviceSystem| {
            let Some(reciprocal) = reciprocal else { return Ok(()) };
            reciprocal.solve_permanent(system)?;
            if is_iterated { reciprocal.solve_induced(system, false) } else { Ok(()) }
        };
        if self.is_resumed {
            system.on_side_streams(first_sums)?;
            self.is_resumed = system.sync_status(None)?.has_pruned_overflow;
            return Ok(!self.is_resumed);
        }
        if is_iterated {
            ghosts.share(system, dipoles)?;
        }
        system.run_beside(self.first_residual, first_sums)?;
        let (expected, tolerance) = (self.recent[0].min(self.recent[1]), system.registry.values[self.slots.0]);
        let mut queued = 0;
        let iterations = loop {
            let Some((precondition, multiply, update)) = self.iteration else {
                break (!system.sync_status(None)?.has_pruned_overflow).then_some(0);
            };
            system.capture_graph()?;
            ghosts.share(system, corrections)?;
            system.run(precondition)?;
            system.fork()?;
            ghosts.share(system, dipoles)?;
            system.run_beside(multiply, |system| {
                reciprocal.iter_mut().try_for_each(|of| of.solve_induced(system, false))
            })?;
            system.all_reduce(Some(multiply.last))?;
            system.run(update)?;
            system.launch_graph()?;
            queued += 1;
            if queued >= expected {
                let report = system.sync_status(Some(update))?;
                let [d, p, iterations, ..] = report.totals;
                if report.has_pruned_overflow || (d < tolerance && p < tolerance) {
                    break (!report.has_pruned_overflow).then_some(iterations as u64);
                } else if queued >= self.most_iterations || !(d + p).is_finite() {
                    return Err(self.failure(system, if d < p { p } else { d }, queued)?);
                }
            }
        };
        let Some(iterations) = iterations else { return Ok(false) };
        let remembers = self.predictor.is_new_step(system);
        system.run(self.finish[usize::from(remembers)])?;
        if remembers {
            self.predictor.count_step(system);
        }
        self.recent = [iterations, self.recent[0]];
        (self.iterations, self.solutions) = (self.iterations + iterations, self.solutions + 1);
        Ok(true)
    }

    /// The error for dipoles that have not converged, with the atom whose residual is largest. `squares` is r.r.
    fn failure(&self, system: &mut DeviceSystem, squares: f64, iterations: u64) -> Result<Error> {
        let (state, zero, sought) = (self.tables.state, || Value::of(0.0), self.slots.plus(1));
        let mut totals = |finish: &dyn Fn(&KernelBuilder, Value), value: f64| {
            system.registry.set(sought, &[value]);
            let pass = system.compile(Pass::plain(|kernel| {
                let [d, p] = vectors(&kernel.own_row(state), RESIDUAL).map(Vector::squared);
                let infinity = Value::of(f64::INFINITY);
                finish(kernel, Value::select((d + p).less(infinity), d.larger(p), infinity));
            }))?;
            system.totals(pass)
        };
        let worst = totals(&|kernel, square| kernel.put(Target::Largest(0), square), 0.0)?[0];
        let id_if_worst = |kernel: &KernelBuilder, square: Value| {
            let id = Value::select(square.less(kernel.parameter(sought)), zero(), kernel.column(ID));
            kernel.put(Target::Largest(0), id);
        };
        let id = totals(&id_if_worst, worst)?[0];
        let position = |kernel: &KernelBuilder, _| {
            let is_worst = (kernel.column(ID) - kernel.parameter(sought)).abs().less(Value::of(0.5));
            kernel.put_sums(kernel.vector(POSITION).0.map(|x| Value::select(is_worst, x, zero())));
        };
        let [x, y, z, ..] = totals(&position, id)?.map(|part| part as f32);
        let rms = |squares: f64| DEBYE * (squares / self.count).sqrt();
        let (residual, limit, worst) = (rms(squares), rms(system.registry.values[self.slots.0]), DEBYE * worst.sqrt());
        Ok(Error::solution(format!(
            "the induced dipoles at step {} have not converged in {iterations} iteration(s): the residual is \
             {residual:.2e} and `polar-eps` is {limit:.2e}. The worst is atom {id} at ({x:?}, {y:?}, {z:?}), with \
             {worst:.2e}. Atoms may overlap there: minimise first or shorten the time step. If the residual is small, \
             raise `polar-iter`",
            system.step
        )))
    }
}
