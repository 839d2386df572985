//! The functions that formulas can call.

use super::FormulaValue::{self, PerAtom, Scalar};
use super::{Evaluator, Expression};
use crate::error::{Error, Result};
use crate::lammps::language::words::{look_up, malformed, unknown};
use crate::lammps::random::Marsaglia;
use crate::math::random::RandomKey;
use crate::particles::Atom;

/// A mathematical function or an operator.
pub struct MathFunction {
    pub name: &'static str,
    pub arity: usize,
    pub apply: fn([f64; 3]) -> f64,
}

pub const fn function(name: &'static str, arity: usize, apply: fn([f64; 3]) -> f64) -> MathFunction {
    MathFunction { name, arity, apply }
}

pub const MATH: &[MathFunction] = &[
    function("sqrt", 1, |[a, ..]| a.sqrt()),
    function("exp", 1, |[a, ..]| a.exp()),
    function("ln", 1, |[a, ..]| a.ln()),
    function("log", 1, |[a, ..]| a.log10()),
    function("abs", 1, |[a, ..]| a.abs()),
    function("sign", 1, |[a, ..]| if a < 0.0 { -1.0 } else { 1.0 }),
    function("sin", 1, |[a, ..]| a.sin()),
    function("cos", 1, |[a, ..]| a.cos()),
    function("tan", 1, |[a, ..]| a.tan()),
    function("asin", 1, |[a, ..]| a.asin()),
    function("acos", 1, |[a, ..]| a.acos()),
    function("atan", 1, |[a, ..]| a.atan()),
    function("atan2", 2, |[a, b, _]| a.atan2(b)),
    function("ceil", 1, |[a, ..]| a.ceil()),
    function("floor", 1, |[a, ..]| a.floor()),
    function("round", 1, |[a, ..]| (a + 0.5).floor()),
    function("ternary", 3, |[a, b, c]| if a != 0.0 { b } else { c }),
];

/// Evaluates a function whose arguments name a vector, a group or the like, given its name and those arguments.
pub type Query = fn(&mut Evaluator, &str, &[&str]) -> Result<FormulaValue>;

const QUERIES: &[(&[&str], Query)] = &[
    (&["sum", "min", "max", "ave", "trap"], reduce_vector),
    (&["gmask"], group_mask),
    (&["rmask"], region_mask),
    (&["is_defined"], is_defined),
    (&["count", "mass", "charge", "gyration"], group_total),
    (&["xcm", "vcm", "fcm", "bound"], group_component),
];

pub fn query(name: &str) -> Result<Query> {
    let known = MATH.iter().map(|function| function.name).chain(["ramp", "random", "normal"]);
    let known = known.chain(QUERIES.iter().flat_map(|(names, _)| names.iter().copied()));
    let found = QUERIES.iter().find(|(names, _)| names.contains(&name));
    found.map(|(_, query)| *query).ok_or_else(|| unknown("the function", name, known))
}

fn exactly<'a, const N: usize>(name: &str, arguments: &[&'a str]) -> Result<[&'a str; N]> {
    arguments.try_into().map_err(|_| miscounted(name, N))
}

pub fn miscounted(name: &str, count: usize) -> Error {
    malformed(format_args!("`{name}` takes {count} argument{}", if count == 1 { "" } else { "s" }))
}

fn reduce_vector(evaluator: &mut Evaluator, name: &str, arguments: &[&str]) -> Result<FormulaValue> {
    let [reference] = exactly(name, arguments)?;
    evaluator.measured(name, &|evaluator| {
        let vector = evaluator.vector(reference)?;
        Ok(match name {
            "sum" => vector.iter().sum(),
            "min" => vector.into_iter().fold(f64::INFINITY, f64::min),
            "max" => vector.into_iter().fold(f64::NEG_INFINITY, f64::max),
            "ave" => vector.iter().sum::<f64>() / vector.len() as f64,
            _ => vector.windows(2).map(|pair| 0.5 * (pair[0] + pair[1])).sum(),
        })
    })
}

fn group_mask(evaluator: &mut Evaluator, name: &str, arguments: &[&str]) -> Result<FormulaValue> {
    let group = evaluator.setup.group(exactly::<1>(name, arguments)?[0])?;
    Ok(PerAtom(evaluator.atoms.host()?.atoms.iter().map(|atom| group.has(atom).into()).collect()))
}

fn region_mask(evaluator: &mut Evaluator, name: &str, arguments: &[&str]) -> Result<FormulaValue> {
    let region = evaluator.setup.region(exactly::<1>(name, arguments)?[0])?;
    Ok(PerAtom(evaluator.atoms.current()?.atoms.iter().map(|atom| region.has(atom.position).into()).collect()))
}

fn is_defined(evaluator: &mut Evaluator, name: &str, arguments: &[&str]) -> Result<FormulaValue> {
    let setup = evaluator.setup;
    Ok(Scalar(f64::from(match exactly(name, arguments)? {
        ["variable", id] => evaluator.variables.contains_key(id),
        ["compute", id] => setup.computes.contains_key(id),
        ["fix", id] => setup.fixes.iter().any(|fix| fix.id == id),
        ["dump", id] => setup.dumps.iter().any(|dump| dump.id == id),
        ["group", id] => setup.groups.contains_key(id),
        ["region", id] => setup.regions.contains_key(id),
        [other, _] => return Err(unknown("the category", other, ["variable", "compute", "fix", "dump"])),
    })))
}

impl Evaluator<'_> {
    pub(super) fn ramp(&mut self, arguments: &[Expression]) -> Result<FormulaValue> {
        let fraction = self.measured("ramp", &|evaluator| Ok(evaluator.setup.clock.ramp_fraction()))?;
        let mut operands = self.arguments(arguments)?;
        operands.push(fraction);
        FormulaValue::apply("ramp", &operands, |[start, stop, fraction]| start + fraction * (stop - start))
    }

    /// Only the first seed of a script counts, as in LAMMPS. An atom-style variable makes a single draw, which keys a
    /// number for each atom's id, so its values do not depend on the ranks.
    pub(super) fn random(&mut self, name: &str, arguments: &[Expression]) -> Result<FormulaValue> {
        let (mut operands, is_normal) = (self.arguments(arguments)?, name == "normal");
        let seed = operands.remove(2).scalar("seed")?;
        let drawn = self.measured(name, &|evaluator| {
            let generator = match &mut *evaluator.random {
                Some(generator) => generator,
                none => none.insert(Marsaglia::new(if seed.is_nan() { 1 } else { seed as u32 })?),
            };
            Ok(if is_normal { generator.normal() } else { generator.uniform() })
        })?;
        let key = RandomKey::new(drawn.at(0).to_bits());
        let for_atom = |id: u64| if is_normal { key.with(id).normal() } else { key.with(id).uniform() };
        operands.push(match self.is_per_atom {
            true => PerAtom(self.atoms.host()?.atoms.iter().map(|atom| for_atom(atom.id)).collect()),
            false => drawn,
        });
        FormulaValue::apply(name, &operands, |[a, b, drawn]| a + drawn * if is_normal { b } else { b - a })
    }
}

const AXES: [(&str, usize); 3] = [("x", 0), ("y", 1), ("z", 2)];
const BOUNDS: [(&str, usize); 6] = [("xmin", 0), ("xmax", 0), ("ymin", 1), ("ymax", 1), ("zmin", 2), ("zmax", 2)];

/// A function such as `count(group)`. Here and in [`group_component`], a further argument names a region.
fn group_total(evaluator: &mut Evaluator, name: &str, arguments: &[&str]) -> Result<FormulaValue> {
    evaluator.measured(name, &|evaluator| measure(evaluator, name, arguments[0], "x", &arguments[1..]))
}

/// A function such as `xcm(group, x)`.
fn group_component(evaluator: &mut Evaluator, name: &str, arguments: &[&str]) -> Result<FormulaValue> {
    let [group, direction] = exactly(name, &arguments[..arguments.len().min(2)])?;
    evaluator.measured(name, &|evaluator| measure(evaluator, name, group, direction, &arguments[2..]))
}

fn measure(evaluator: &mut Evaluator, name: &str, group: &str, direction: &str, region: &[&str]) -> Result<f64> {
    let Evaluator { setup, atoms, .. } = evaluator;
    let group = setup.group(group)?;
    let region = (!region.is_empty()).then(|| setup.region(exactly::<1>("the region", region)?[0])).transpose()?;
    if name == "count" && region.is_none() {
        return Ok(atoms.census(group)?.atoms);
    }
    atoms.current()?;
    let host = atoms.host()?;
    let is_chosen = |atom: &&Atom| group.has(atom) && region.iter().all(|region| region.has(atom.position));
    let chosen = || host.atoms.iter().filter(is_chosen);
    let sum = |term: &dyn Fn(&Atom) -> f64| atoms.sum(chosen().map(|atom| [term(atom)]))[0];
    let mass_weighted = |term: &dyn Fn(&Atom) -> f64| match sum(&|atom| host.mass(atom)) {
        0.0 => 0.0,
        mass => sum(&|atom| host.mass(atom) * term(atom)) / mass,
    };
    let unwrapped = |atom: &Atom| host.cell.unwrapped(atom.position, atom.image);
    let axis = look_up("the direction", direction, if name == "bound" { &BOUNDS } else { &AXES })?;
    Ok(match name {
        "count" => sum(&|_| 1.0),
        "mass" => sum(&|atom| host.mass(atom)),
        "charge" => sum(&|atom| atom.charge),
        "xcm" => mass_weighted(&|atom| unwrapped(atom)[axis]),
        "vcm" => mass_weighted(&|atom| atom.velocity[axis]),
        "fcm" => sum(&|atom| atom.force[axis]),
        "bound" if direction.ends_with("max") => atoms.largest(chosen().map(|atom| atom.position[axis])),
        "bound" => -atoms.largest(chosen().map(|atom| -atom.position[axis])),
        _ => {
            let center = [0, 1, 2].map(|a| mass_weighted(&|atom| unwrapped(atom)[a]));
            mass_weighted(&|atom| (0..3).map(|a| (unwrapped(atom)[a] - center[a]).powi(2)).sum()).sqrt()
        }
    })
}
