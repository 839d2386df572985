//! Where `create_atoms` puts atoms. Each rank finds one range of the sites, in the order of a serial LAMMPS.

use super::lattice::{Lattice, bounding_box};
use super::region::{ScriptRegion, bounds_of, overlap};
use crate::comm::Communicator;
use crate::domain::Cell;
use crate::error::{Error, Result};
use crate::input::vectors::dot;
use crate::lammps::language::words::{Words, refuse_if};
use crate::lammps::random::ParkMiller;
use crate::particles::HostAtoms;
use std::collections::HashMap;
use std::ops::Range;

/// A site within this fraction of a periodic edge from the upper face is the image of one on the lower face.
const MARGIN: f64 = 1e-6;
/// The number of lattice sites that one rank may have to look at.
const MAX_SITES: f64 = 1e10;

/// A position, and the index of its site in the basis of the lattice.
pub type NewSite = ([f64; 3], usize);

/// The part of the box that `create_atoms` fills.
pub struct FilledSpace<'a> {
    pub cell: Cell,
    pub region: Option<&'a ScriptRegion>,
}

impl FilledSpace<'_> {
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
        let is_in_region = |region: &ScriptRegion| region.has(self.off_lower_faces(position));
        (0..3).all(is_within) && self.region.is_none_or(is_in_region)
    }

    /// Moves a site that rounding has put just below a periodic face to the inside. A region that ends at that face
    /// would otherwise lose it, while its image on the upper face is left out too.
    fn off_lower_faces(&self, position: [f64; 3]) -> [f64; 3] {
        let fractional = self.cell.fractional(position);
        let is_below = |axis: usize| self.cell.periodic[axis] && (-Cell::ROUNDING..0.0).contains(&fractional[axis]);
        self.cell.moved(position, [0, 1, 2].map(|axis| if is_below(axis) { 2.0 * Cell::ROUNDING } else { 0.0 }))
    }

    /// The volume, which for a region is estimated from random points.
    pub fn volume(&self) -> f64 {
        const SAMPLES: u32 = 1 << 14;
        let ([low, high], mut random) = (self.bounds(), ParkMiller::new(1));
        let hits = || (0..SAMPLES).filter(|_| self.has(random_point(&mut random, [low, high]), 0.0)).count();
        let around: f64 = (0..3).map(|axis| (high[axis] - low[axis]).max(0.0)).product();
        self.region.is_some().then(hits).map_or(self.cell.volume(), |hits| around * hits as f64 / f64::from(SAMPLES))
    }
}

fn random_point(random: &mut ParkMiller, bounds: [[f64; 3]; 2]) -> [f64; 3] {
    let [low, high] = bounds;
    [0, 1, 2].map(|axis| low[axis] + random.uniform() * (high[axis] - low[axis]))
}

/// This rank's contiguous share of the numbers below `count`.
pub fn share(comm: &Communicator, count: u64) -> Range<u64> {
    let first = |rank: usize| (u128::from(count) * rank as u128 / comm.size() as u128) as u64;
    first(comm.rank())..first(comm.rank() + 1)
}

pub fn on_lattice(comm: &Communicator, lattice: &Lattice, space: &FilledSpace) -> Result<Vec<NewSite>> {
    let bounds = space.bounds();
    if (0..3).any(|axis| bounds[0][axis] > bounds[1][axis]) {
        return Ok(Vec::new());
    }
    let [low, high] = bounding_box(bounds, |corner| lattice.cells(corner));
    let first = low.map(|cell| cell.floor() - 1.0);
    let counts = [0, 1, 2].map(|axis| high[axis].ceil() + 1.0 - first[axis]);
    let candidates = counts.iter().product::<f64>() * lattice.basis.len() as f64;
    let too_many = candidates.is_nan() || candidates > MAX_SITES * comm.size() as f64;
    refuse_if(too_many, format_args!("a lattice of more than {MAX_SITES:e} sites for each rank"))?;
    let ([nx, ny, nz], mut sites) = (counts.map(|count| count as u64), Vec::new());
    for number in share(comm, nx * ny * nz) {
        let cell = [number % nx, number / nx % ny, number / nx / ny];
        let site = |basis: &[f64; 3]| lattice.position([0, 1, 2].map(|a| first[a] + cell[a] as f64 + basis[a]));
        sites.extend(lattice.basis.iter().map(site).zip(0..).filter(|(position, _)| space.has(*position, MARGIN)));
    }
    Ok(sites)
}

/// The arguments of `create_atoms ... random`.
pub struct RandomSites {
    pub count: u64,
    seed: u32,
    /// `overlap`: the least distance from any other atom.
    pub clearance: Option<f64>,
    /// `maxtry`: the number of positions that are tried for each atom.
    pub tries: u64,
}

impl RandomSites {
    pub fn read(words: &mut Words) -> Result<Self> {
        Ok(Self { count: words.whole("the count", 0)?, seed: words.seed()?, clearance: None, tries: 1000 })
    }

    /// This rank's sites. Every rank draws all positions, since a rejected one shifts the draws after it.
    pub fn draw(&self, comm: &Communicator, host: &HostAtoms, space: &FilledSpace) -> Result<Vec<NewSite>> {
        const WARM_UP: u64 = 30;
        let Self { count, seed, clearance, tries } = *self;
        let (local, bounds, mut random) = (share(comm, count), space.bounds(), ParkMiller::new(seed));
        random.skip(WARM_UP);
        let (mut occupied, mut sites) = (clearance.map(|least| OccupiedBins::new(comm, host, least)), Vec::new());
        for number in 0..count {
            let fits = |point: &[f64; 3]| space.has(*point, 0.0) && occupied.iter().all(|bins| bins.has_room(*point));
            let position = (0..tries).map(|_| random_point(&mut random, bounds)).find(fits).ok_or_else(|| {
                Error::input(format!("only {number} of {count} atoms found room, in {tries} tries each (`maxtry`)"))
            })?;
            occupied.iter_mut().for_each(|bins| bins.add(position));
            sites.extend(local.contains(&number).then_some((position, 0)));
        }
        Ok(sites)
    }
}

/// The positions of all ranks' atoms, in bins no thinner than the clearance.
struct OccupiedBins {
    cell: Cell,
    clearance: f64,
    counts: [i64; 3],
    bins: HashMap<[i64; 3], Vec<[f64; 3]>>,
}

impl OccupiedBins {
    fn new(comm: &Communicator, host: &HostAtoms, clearance: f64) -> Self {
        let counts = host.cell.widths().map(|width| (width / clearance).clamp(1.0, 1e9) as i64);
        let mut occupied = Self { cell: host.cell, clearance, counts, bins: HashMap::new() };
        let positions: Vec<_> = host.atoms.iter().map(|atom| atom.position).collect();
        comm.all_gather(positions).into_iter().flatten().for_each(|position| occupied.add(position));
        occupied
    }

    fn bin(&self, position: [f64; 3], shift: [i64; 3]) -> [i64; 3] {
        let (fractional, counts) = (self.cell.fractional(position), self.counts);
        [0, 1, 2].map(|a| ((fractional[a] * counts[a] as f64).floor() as i64 + shift[a]).rem_euclid(counts[a]))
    }

    fn add(&mut self, position: [f64; 3]) {
        self.bins.entry(self.bin(position, [0; 3])).or_default().push(position);
    }

    fn has_room(&self, position: [f64; 3]) -> bool {
        let bins = (0..27).filter_map(|n| self.bins.get(&self.bin(position, [n % 3 - 1, n / 3 % 3 - 1, n / 9 - 1])));
        let mut gaps = bins.flatten().map(|other| self.cell.minimum_image([0, 1, 2].map(|a| position[a] - other[a])));
        gaps.all(|gap| dot(gap, gap) >= self.clearance * self.clearance)
    }
}
