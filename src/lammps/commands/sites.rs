//! Where `create_atoms` puts atoms. Each rank finds one stretch of the sites, in the order that LAMMPS has on one rank.

use super::lattice::enclosure;
use super::region::{Region, bounds_of, overlap};
use crate::domain::Cell;
use crate::error::{Error, Result};
use crate::input::vectors::dot;
use crate::lammps::System;
use crate::lammps::language::words::unsupported;
use crate::lammps::random::Park;
use std::collections::HashMap;
use std::ops::Range;

/// Of a periodic edge: a site this near the upper face is the image of one on the lower.
const MARGIN: f64 = 1e-6;
/// That one rank looks at.
const MOST_SITES: f64 = 1e10;

/// A position, and its place in the basis of the lattice.
pub type Site = ([f64; 3], usize);

/// The part of the box that is to be filled.
pub struct Space<'a> {
    pub cell: Cell,
    pub region: Option<&'a Region>,
}

impl Space<'_> {
    fn bounds(&self) -> [[f64; 3]; 2] {
        self.region.iter().fold(bounds_of(&self.cell), |bounds, region| overlap(bounds, region.bounds()))
    }

    pub fn has(&self, position: [f64; 3], margin: f64) -> bool {
        let Cell { low, high, periodic, tilt } = self.cell;
        let (point, low, high) =
            if tilt.is_some() { (self.cell.fractional(position), [0.0; 3], [1.0; 3]) } else { (position, low, high) };
        let is_within = |axis: usize| {
            let margin = if periodic[axis] { margin * (high[axis] - low[axis]) } else { 0.0 };
            (low[axis] - margin..high[axis] - 2.0 * margin).contains(&point[axis])
        };
        let is_in_region = |region: &Region| region.has(self.off_lower_faces(position));
        (0..3).all(is_within) && self.region.is_none_or(is_in_region)
    }

    /// Moves a site that rounding has put just below a periodic face to the inside. A region that ends at that face
    /// would otherwise lose it, while its image on the upper face is left out too.
    fn off_lower_faces(&self, position: [f64; 3]) -> [f64; 3] {
        let fractional = self.cell.fractional(position);
        let is_below = |axis: usize| self.cell.periodic[axis] && (-Cell::ROUNDING..0.0).contains(&fractional[axis]);
        self.cell.moved(position, [0, 1, 2].map(|axis| if is_below(axis) { 2.0 * Cell::ROUNDING } else { 0.0 }))
    }

    /// From a sample of points, unless it is the whole box.
    pub fn volume(&self) -> f64 {
        const SAMPLES: u32 = 1 << 14;
        let ([low, high], mut stream) = (self.bounds(), Park::new(1));
        let hits = || (0..SAMPLES).filter(|_| self.has(draw(&mut stream, [low, high]), 0.0)).count();
        let around: f64 = (0..3).map(|axis| (high[axis] - low[axis]).max(0.0)).product();
        self.region.is_some().then(hits).map_or(self.cell.volume(), |hits| around * hits as f64 / f64::from(SAMPLES))
    }
}

fn draw(stream: &mut Park, [low, high]: [[f64; 3]; 2]) -> [f64; 3] {
    [0, 1, 2].map(|axis| low[axis] + stream.uniform() * (high[axis] - low[axis]))
}

fn share(system: &System, count: u64) -> Range<u64> {
    let first = |rank: usize| (u128::from(count) * rank as u128 / system.comm.size() as u128) as u64;
    first(system.comm.rank())..first(system.comm.rank() + 1)
}

pub fn on_lattice(system: &System, space: &Space) -> Result<Vec<Site>> {
    let (lattice, bounds) = (&system.setup.lattice, space.bounds());
    if (0..3).any(|axis| bounds[0][axis] > bounds[1][axis]) {
        return Ok(Vec::new());
    }
    let [low, high] = enclosure(bounds, |corner| lattice.cells(corner));
    let first = low.map(|own| own.floor() - 1.0);
    let counts = [0, 1, 2].map(|axis| high[axis].ceil() + 1.0 - first[axis]);
    let candidates = counts.iter().product::<f64>() * lattice.basis.len() as f64;
    if candidates.is_nan() || candidates > MOST_SITES * system.comm.size() as f64 {
        return Err(unsupported(format_args!("a lattice of more than {MOST_SITES:e} sites for each rank")));
    }
    let ([nx, ny, nz], mut sites) = (counts.map(|count| count as u64), Vec::new());
    for number in share(system, nx * ny * nz) {
        let cell = [number % nx, number / nx % ny, number / nx / ny];
        let site = |(place, basis): (usize, &[f64; 3])| {
            (lattice.position([0, 1, 2].map(|axis| first[axis] + cell[axis] as f64 + basis[axis])), place)
        };
        sites.extend(lattice.basis.iter().enumerate().map(site).filter(|(position, _)| space.has(*position, MARGIN)));
    }
    Ok(sites)
}

pub struct Scatter {
    pub count: u64,
    pub seed: u32,
    /// The least distance from any other atom.
    pub clearance: Option<f64>,
    /// For each atom.
    pub tries: u64,
}

/// Every rank draws all the positions, since a rejected one shifts those after it.
pub fn at_random(system: &System, space: &Space, scatter: &Scatter) -> Result<Vec<Site>> {
    const WARM_UP: u64 = 30;
    let (own, bounds, mut stream) = (share(system, scatter.count), space.bounds(), Park::new(scatter.seed));
    stream.skip(WARM_UP);
    let mut crowd = scatter.clearance.map(|clearance| Crowd::of(system, clearance)).transpose()?;
    let mut sites = Vec::new();
    for number in 0..scatter.count {
        let mut tries = (0..scatter.tries).map(|_| draw(&mut stream, bounds));
        let found = tries.find(|&own| space.has(own, 0.0) && crowd.as_ref().is_none_or(|crowd| crowd.has_room(own)));
        let position = found.ok_or_else(|| {
            let Scatter { count, tries, .. } = scatter;
            Error::input(format!("only {number} of {count} atoms found room, in {tries} tries each (`maxtry`)"))
        })?;
        crowd.iter_mut().for_each(|crowd| crowd.add(position));
        sites.extend(own.contains(&number).then_some((position, 0)));
    }
    Ok(sites)
}

/// The positions of all ranks' atoms, in bins no thinner than the clearance.
struct Crowd {
    cell: Cell,
    clearance: f64,
    counts: [i64; 3],
    bins: HashMap<[i64; 3], Vec<[f64; 3]>>,
}

impl Crowd {
    fn of(system: &System, clearance: f64) -> Result<Self> {
        let roll = system.atoms.host()?;
        let counts = roll.cell.widths().map(|width| (width / clearance).clamp(1.0, 1e9) as i64);
        let mut crowd = Self { cell: roll.cell, clearance, counts, bins: HashMap::new() };
        let positions: Vec<_> = roll.atoms.iter().map(|atom| atom.position).collect();
        system.comm.all_gather(positions).into_iter().flatten().for_each(|position| crowd.add(position));
        Ok(crowd)
    }

    fn bin(&self, position: [f64; 3], shift: [i64; 3]) -> [i64; 3] {
        let fractional = self.cell.fractional(position);
        [0, 1, 2]
            .map(|a| ((fractional[a] * self.counts[a] as f64).floor() as i64 + shift[a]).rem_euclid(self.counts[a]))
    }

    fn add(&mut self, position: [f64; 3]) {
        self.bins.entry(self.bin(position, [0; 3])).or_default().push(position);
    }

    fn has_room(&self, position: [f64; 3]) -> bool {
        let bins = (0..27).filter_map(|n| self.bins.get(&self.bin(position, [n % 3 - 1, n / 3 % 3 - 1, n / 9 - 1])));
        let mut gaps = bins.flatten().map(|other| self.cell.shortest([0, 1, 2].map(|a| position[a] - other[a])));
        gaps.all(|gap| dot(gap, gap) >= self.clearance * self.clearance)
    }
}
