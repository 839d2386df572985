//! `compute rdf`: the distance of each bin, and then g(r) and the coordination number of each pair of types.

use super::{Compute, Values};
use crate::error::{Error, Result};
use crate::lammps::System;
use crate::lammps::language::words::Words;
use crate::particles::Group;
use crate::particles::TypeFamily;
use std::cell::Cell;
use std::f64::consts::PI;
use std::ops::Range;
use std::rc::Rc;

const MOST_BINS: i64 = 1 << 16;
/// Of all pairs of types together.
const MOST_COUNTS: usize = 1 << 20;

struct Radial {
    group: Group,
    bins: usize,
    pairs: Vec<[Range<usize>; 2]>,
    /// Without one, that of the forces.
    cutoff: Option<f64>,
    /// The longest of the latest run. Pairs of types with a shorter one must be listed that far too.
    cutoff_of_forces: Cell<f64>,
}

pub fn define(system: &mut System, _: &str, group: Group, words: &mut Words) -> Result<Rc<dyn Compute>> {
    let bins = words.integer("the number of bins", 1..=MOST_BINS)? as usize;
    let mut pairs = Vec::new();
    while words.peek().is_some_and(|word| word != "cutoff") {
        pairs.push([system.types(TypeFamily::Atom, words)?, system.types(TypeFamily::Atom, words)?]);
    }
    if pairs.is_empty() {
        pairs.push([0..system.roll()?.types(), 0..system.roll()?.types()]);
    }
    if pairs.len() * bins > MOST_COUNTS {
        return Err(Error::input(format!("the pairs of types may have at most {MOST_COUNTS} bins in all")));
    }
    let cutoff = words.take("cutoff").then(|| words.positive("the cutoff")).transpose()?;
    Ok(Rc::new(Radial { group, bins, pairs, cutoff, cutoff_of_forces: Cell::new(0.0) }))
}

impl Compute for Radial {
    fn values(&self, system: &mut System) -> Result<Values> {
        let cutoff = self.cutoff.unwrap_or_else(|| system.forces.cutoff());
        if cutoff <= 0.0 && system.is_live() {
            return Err(Error::input("compute rdf needs a pair style or a `cutoff`"));
        }
        let (width, volume) = (cutoff / self.bins as f64, system.cell()?.volume());
        let mut columns = vec![(0..self.bins).map(|bin| (bin as f64 + 0.5) * width).collect()];
        for types in &self.pairs {
            let counts = system.distances(self.group, types.clone(), cutoff, self.bins)?;
            let atoms = system.roll()?.atoms.iter().filter(|atom| self.group.has(atom));
            let sides = atoms.map(|atom| types.each_ref().map(|own| f64::from(own.contains(&(atom.kind as usize)))));
            let [centres, others, both] = system.sum(sides.map(|[first, second]| [first, second, first * second]));
            // An atom is not its own neighbour.
            let pairs = (centres * others - both).max(1.0);
            let shell = |bin: usize| 4.0 / 3.0 * PI * ((3 * bin * (bin + 1) + 1) as f64) * width.powi(3);
            let ratios = counts.iter().enumerate().map(|(bin, &count)| count as f64 * volume / (shell(bin) * pairs));
            let totals = counts.iter().scan(0, |total, count| Some(std::mem::replace(total, *total + count) + count));
            columns.extend([ratios.collect(), totals.map(|total| total as f64 / centres.max(1.0)).collect()]);
        }
        Ok(Values { columns, ..Values::default() })
    }

    fn follow_cutoff(&self, cutoff: f64) {
        self.cutoff_of_forces.set(cutoff);
    }

    fn reach(&self) -> f64 {
        self.cutoff.unwrap_or(self.cutoff_of_forces.get())
    }
}
