//! Picks the fastest of several kernels by timing them, and remembers the choice.

use super::cache::Cache;
use super::{Gpu, Stream, compiler};
use crate::error::Result;
use std::time::Instant;

/// The place of the best of the `names`, by the seconds that `measure` gives for each.
/// `problem` must hold everything that the times depend on, other than the GPU and compiler.
pub fn fastest(
    gpu: &Gpu,
    problem: &str,
    names: &[String],
    measure: impl FnOnce() -> Result<Vec<f64>>,
) -> Result<usize> {
    let key = format!("choice {} {} {:?} {names:?}\n{problem}", gpu.name, gpu.multiprocessors, compiler::version()?);
    let cache = Cache::of_user();
    if let Some(known) = cache.get(&key).and_then(|name| names.iter().position(|own| own.as_bytes() == name)) {
        return Ok(known);
    }
    tracing::info!("tuning {} kernel variant(s) for the {}", names.len(), gpu.name);
    let seconds = measure()?;
    let best = (0..names.len()).min_by(|&a, &b| seconds[a].total_cmp(&seconds[b])).expect("there is a candidate");
    cache.put(&key, names[best].as_bytes());
    Ok(best)
}

/// The shortest of several timings of what `launch` queues on `stream`.
pub fn time(stream: &Stream, mut launch: impl FnMut() -> Result<()>) -> Result<f64> {
    const TRIALS: usize = 4;
    // Several launches in a row hide the latency of starting and waiting.
    const LAUNCHES: u32 = 3;
    let mut shortest = f64::INFINITY;
    for _ in 0..TRIALS {
        stream.synchronize()?;
        let start = Instant::now();
        (0..LAUNCHES).try_for_each(|_| launch())?;
        stream.synchronize()?;
        shortest = shortest.min((start.elapsed() / LAUNCHES).as_secs_f64());
    }
    Ok(shortest)
}
