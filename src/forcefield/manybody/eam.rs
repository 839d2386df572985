//! The embedded-atom method (EAM): E = sum_i F_i(sum_j rho_j(r_ij)) + sum_pairs z_ij(r) / r.
//!
//! A stage sums each atom's density and gives F' to its ghosts, so that the force pass knows F' at both ends of a pair.
//! Tables are interpolated as in LAMMPS, by cubics that meet the values and five-point slopes at the ends of each interval.

use crate::error::Result;
use crate::forcefield::pair::VAN_DER_WAALS;
use crate::input::atom_files::potential::EamTables;
use crate::math::{Precision, Real};
use crate::particles::layout::{POSITION, TYPE};
use crate::particles::{
    Category, DeviceSystem, EnergySum, EntryType, ForceBuilder, ForceContext, ForceStage, ForceTerm, GhostAtoms, Input,
    KernelBuilder, Loop, Over, PairLaw, Pass, PassHandle, Registry, Slot, StageSetup, Table, Value, Wanted, floor,
    parameters,
};

/// The accumulator of the density, in the stage's pass.
const DENSITY_SUM: usize = 0;

pub struct EamTerm<'a>(pub &'a EamTables);

impl ForceTerm for EamTerm<'_> {
    fn build(&self, builder: &mut ForceBuilder) -> Result<()> {
        let (tables, precision) = (self.0, builder.precision());
        let elements: Vec<_> = tables.elements.iter().map(|&element| [element as f64]).collect();
        let (energy, registry) = (builder.energy(VAN_DER_WAALS), &mut builder.registry);
        let law = Law {
            embedding: Splines::new(registry, Precision::F64, &tables.embedding, tables.density_step),
            density: Splines::new(registry, precision, &tables.density, tables.distance_step),
            pair: Splines::new(registry, precision, &tables.pair, tables.distance_step),
            elements: (tables.embedding.len() > 1)
                .then(|| [precision, Precision::F64].map(|precision| registry.constant(precision, &elements))),
            limits: registry.allot(&[tables.cutoff * tables.cutoff, tables.cutoff, tables.largest_density]),
            energy,
        };
        builder.list_pairs(&|_, _| tables.cutoff);
        builder.add_stage(move |setup| Ok(Box::new(DensityStage::new(setup, law)?)));
        Ok(())
    }
}

struct DensityStage {
    pass: PassHandle,
    /// The table of F' by atom and ghost. Without one, F' is the scalar that travels with each position.
    slopes: Option<Table>,
}

impl DensityStage {
    fn new(setup: StageSetup, law: Law) -> Result<Self> {
        let StageSetup { system, ghosts, loops, is_last } = setup;
        let (shape, energies) = (system.layout.clone(), system.atom_columns(1)?);
        // F' travels fastest as the scalar of the positions, unless that is the charge or a later stage overwrites it.
        let has_scalar = is_last && !shape.charged;
        let slopes = (!has_scalar).then(|| ghosts.table(system, EntryType::of(shape.precision()), 1)).transpose()?;
        let pass = system.compile(Pass::new([&Loop::compiled(DensitySum(law), shape.precision())], |kernel| {
            let [energy, slope] = law.embedding(kernel);
            kernel.own_row(energies).store(0, energy);
            match slopes {
                Some(table) => kernel.own_row(table).store(0, slope),
                None => shape.put_packed_position(kernel, kernel.vector(POSITION), Some(slope), |n| kernel.column(n)),
            }
        }))?;
        let pairs = match slopes {
            Some(table) => Loop::in_precision(Over::Neighbors, shape.precision(), &|kernel| {
                law.add_pair(kernel, kernel.own_row(table).get(0), kernel.other_row(table).get(0));
            }),
            None => Loop::compiled(law, shape.precision()),
        };
        let embedding = |kernel: &KernelBuilder| kernel.add_energy(law.energy, kernel.own_row(energies).get(0), 1.0);
        loops.extend([(Category::Pair, pairs), (Category::Pair, Loop::once(&mut system.registry, &embedding))]);
        Ok(Self { pass, slopes })
    }
}

impl ForceStage for DensityStage {
    fn run(&mut self, system: &mut DeviceSystem, ghosts: &mut GhostAtoms, _: Wanted) -> Result<()> {
        system.run(self.pass)?;
        if let Some(table) = self.slopes { ghosts.share(system, table) } else { ghosts.refresh(system) }
    }

    fn allows_look_ahead(&self) -> bool {
        true
    }
}

/// Cubic splines on one grid. In f64 a row is a knot's value and its slope per step: that is half the memory of the
/// cubics' coefficients, so more of it stays in the L1 cache.
#[derive(Clone, Copy)]
struct Splines {
    table: Table,
    /// The steps per unit, and the knots of a curve.
    grid: Slot,
}

/// Each value with its slope per step.
fn knots(values: &[f64]) -> impl Iterator<Item = [f64; 2]> {
    let last = values.len() - 1;
    let slope = move |n: usize| match n.min(last - n) {
        0 => values[n.max(1)] - values[n.max(1) - 1],
        1 => 0.5 * (values[n + 1] - values[n - 1]),
        _ => ((values[n - 2] - values[n + 2]) + 8.0 * (values[n + 1] - values[n - 1])) / 12.0,
    };
    (0..=last).map(move |n| [values[n], slope(n)])
}

impl Splines {
    fn new(registry: &mut Registry, precision: Precision, curves: &[Vec<f64>], step: f64) -> Self {
        // In f32 the difference of two values would be noise, so there a row has the coefficients.
        let knots: Vec<_> = curves.iter().flat_map(|values| knots(values)).collect();
        let cubics = knots.windows(2).map(|ends| cubic([ends[0], ends[1]]));
        let table = match precision {
            Precision::F64 => registry.constant(precision, &knots),
            Precision::F32 => registry.constant(precision, &Vec::from_iter(cubics)),
        };
        Self { table, grid: registry.allot(&[1.0 / step, curves[0].len() as f64]) }
    }

    /// The value and slope of one `curve`, or of the only one. Beyond its last knot, both stay what they are there.
    #[inline(always)]
    fn at<C: ForceContext>(self, context: &C, curve: Option<C::R>, x: C::R) -> [C::R; 2] {
        let ([per_unit, points], one) = (parameters(context, self.grid), C::R::of(1.0));
        let in_steps = (x * per_unit).smaller(points - one);
        let interval = floor(in_steps.larger(Real::of(0.0))).smaller(points - Real::of(2.0));
        let row = if let Some(curve) = curve { curve.mul_add(points, interval) } else { interval };
        let [value, slope, second, third] = match C::R::precision() {
            Precision::F64 => cubic(context.two_rows(self.table, row)),
            Precision::F32 => context.entries(self.table, row),
        };
        let t = in_steps - interval;
        [
            third.mul_add(t, second).mul_add(t, slope).mul_add(t, value),
            (third * Real::of(3.0)).mul_add(t, second + second).mul_add(t, slope) * per_unit,
        ]
    }
}

/// The coefficients of the cubic between two `knots`, lowest first.
#[inline(always)]
fn cubic<R: Real>(knots: [[R; 2]; 2]) -> [R; 4] {
    let [[value, slope], [next, next_slope]] = knots;
    let rise = next - value;
    let third = R::of(-2.0).mul_add(rise, slope + next_slope);
    [value, slope, rise - slope - third, third]
}

#[derive(Clone, Copy)]
struct Law {
    embedding: Splines,
    density: Splines,
    pair: Splines,
    /// The element of each type, if there are several: in the precision of the pairs, and in f64.
    elements: Option<[Table; 2]>,
    /// The square of the cutoff, the cutoff, and the density above which F is linear.
    limits: Slot,
    energy: EnergySum,
}

impl Law {
    #[inline(always)]
    fn element<C: ForceContext>(&self, context: &C, atom_type: Input) -> Option<C::R> {
        let table = self.elements?[usize::from(C::R::precision() == Precision::F64)];
        let [element] = context.entries(table, context.get(atom_type));
        Some(element)
    }

    /// Whether the pair is within the cutoff, and then r and 1 / r. All pairs beyond the cutoff get the same r, so that
    /// they read the same row of a table.
    #[inline(always)]
    fn distance<C: ForceContext>(&self, pair: &C) -> (<C::R as Real>::Mask, [C::R; 2]) {
        let ([limit, cutoff], squared) = (parameters(pair, self.limits), pair.offset(0).squared());
        let inverse = C::R::of(1.0) / squared.sqrt();
        (squared.less(limit), [Real::select(squared.less(limit), squared * inverse, cutoff), inverse])
    }

    /// F and F' at the density that the pass has summed.
    fn embedding(self, kernel: &KernelBuilder) -> [Value; 2] {
        let density = kernel.get(Input::Gathered(DENSITY_SUM));
        let [energy, slope] = self.embedding.at(kernel, self.element(kernel, Input::Column(TYPE)), density);
        let excess = (density - kernel.parameter(self.limits.plus(2))).larger(Value::of(0.0));
        [slope.mul_add(excess, energy), slope]
    }

    /// Adds the force from a neighbour and half of the pair energy, given F' of the atom and of the neighbour.
    #[inline(always)]
    fn add_pair<C: ForceContext>(&self, pair: &C, own_slope: C::R, other_slope: C::R) {
        let ((is_near, [distance, inverse]), zero) = (self.distance(pair), C::R::of(0.0));
        let (own, other) = (self.element(pair, Input::OwnType), self.element(pair, Input::OtherType));
        // The slopes of the density that the atom gives to the neighbour, and of the density that it takes.
        let [_, given] = self.density.at(pair, own, distance);
        // The pair curves form a lower triangle: the elements a >= b have the curve a (a + 1) / 2 + b.
        let (curve, taken) = match (own, other) {
            (Some(a), Some(b)) => (
                Some((a.larger(b) * (a.larger(b) - Real::of(1.0))).mul_add(Real::of(0.5), a + b)),
                self.density.at(pair, other, distance)[1],
            ),
            _ => (None, given),
        };
        let [z, z_slope] = self.pair.at(pair, curve, distance);
        let energy = z * inverse;
        let slope = (z_slope - energy).mul_add(inverse, own_slope.mul_add(taken, other_slope * given));
        pair.add_energy(self.energy, Real::select(is_near, energy, zero), 0.5);
        pair.add_central(pair.offset(0), Real::select(is_near, slope * inverse, zero));
    }
}

impl PairLaw for Law {
    #[inline(always)]
    fn accumulate<C: ForceContext>(&self, pair: &C) {
        self.add_pair(pair, pair.get(Input::OwnScalar), pair.get(Input::OtherScalar));
    }
}

#[derive(Clone, Copy)]
struct DensitySum(Law);

impl PairLaw for DensitySum {
    #[inline(always)]
    fn accumulate<C: ForceContext>(&self, pair: &C) {
        let Self(law) = self;
        let (is_near, [distance, _]) = law.distance(pair);
        let [density, _] = law.density.at(pair, law.element(pair, Input::OtherType), distance);
        pair.add(DENSITY_SUM, Real::select(is_near, density, Real::of(0.0)), Real::of(1.0));
    }
}
