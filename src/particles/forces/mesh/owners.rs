//! Chooses the blocks that hold the mesh's transform, by timing solves on more and more of them.
//!
//! More owners share the arithmetic and the arriving bricks, but they need transposes. No result depends on the choice.

use super::MeshSettings;
use super::bricks::Brick;
use super::solver::MeshSolver;
use crate::comm::ReduceOperation;
use crate::domain::{Machine, RankPlacement};
use crate::error::{Error, Result};
use crate::fft::MeshOwners;
use crate::particles::DeviceSystem;
use crate::particles::setup::check_memory;
use std::collections::{BTreeMap, HashSet};
use std::sync::Mutex;
use std::time::{Duration, Instant};

/// Tests set this to a number of slabs, or to `ROWSxCOLUMNS` for pencils.
const FORCED_OWNERS: &str = "SLABWISE_MESH_OWNERS";
/// More owners are taken only if a solve then needs at most this share of the time.
const CLEAR_GAIN: f64 = 0.85;
/// Fewer owners than this have more messages as pencils than as slabs, or hardly fewer.
const FEWEST_FOR_PENCILS: usize = 16;
/// The most solves that are timed for one choice of owners. A solve that takes this long is timed only twice.
const TIMED_SOLVES: usize = 5;
const LONG_SOLVE: Duration = Duration::from_millis(20);

/// The rows and the columns of [`MeshOwners`].
type OwnerGrid = [usize; 2];

/// The choices of this process so far, so that the later runs of a script need no timing.
static CHOSEN: Mutex<BTreeMap<String, OwnerGrid>> = Mutex::new(BTreeMap::new());

/// The blocks that may be owners, node by node: those on GPUs, or all if the job has no GPU. Of blocks that share a GPU
/// or a rank's threads only the first is listed, unless the list `has_sharers`.
fn candidates(ranks: &[RankPlacement], has_sharers: bool) -> Vec<usize> {
    let all = ranks.iter().enumerate().flat_map(|(rank, placed)| (0..placed.devices.len()).map(move |n| (rank, n)));
    let has_gpu = all.clone().any(|(rank, n)| ranks[rank].gpu(n).is_some());
    let (mut seen, mut blocks) = (HashSet::new(), Vec::new());
    for (block, (rank, n)) in all.enumerate() {
        let (host, gpu) = (&ranks[rank].host, ranks[rank].gpu(n));
        if gpu.is_some() == has_gpu && (seen.insert((host, gpu.ok_or(rank))) || has_sharers) {
            blocks.push((host, block));
        }
    }
    blocks.sort_unstable();
    blocks.into_iter().map(|(_, block)| block).collect()
}

/// A `grid` of owners, evenly spaced among the `candidates`.
fn evenly(candidates: &[usize], [rows, columns]: OwnerGrid) -> MeshOwners {
    let count = rows * columns;
    let mut blocks = Vec::from_iter((0..count).map(|owner| candidates[owner * candidates.len() / count]));
    blocks.sort_unstable();
    MeshOwners { blocks, columns }
}

/// The grids of 1, 2, 4 and so on up to the `most` owners, in which each owner has a share of a mesh of these `points`.
fn grids(most: usize, [nx, ny, nz]: [usize; 3]) -> Vec<OwnerGrid> {
    let counts = std::iter::successors(Some(1), |&count| (count < most).then(|| most.min(2 * count)));
    let of_count = |count: usize| {
        let has_shares = |&[rows, columns]: &OwnerGrid| rows <= ny.min(nz) && columns <= nx.min(ny).div_ceil(2);
        let slabs = Some([count, 1]).filter(has_shares);
        let squarest = (2..=count.isqrt()).rfind(|&columns| count.is_multiple_of(columns));
        let pencils = squarest.map(|columns| [count / columns, columns]).filter(has_shares);
        [slabs, pencils.filter(|_| slabs.is_none() || count >= FEWEST_FOR_PENCILS)]
    };
    counts.flat_map(of_count).flatten().collect()
}

fn forced_grid() -> Result<Option<OwnerGrid>> {
    let Ok(text) = std::env::var(FORCED_OWNERS) else { return Ok(None) };
    let (rows, columns) = text.split_once('x').unwrap_or((&text, "1"));
    match [rows, columns].map(str::parse::<u16>) {
        [Ok(rows @ 1..), Ok(columns @ 1..)] => Ok(Some([rows.into(), columns.into()])),
        _ => {
            Err(Error::input(format!("{FORCED_OWNERS} must be a count such as 4 or a grid such as 3x2, not '{text}'")))
        }
    }
}

/// The owners of a mesh with these `bricks`. Every rank calls this, and gets the same result.
pub fn choose(system: &mut DeviceSystem, settings: MeshSettings, bricks: &[Brick]) -> Result<MeshOwners> {
    let Machine { comm, ranks, .. } = &*system.machine.clone();
    let (all, distinct) = (candidates(ranks, true), candidates(ranks, false));
    let key = format!("{:?} {:?} {} {distinct:?}", settings.points, settings.precision, settings.sets);
    let chosen = || CHOSEN.lock().expect("a panic ends the job");
    let grid = match comm.on_root(|| Ok((forced_grid()?, chosen().get(&key).copied())))? {
        (Some(grid @ [rows, columns]), _) => {
            return Ok(evenly(&all, if rows * columns <= all.len() { grid } else { [all.len(), 1] }));
        }
        (None, Some(grid)) => grid,
        (None, None) => fastest(system, settings, bricks, &distinct)?,
    };
    chosen().insert(key, grid);
    Ok(evenly(&distinct, grid))
}

/// Times the grids that fit in memory, until twice and four times as many owners as the best have both gained nothing.
fn fastest(
    system: &mut DeviceSystem,
    settings: MeshSettings,
    bricks: &[Brick],
    candidates: &[usize],
) -> Result<OwnerGrid> {
    let (machine, grids) = (system.machine.clone(), grids(candidates.len(), settings.points));
    let fits = |&[rows, columns]: &OwnerGrid| {
        let as_if_shared_by_all = settings.owners_bytes() * machine.blocks() as f64 / (rows * columns) as f64;
        machine.comm.agree(check_memory(&machine, "the mesh", as_if_shared_by_all)).is_ok()
    };
    let grids = &grids[grids[..grids.len() - 1].iter().position(fits).unwrap_or(grids.len() - 1)..];
    let (mut best, mut least) = (grids[0], f64::INFINITY);
    for &grid @ [rows, columns] in grids.iter().filter(|_| grids.len() > 1) {
        if rows * columns > 4 * best[0] * best[1] {
            break;
        }
        let mut solver = MeshSolver::new(system, settings, settings.sets, evenly(candidates, grid))?;
        solver.set_bricks(system, bricks)?;
        let seconds = time(system, &mut solver)?.as_secs_f64();
        tracing::debug!("a solve of the mesh on {rows} x {columns} owners takes {:.0} us", 1e6 * seconds);
        if seconds < CLEAR_GAIN * least {
            (best, least) = (grid, seconds);
        }
    }
    Ok(best)
}

/// The shortest of a few solves on the slowest rank, without the spreading and gathering, which no choice changes.
fn time(system: &DeviceSystem, solver: &mut MeshSolver) -> Result<Duration> {
    let (waited, mut shortest) = (system.message_wait.get(), Duration::MAX);
    for round in 0..TIMED_SOLVES {
        let start = Instant::now();
        solver.solve(system)?;
        system.blocks.iter().try_for_each(|block| block.store.stream.synchronize())?;
        let mut nanoseconds = [start.elapsed().as_nanos() as i64];
        system.machine.comm.all_reduce(&mut nanoseconds, ReduceOperation::Max);
        shortest = shortest.min(Duration::from_nanos(nanoseconds[0] as u64));
        if round > 0 && shortest >= LONG_SOLVE {
            break;
        }
    }
    system.message_wait.set(waited);
    Ok(shortest)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rank(host: &str, devices: &[&str]) -> RankPlacement {
        RankPlacement { host: host.into(), devices: devices.iter().map(|&name| name.into()).collect(), threads: 1 }
    }

    #[test]
    fn owners_are_distinct_gpus_and_take_turns_among_the_nodes() {
        let [first, second, renumbered] = ["GPU 0 (H100, aa)", "GPU 1 (H100, bb)", "GPU 0 (H100, bb)"];
        let ranks = [
            rank("a", &["CPU (AVX2)", first]),
            rank("b", &[first]),
            rank("a", &[second]),
            rank("b", &[second]),
            rank("a", &[renumbered]),
        ];
        assert_eq!([candidates(&ranks, false), candidates(&ranks, true)], [vec![1, 3, 2, 4], vec![1, 3, 5, 2, 4]]);
        assert_eq!(evenly(&candidates(&ranks, false), [2, 1]).blocks, [1, 2]);
        assert_eq!(candidates(&[rank("a", &["CPU (AVX2)"; 2]), rank("a", &["CPU (AVX2)"])], false), [0, 2]);
    }

    #[test]
    fn pencils_join_slabs_and_go_on_where_those_run_out() {
        assert_eq!(grids(1, [20; 3]), [[1, 1]]);
        assert_eq!(grids(48, [20; 3]), [[1, 1], [2, 1], [4, 1], [8, 1], [16, 1], [4, 4], [8, 4], [8, 6]]);
        assert_eq!(grids(8, [20, 20, 5]), [[1, 1], [2, 1], [4, 1], [4, 2]]);
    }
}
