//! Both sets of induced dipoles, from (1 / alpha - T) mu = E.
//!
//! The method is that of preconditioned conjugate gradients with one round of dot products (Chronopoulos and Gear,
//! J. Comput. Appl. Math. 25, 153, 1989). The preconditioner is Tinker's, z = alpha (2 r + T alpha r) over near pairs.
//! A lone block's kernels read the dot products where the last left them, and the host looks only once it expects the
//! end. An iteration past the end changes nothing.

use super::Polarization;
use super::coupling::{Coupling, both};
use super::geometry::Point;
use super::predictor::Predictor;
use super::reciprocal::Reciprocal;
use crate::error::{Error, Result};
use crate::math::{Real, Vector};
use crate::particles::pass::Pass;
use crate::particles::program::{Line, Sketch, Target, Value};
use crate::particles::registry::{Element, Slot, TOTALS, Table};
use crate::particles::shape::{ID, POSITION};
use crate::particles::{Compiled, Ghosts, System, gathered};

/// The factor on a field in Tinker's measure of the residual.
const DEBYE: f64 = 4.803_206_802;

/// The columns of the state: vectors of both sets, then two numbers of each set, and one of each of the last two.
const SOLUTION: usize = 0;
const RESIDUAL: usize = 6;
const DIRECTION: usize = 12;
/// The matrix times the direction, and times the preconditioned residual.
const IMAGE: usize = 18;
const NEW_IMAGE: usize = 24;
/// r.z and p.A p of the last iteration.
const OVERLAP: usize = 30;
const CURVATURE: usize = 32;
const ITERATIONS: usize = 34;
const POLARIZABILITY: usize = 35;

fn vectors(state: &Line<f64>, first: usize) -> [Point; 2] {
    [0, 3].map(|set| state.vector(first + set))
}

fn store(line: &Line<f64>, first: usize, vectors: [Point; 2]) {
    line.store_all(first, vectors.into_iter().flat_map(|vector| vector.0));
}

fn if_positive(condition: Value, value: Value) -> Value {
    Value::select(Value::of(0.0).less(condition), value, Value::of(0.0))
}

fn quotient(a: Value, b: Value) -> Value {
    if_positive(b.abs(), a / b)
}

/// What its passes refer to.
#[derive(Clone, Copy)]
pub struct Tables {
    /// By atom and ghost: the dipoles whose field is wanted, and alpha times the residuals.
    pub dipoles: Table,
    corrections: Table,
    state: Table,
}

impl Tables {
    /// Every rank calls this.
    pub fn new(system: &mut System, ghosts: &mut Ghosts) -> Result<Self> {
        let element = Element::of(system.shape.precision());
        Ok(Self {
            dipoles: ghosts.table(system, element, 6)?,
            corrections: ghosts.table(system, element, 6)?,
            state: system.atom_columns(POLARIZABILITY + 1)?,
        })
    }

    fn publish(&self, sketch: &Sketch<f64>, reciprocal: Option<&Reciprocal>, dipoles: [Point; 2]) {
        store(&sketch.own(self.dipoles), 0, dipoles);
        reciprocal.inspect(|reciprocal| reciprocal.place_dipoles(sketch, dipoles));
    }

    /// mu_d.mu_p / 2 alpha, of the solution.
    pub fn work(&self, sketch: &Sketch<f64>) -> Value {
        let [d, p] = both(&sketch.own(self.dipoles));
        quotient(Value::of(0.5) * d.dot(p), sketch.own(self.state).get(POLARIZABILITY))
    }

    /// (1 / alpha - T) times the published dipoles, less all else that the loops have gathered.
    fn image(&self, sketch: &Sketch<f64>, reciprocal: Option<&Reciprocal>) -> [Point; 2] {
        let (dipoles, alpha) = (both(&sketch.own(self.dipoles)), sketch.own(self.state).get(POLARIZABILITY));
        [0, 1].map(|set| {
            let near = Vector(gathered(sketch, 3 * set));
            let field =
                reciprocal.map_or(near, |reciprocal| near + reciprocal.induced_field(sketch, set, dipoles[set]));
            (-field).plus(dipoles[set], quotient(Value::of(1.0), alpha))
        })
    }

    /// Stores the residuals, and totals their squares and the iterations. An atom that cannot be polarized has none.
    fn judge(&self, sketch: &Sketch<f64>, residuals: [Point; 2], iterations: Value) {
        let state = sketch.own(self.state);
        let alpha = state.get(POLARIZABILITY);
        let residuals = residuals.map(|residual| Vector(residual.0.map(|part| if_positive(alpha, part))));
        store(&state, RESIDUAL, residuals);
        store(&sketch.own(self.corrections), 0, residuals.map(|residual| residual * alpha));
        state.store(ITERATIONS, iterations);
        (0..2).for_each(|set| sketch.put(Target::Sum(set), residuals[set].squared()));
        sketch.put(Target::Largest(2), iterations);
    }

    /// Its totals are r.r, r.z and z.A z, for one set after the other.
    fn multiply(&self, sketch: &Sketch<f64>, reciprocal: Option<&Reciprocal>) {
        let (state, images) = (sketch.own(self.state), self.image(sketch, reciprocal));
        store(&state, NEW_IMAGE, images);
        for (set, z) in both(&sketch.own(self.dipoles)).into_iter().enumerate() {
            let residual = vectors(&state, RESIDUAL)[set];
            (3 * set..)
                .zip([residual.squared(), residual.dot(z), z.dot(images[set])])
                .for_each(|(number, part)| sketch.put(Target::Sum(number), part));
        }
    }

    fn update(&self, sketch: &Sketch<f64>, totals: [Value; 6], tolerance: Value) {
        let (state, z) = (sketch.own(self.state), both(&sketch.own(self.dipoles)));
        let (done, one) = (state.get(ITERATIONS), Value::of(1.0));
        let is_active =
            Value::select(totals[0].larger(totals[3]).less(tolerance), Value::of(0.0), one).larger(one - done);
        let parts = [0, 1].map(|set| {
            let (overlap, earlier) = (totals[3 * set + 1], |column: usize| if_positive(done, state.get(column)));
            let memory = quotient(overlap, earlier(OVERLAP + set));
            let curvature = totals[3 * set + 2] - memory * memory * earlier(CURVATURE + set);
            state.store(OVERLAP + set, overlap);
            state.store(CURVATURE + set, curvature);
            let length = if_positive(is_active, quotient(overlap, curvature));
            let [direction, image] = [(z[set], DIRECTION), (vectors(&state, NEW_IMAGE)[set], IMAGE)]
                .map(|(new, first)| new.plus(Vector([0, 1, 2].map(|axis| earlier(first + 3 * set + axis))), memory));
            [
                vectors(&state, SOLUTION)[set].plus(direction, length),
                direction,
                image,
                vectors(&state, RESIDUAL)[set].plus(image, -length),
            ]
        });
        (0..)
            .zip([SOLUTION, DIRECTION, IMAGE])
            .for_each(|(part, first)| store(&state, first, parts.map(|set| set[part])));
        self.judge(sketch, parts.map(|set| set[3]), done + is_active);
    }
}

pub struct Induction {
    pub tables: Tables,
    pub predictor: Predictor,
    is_mutual: bool,
    predicts: bool,
    most_iterations: u64,
    /// The atoms that can be polarized.
    count: f64,
    /// The tolerance on the sum of squares, and the totals of several blocks.
    slots: Slot,
    first_residual: Compiled,
    /// To precondition, to multiply and to update.
    iteration: Option<[Compiled; 3]>,
    /// Without and with remembering.
    settle: [Compiled; 2],
    /// The iterations of the last two solutions, and of all.
    recent: [u64; 2],
    pub iterations: u64,
    pub solutions: u64,
}

impl Induction {
    /// Every rank calls this, and the other methods that take the system.
    pub fn new(
        system: &mut System,
        (own, count): (&Polarization, f64),
        (tables, predictor): (Tables, Predictor),
        coupling: &Coupling,
        reciprocal: Option<&Reciprocal>,
    ) -> Result<Self> {
        let slots = system.registry.allot(&[count * (own.tolerance / DEBYE).powi(2), 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]);
        let (is_lone, mutual) = (system.all_blocks() == 1, reciprocal.filter(|_| own.is_mutual));
        let first_residual = system.compile(Pass::new(&coupling.first_fields(tables.dipoles), |sketch| {
            let far =
                reciprocal.map(|reciprocal| reciprocal.permanent_field(sketch, sketch.own(coupling.poles).vector(1)));
            store(&sketch.own(tables.state), SOLUTION, both(&sketch.own(tables.dipoles)));
            tables.judge(
                sketch,
                tables.image(sketch, mutual).map(|image| far.map_or(-image, |far| far - image)),
                Value::of(0.0),
            );
        }))?;
        let mut iteration = || -> Result<_> {
            let precondition = Pass::new([&coupling.mutual_field(tables.corrections, true)], |sketch| {
                let state = sketch.own(tables.state);
                let smoothed =
                    |set: usize| Vector(gathered(sketch, 3 * set)).plus(vectors(&state, RESIDUAL)[set], Value::of(2.0));
                tables.publish(sketch, reciprocal, [0, 1].map(|set| smoothed(set) * state.get(POLARIZABILITY)));
            });
            let multiply = Pass::new([&coupling.mutual_field(tables.dipoles, false)], |sketch| {
                tables.multiply(sketch, reciprocal)
            });
            let update = Pass::plain(|sketch| {
                let totals = if is_lone {
                    sketch.line(TOTALS, Value::of(0.0)).first()
                } else {
                    sketch.parameters(slots.plus(1))
                };
                tables.update(sketch, totals, sketch.parameter(slots));
            });
            Ok([system.compile(precondition)?, system.compile(multiply)?, system.compile(update)?])
        };
        let iteration = own.is_mutual.then(&mut iteration).transpose()?;
        // The last residual is not wasted. Without iterations, this gives the dipoles of the direct field.
        let [plain, remembering] = [false, true].map(|remembers| {
            system.compile(Pass::plain(|sketch| {
                let state = sketch.own(tables.state);
                let dipoles = [0, 1].map(|set| {
                    vectors(&state, SOLUTION)[set].plus(vectors(&state, RESIDUAL)[set], state.get(POLARIZABILITY))
                });
                tables.publish(sketch, reciprocal, dipoles);
                if remembers {
                    predictor.remember(sketch, dipoles);
                }
            }))
        });
        Ok(Self {
            tables,
            predictor,
            is_mutual: own.is_mutual,
            predicts: own.is_mutual && own.predicts,
            most_iterations: own.most_iterations,
            count,
            slots,
            first_residual,
            iteration,
            settle: [plain?, remembering?],
            recent: [0; 2],
            iterations: 0,
            solutions: 0,
        })
    }

    /// Publishes the first guess, in a pass that runs after [`Predictor::arm`].
    pub fn guess(&self, sketch: &Sketch<f64>, reciprocal: Option<&Reciprocal>, polarizability: Value) {
        sketch.own(self.tables.state).store(POLARIZABILITY, polarizability);
        self.tables.publish(
            sketch,
            reciprocal,
            if self.predicts { self.predictor.guess(sketch) } else { [Vector([Value::of(0.0); 3]); 2] },
        );
    }

    /// Gives the published dipoles to the ghosts and the mesh.
    fn spread(
        &self,
        system: &mut System,
        ghosts: &mut Ghosts,
        reciprocal: &mut Option<Reciprocal>,
        last: bool,
    ) -> Result<()> {
        ghosts.share(system, self.tables.dipoles)?;
        reciprocal.iter_mut().try_for_each(|reciprocal| reciprocal.solve_induced(system, last))
    }

    /// From the guess. It gives up, and says so, if the kept lists did not fit.
    pub fn solve(
        &mut self,
        system: &mut System,
        ghosts: &mut Ghosts,
        reciprocal: &mut Option<Reciprocal>,
    ) -> Result<bool> {
        if self.is_mutual {
            self.spread(system, ghosts, reciprocal, false)?;
        }
        system.run(self.first_residual)?;
        let (expected, tolerance) = (self.recent[0].min(self.recent[1]), system.registry.values[self.slots.0]);
        let mut queued = 0;
        let iterations = loop {
            let Some([precondition, multiply, update]) = self.iteration else {
                break (!system.look(None)?.has_overflowed).then_some(0);
            };
            ghosts.share(system, self.tables.corrections)?;
            system.run(precondition)?;
            self.spread(system, ghosts, reciprocal, false)?;
            system.run(multiply)?;
            if system.all_blocks() > 1 {
                let totals = system.look(Some(multiply))?.totals;
                system.registry.set(self.slots.plus(1), &totals[..6]);
            }
            system.run(update)?;
            queued += 1;
            if queued >= expected {
                let report = system.look(Some(update))?;
                let [d, p, iterations, ..] = report.totals;
                if report.has_overflowed || (d < tolerance && p < tolerance) {
                    break (!report.has_overflowed).then_some(iterations as u64);
                } else if queued >= self.most_iterations || !(d + p).is_finite() {
                    return Err(self.failure(system, if d < p { p } else { d }, queued)?);
                }
            }
        };
        let Some(iterations) = iterations else { return Ok(false) };
        let remembers = self.predictor.is_new(system);
        system.run(self.settle[usize::from(remembers)])?;
        if remembers {
            self.predictor.count(system);
        }
        self.recent = [iterations, self.recent[0]];
        (self.iterations, self.solutions) = (self.iterations + iterations, self.solutions + 1);
        self.spread(system, ghosts, reciprocal, true).map(|()| true)
    }

    fn failure(&self, system: &mut System, squares: f64, iterations: u64) -> Result<Error> {
        let (state, zero, sought) = (self.tables.state, Value::of(0.0), self.slots.plus(1));
        let mut totals = |finish: &dyn Fn(&Sketch<f64>, Value), value: f64| {
            system.registry.set(sought, &[value]);
            let pass = system.compile(Pass::plain(|sketch| {
                let ([d, p], infinity) =
                    (vectors(&sketch.own(state), RESIDUAL).map(Vector::squared), Value::of(f64::INFINITY));
                finish(sketch, Value::select((d + p).less(infinity), d.larger(p), infinity));
            }))?;
            system.totals(pass)
        };
        let worst = totals(&|sketch, square| sketch.put(Target::Largest(0), square), 0.0)?[0];
        let id = totals(
            &|sketch, square| {
                sketch.put(
                    Target::Largest(0),
                    Value::select(square.less(sketch.parameter(sought)), zero, sketch.column(ID)),
                )
            },
            worst,
        )?[0];
        let place = |sketch: &Sketch<f64>, _| {
            let is_it = (sketch.column(ID) - sketch.parameter(sought)).abs().less(Value::of(0.5));
            (0..3).for_each(|axis| {
                sketch.put(Target::Sum(axis), Value::select(is_it, sketch.column(POSITION + axis), zero))
            });
        };
        let [x, y, z, ..] = totals(&place, id)?.map(|part| part as f32);
        let measure = |squares: f64| DEBYE * (squares / self.count).sqrt();
        Ok(Error::solution(format!(
            "the induced dipoles at step {} have not converged in {iterations} iteration(s): the residual is {:.2e} and `polar-eps` is {:.2e}. \
             The worst is atom {id} at ({x:?}, {y:?}, {z:?}), with {:.2e}. Atoms may overlap there: minimise first or shorten the time step. \
             If the residual is small, raise `polar-iter`",
            system.step,
            measure(squares),
            measure(system.registry.values[self.slots.0]),
            DEBYE * worst.sqrt()
        )))
    }
}
