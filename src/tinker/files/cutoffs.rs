//! Cutoffs, the taper and the settings of the Ewald sum.

use super::geometry::FARTHEST;
use super::keywords::Keywords;
use super::record::KeywordLine;
use super::structure::Structure;
use crate::domain::Cell;
use crate::error::{Error, Result};
use crate::forcefield::multipole::{Ewald, Splitting};

/// Tinker's default cutoffs in a periodic cell, in angstrom.
const PLAIN_CUTOFF: f64 = 9.0;
const EWALD_CUTOFF: f64 = 7.0;
/// The default density of the PME grid, in points per angstrom.
const GRID_DENSITY: f64 = 1.2;
const FEWEST_POINTS: usize = 16;
const MOST_POINTS: usize = 2048;

/// The distances at which the taper of the van der Waals term starts and ends, if the term has a cutoff.
pub fn van_der_waals(system: &Structure) -> Result<Option<[f64; 2]>> {
    let Some(cutoff) = cutoff(system, "vdw-cutoff", PLAIN_CUTOFF)? else { return Ok(None) };
    let taper = specific(system, "vdw-taper", "taper").map(|record| record.single()?.not_negative("its value"));
    let start = match taper.transpose()?.unwrap_or(0.9) {
        _ if system.keywords.has("truncate") => cutoff,
        fraction if fraction < 1.0 => fraction * cutoff,
        distance => distance.min(cutoff),
    };
    Ok(Some([start, cutoff]))
}

/// The cutoff of the multipoles, and the Ewald sum if there is one.
pub fn electrostatic(system: &Structure) -> Result<(Option<f64>, Option<Ewald>)> {
    let keywords = system.keywords;
    let Some(record) = keywords.last("ewald") else { return Ok((cutoff(system, "mpole-cutoff", PLAIN_CUTOFF)?, None)) };
    let (Some(cell), Some(cutoff)) = (system.cell, cutoff(system, "ewald-cutoff", EWALD_CUTOFF)?) else {
        let advice = "give `a-axis`, or a cell on the second line of the coordinates";
        return Err(record.error(format_args!("needs a periodic cell: {advice}")));
    };
    // As in Tinker, the keywords for the multipoles do not reach the polarization.
    let splitting = |alpha, order| -> Result<_> {
        let alpha = keywords.positive(alpha)?.unwrap_or_else(|| default_alpha(cutoff));
        Ok(Splitting { alpha, order: keywords.whole(order, 4..=12)?.unwrap_or(5) as usize })
    };
    let (permanent, polarization) = (splitting("ewald-alpha", "pme-order")?, splitting("pewald-alpha", "ppme-order")?);
    Ok((Some(cutoff), Some(Ewald { points: grid(record, keywords, &cell)?, permanent, polarization })))
}

/// The line with the keyword for one term or with the `general` one for all terms. As in Tinker, the later counts.
fn specific<'a>(system: &Structure<'a>, word: &str, general: &str) -> Option<&'a KeywordLine> {
    match (system.keywords.last(word), system.keywords.last(general)) {
        (Some(specific), Some(all)) if all.order() > specific.order() => {
            if all.layer == specific.layer {
                let (place, line) = (specific.place(), all.line);
                system.warn(format!("{place}: as in Tinker, the `{general}` of line {line} replaces this `{word}`"));
            }
            Some(all)
        }
        (specific, all) => specific.or(all),
    }
}

fn cutoff(system: &Structure, word: &str, default: f64) -> Result<Option<f64>> {
    let record = specific(system, word, "cutoff");
    let given = record.map(|record| record.single()?.positive("its value")).transpose()?;
    let Some(cell) = system.cell else { return Ok(given.filter(|&cutoff| cutoff < FARTHEST)) };
    let (cutoff, width) = (given.unwrap_or(default), cell.widths().into_iter().fold(f64::INFINITY, f64::min));
    // A cutoff of exactly half the edge must survive the rounding of the width.
    let largest = width / 2.0 * (1.0 + 1e-12);
    if cutoff > largest {
        let place = record.map_or(system.geometry.origin.clone(), KeywordLine::place);
        let (word, largest) = (record.map_or(word, |record| record.word), (largest * 1e3).floor() / 1e3);
        let limit = format!("{} `{word}` of {cutoff:?}", if given.is_some() { "the" } else { "the default" });
        let finding = format!("the box is {width:.3} angstrom between opposite faces, less than twice {limit}");
        let message = format!("{finding}; the largest cutoff that fits is {largest}");
        return Err(Error::input(message).at_place(place));
    }
    Ok(Some(cutoff))
}

/// The root of erfc(alpha r) / r = 1e-8, by bisection in alpha r.
fn default_alpha(cutoff: f64) -> f64 {
    let halve = |(low, high): (f64, f64), _| match f64::midpoint(low, high) {
        middle if libm::erfc(middle) >= 1e-8 * cutoff => (middle, high),
        middle => (low, middle),
    };
    (0..64).fold((0.0, 32.0), halve).0 / cutoff
}

/// The number of points of the PME grid along each edge: the next even products of 2, 3 and 5 from what is asked for.
fn grid(ewald: &KeywordLine, keywords: &Keywords, cell: &Cell) -> Result<[usize; 3]> {
    let mut least = [0, 1, 2].map(|axis| (GRID_DENSITY * cell.lattice()[axis] - 1e-8) as usize + 1);
    if let Some(record) = keywords.last("pme-grid") {
        let mut values = record.values();
        for axis in 0..3 {
            let is_given = axis == 0 || values.has_number();
            least[axis] = if is_given { values.whole("a number of points", 1..=MOST_POINTS)? } else { least[0] };
        }
        least.iter_mut().zip(keywords.copies.unwrap_or([1; 3])).for_each(|(points, copies)| *points *= copies);
    }
    // A number below 2^12 has no other prime factors than 2, 3 and 5 if it divides 30^12.
    let suits = |&points: &usize| points.is_multiple_of(2) && 30usize.pow(12).is_multiple_of(points);
    match least.map(|least| (least.max(FEWEST_POINTS)..=MOST_POINTS).find(suits)) {
        [Some(x), Some(y), Some(z)] => Ok([x, y, z]),
        _ => Err(ewald.error(format_args!("needs a grid of {least:?} for this cell, but {MOST_POINTS} is the most"))),
    }
}
