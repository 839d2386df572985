//! Refuses two atoms at one place.

use super::structure::Structure;
use crate::error::Result;
use crate::forcefield::amoeba::AtomIndex;

/// The last digit of a coordinate file, in angstrom. Atoms that agree to this digit coincide.
const RESOLUTION: f64 = 1e-6;

/// Every rank calls this.
pub fn refuse(system: &Structure) -> Result<()> {
    let (share, positions) = (system.share(), &system.geometry.positions);
    let point = |position: [f64; 3]| match system.cell {
        None => position.map(|x| (x / RESOLUTION).round() as i64),
        Some(cell) => {
            let (fractions, steps) = (cell.fractional(position), cell.lengths().map(|l| (l / RESOLUTION).ceil()));
            [0, 1, 2].map(|a| ((fractions[a] * steps[a]).round() as i64).rem_euclid(steps[a].max(1.0) as i64))
        }
    };
    let numbered = |([x, y, z], atom): ([i64; 3], AtomIndex)| [x, y, z, atom.into()];
    let points = positions.iter().map(|&position| point(position)).zip(share.atoms()).map(numbered).collect();
    // Equal points meet on the rank that their checksum names.
    let meeting_rank =
        |point: &[i64; 4]| crc32fast::hash(bytemuck::cast_slice(&point[..3])) as usize % share.comm.size();
    let mut points = share.comm.deliver(points, meeting_rank);
    points.sort_unstable();
    let pair_here = points.windows(2).find(|pair| pair[0][..3] == pair[1][..3]).map(|pair| [pair[0], pair[1]]);
    let Some(pair) = share.comm.all_gather(pair_here).into_iter().flatten().min() else { return Ok(()) };
    let if_owned = |point: &[i64; 4]| {
        let atom = point[3] as AtomIndex;
        share.place(atom).map(|place| (system.label(atom), positions[place]))
    };
    let both = share.comm.all_gather(Vec::from_iter(pair.iter().filter_map(if_owned))).concat();
    let [(first, here), (second, there)] = &both[..] else { unreachable!("each atom has one owner") };
    let place = if here == there { "the same place" } else { "the same place in the cell" };
    Err(system.error(format!("atoms {first}, {second} are at {place}, {here:?}")))
}
