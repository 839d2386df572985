//! Assigns the parameters of Halgren's buffered 14-7 potential, and combines them for unlike pairs.

use super::cutoffs;
use super::record::LineValues;
use super::structure::Structure;
use super::table::ParameterTable;
use crate::comm::Numbering;
use crate::error::{Cause, Error, Result};
use crate::forcefield::amoeba::{AmoebaSite, VanDerWaals};

/// The most van der Waals or Thole classes. A table has an entry for each pair of them.
pub const MOST_CLASSES: usize = 2048;

pub fn assign(system: &Structure, sites: &mut [AmoebaSite]) -> Result<Option<VanDerWaals>> {
    let keywords = system.keywords;
    if !system.is_on("vdwterm") || !system.has_records("vdw") {
        return Ok(None);
    }
    let missing = "there is no `vdwtype buffered-14-7`, and Tinker's default, lennard-jones, is not supported";
    let source = &keywords.all("vdw")[0].file;
    let law = keywords.last("vdwtype").ok_or_else(|| Error::new(Cause::Unsupported, missing).at_place(source))?;
    law.choice(&["buffered-14-7"])?;
    let is_by_type = keywords.choice("vdwindex", &["class", "type"])? == "type";
    let is_sigma = keywords.choice("radiustype", &["r-min", "sigma"])? == "sigma";
    let to_minimum = if is_sigma { 2f64.powf(1.0 / 6.0) } else { 1.0 };
    let to_diameter = if keywords.choice("radiussize", &["radius", "diameter"])? == "radius" { 2.0 } else { 1.0 };
    let size_rule = keywords.choice("radiusrule", &["arithmetic", "geometric", "cubic-mean"])?;
    let depth_rule = keywords.choice("epsilonrule", &["geometric", "arithmetic", "harmonic", "hhg", "w-h"])?;
    let well =
        |values: &mut LineValues| Ok([to_minimum * values.not_negative("the size")?, values.real("the depth")?.abs()]);
    let like_pairs =
        ParameterTable::read(keywords, "vdw", |values| Ok((well(values)?, values.optional("the reduction factor")?)))?;
    let special_pairs = ParameterTable::read(keywords, "vdwpair", well)?;

    let (mut classes, mut unassigned) = (Numbering::default(), Vec::new());
    system.agree(system.atoms().zip(sites.iter_mut()).try_for_each(|(atom, site)| {
        let class = if is_by_type { system.atom_type(atom) } else { system.classes([atom])[0] };
        site.vdw_class = classes.number(&class);
        match (like_pairs.last([class])?, system.neighbors(atom)) {
            (None, _) => unassigned.push(atom),
            (Some(&(_, Some(factor))), &[parent]) if factor != 0.0 => site.reduction = Some((parent, factor)),
            _ => {}
        }
        Ok(())
    }))?;
    let (classes, agreed) = classes.agreed(&system.share().comm);
    sites.iter_mut().for_each(|site| site.vdw_class = agreed[site.vdw_class as usize]);
    let mut wells = Vec::new();
    for class in classes {
        let [size, depth] = like_pairs.last([class])?.map_or([0.0; 2], |&(well, _)| well);
        wells.push((class, [to_diameter * size, depth]));
    }
    system.warn_of_unassigned("vdw", &unassigned);
    if wells.len() > MOST_CLASSES {
        return Err(system.error(format!("the atoms may have at most {MOST_CLASSES} van der Waals classes")));
    }
    let mut pairs = Vec::with_capacity(wells.len().pow(2));
    for (&(a, first), &(b, second)) in wells.iter().flat_map(|first| wells.iter().map(move |second| (first, second))) {
        let combined = combine(first, second, size_rule, depth_rule);
        let [size, depth] = special_pairs.last([a, b])?.copied().unwrap_or(combined);
        pairs.push(if size > 0.0 && depth > 0.0 { [size, depth] } else { [1.0, 0.0] });
    }
    let delta = keywords.not_negative("delta-halgren")?.unwrap_or(0.07);
    let gamma = keywords.not_negative("gamma-halgren")?.unwrap_or(0.12);
    Ok(Some(VanDerWaals {
        classes: wells.len(),
        pairs,
        buffers: [delta, gamma],
        scales: keywords.scales("vdw", 12, "scale", [0.0, 0.0, 1.0, 1.0])?,
        cutoff: cutoffs::van_der_waals(system)?,
        has_tail: keywords.has("vdw-correction") && system.cell.is_some(),
    }))
}

/// The distance and depth of the minimum of an unlike pair, from those of the like pairs. A size of 0 stays 0.
fn combine(first: [f64; 2], second: [f64; 2], size_rule: &str, depth_rule: &str) -> [f64; 2] {
    let ([r, e], [s, f]) = (first, second);
    if r * s == 0.0 || e + f == 0.0 {
        return [0.0; 2];
    }
    let size = match size_rule {
        "arithmetic" => (r + s) / 2.0,
        "geometric" => (r * s).sqrt(),
        _ => (r.powi(3) + s.powi(3)) / (r * r + s * s),
    };
    let depth = match depth_rule {
        "arithmetic" => (e + f) / 2.0,
        "geometric" => (e * f).sqrt(),
        "harmonic" => 2.0 * e * f / (e + f),
        "hhg" => 4.0 * e * f / (e.sqrt() + f.sqrt()).powi(2),
        // The rule of Waldman and Hagler.
        _ => 2.0 * (e * f).sqrt() * (r * s).powi(3) / (r.powi(6) + s.powi(6)),
    };
    [size, depth]
}
