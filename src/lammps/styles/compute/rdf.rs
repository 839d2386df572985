//! `compute rdf`: an array with the distance of each bin, and then g(r) and the coordination number of each type pair.

use super::{ComputeStyle, Evaluator, GlobalValues, Group, Setup, StyleContext, Words};
use crate::error::{Result, require};
use std::f64::consts::PI;
use std::ops::Range;

const MAX_BINS: i64 = 1 << 16;
/// The limit on the bins of all pairs of types together.
const MAX_COUNTS: usize = 1 << 20;

struct RadialDistribution {
    group: Group,
    bins: usize,
    /// The types of the central atoms and of their neighbours.
    pairs: Vec<[Range<usize>; 2]>,
    cutoff: Option<f64>,
}

pub fn define(context: &mut StyleContext, words: &mut Words) -> Result<Box<dyn ComputeStyle>> {
    let (bins, mut pairs) = (words.integer("the number of bins", 1..=MAX_BINS)? as usize, Vec::new());
    while words.peek().is_some_and(|word| word != "cutoff") {
        pairs.push([context.atom_types(words)?, context.atom_types(words)?]);
    }
    if pairs.is_empty() {
        let all = context.atom_types(&mut Words::new(["*"]))?;
        pairs.push([all.clone(), all]);
    }
    let fits = pairs.len() * bins <= MAX_COUNTS;
    require(fits, format_args!("the pairs of types may have at most {MAX_COUNTS} bins in all"))?;
    let cutoff = words.take("cutoff").then(|| words.positive("the cutoff")).transpose()?;
    Ok(Box::new(RadialDistribution { group: context.group, bins, pairs, cutoff }))
}

impl ComputeStyle for RadialDistribution {
    fn values(&self, evaluator: &mut Evaluator) -> Result<GlobalValues> {
        let (cutoff, atoms) = (self.reach(evaluator.setup), &mut *evaluator.atoms);
        let (width, volume) = (cutoff / self.bins as f64, atoms.cell()?.volume());
        let mut columns = vec![(0..self.bins).map(|bin| (bin as f64 + 0.5) * width).collect()];
        for types in &self.pairs {
            let mut counts = atoms.on_devices(|_, dynamics| {
                require(cutoff > 0.0, "compute rdf needs a pair style or a `cutoff`")?;
                dynamics.distance_histogram(self.group, types.clone(), cutoff, self.bins)
            })?;
            counts.resize(self.bins, 0);
            let [centres, others, both] = atoms.sum_over(self.group, |atom, _| {
                let [is_centre, is_other] = types.each_ref().map(|side| side.contains(&(atom.kind as usize)));
                [is_centre, is_other, is_centre && is_other].map(f64::from)
            })?;
            // An atom is not its own neighbour.
            let pairs = (centres * others - both).max(1.0);
            let shell = |bin: usize| 4.0 / 3.0 * PI * ((3 * bin * (bin + 1) + 1) as f64) * width.powi(3);
            let ratios = counts.iter().enumerate().map(|(bin, &count)| count as f64 * volume / (shell(bin) * pairs));
            let totals = counts.iter().scan(0, |total, count| Some(std::mem::replace(total, *total + count) + count));
            columns.extend([ratios.collect(), totals.map(|total| total as f64 / centres.max(1.0)).collect()]);
        }
        Ok(GlobalValues { columns, ..GlobalValues::default() })
    }

    /// The default is the longest cutoff of the forces. Pairs of types with a shorter one are then listed that far too.
    fn reach(&self, setup: &Setup) -> f64 {
        self.cutoff.unwrap_or_else(|| setup.forces.cutoff())
    }
}
