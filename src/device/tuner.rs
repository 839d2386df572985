//! Times work on a device, and picks and remembers the fastest of several kernels.

use super::{Device, Event, Gpu, Stream, cache, compiler};
use crate::error::Result;
use std::time::Instant;

/// The index of the fastest of the kernel variants `names`. `measure` times them all, unless the cache has a choice.
/// `problem` must describe everything that the times depend on, other than the GPU and the compiler.
pub fn fastest(gpu: &Gpu, problem: &str, names: &[String], measure: &dyn Fn() -> Result<Vec<f64>>) -> Result<usize> {
    let key = format!("choice {} {} {:?} {names:?}\n{problem}", gpu.name, gpu.multiprocessors, compiler::version()?);
    let best = cache::get_or_make(&key, || -> Result<_> {
        tracing::info!("tuning {} kernel variants for the {}", names.len(), gpu.name);
        let times = measure()?.into_iter().zip(names);
        Ok(times.min_by(|a, b| a.0.total_cmp(&b.0)).expect("there is a candidate").1.clone().into_bytes())
    })?;
    Ok(names.iter().position(|name| name.as_bytes() == best).expect("the key lists the names"))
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

/// The time that a device spends on some work, taken without waiting for it.
pub struct Stopwatch {
    events: Option<[Event; 2]>,
    started: Instant,
    seconds: f64,
}

impl Stopwatch {
    pub fn new(device: &Device) -> Result<Self> {
        let events = device.gpu().map(|gpu| Ok([Event::timed(gpu)?, Event::timed(gpu)?])).transpose()?;
        Ok(Self { events, started: Instant::now(), seconds: 0.0 })
    }

    pub fn start(&mut self, stream: &Stream) -> Result<()> {
        self.started = Instant::now();
        self.events.as_ref().map_or(Ok(()), |[start, _]| stream.record(start))
    }

    pub fn stop(&mut self, stream: &Stream) -> Result<()> {
        self.seconds = self.started.elapsed().as_secs_f64();
        self.events.as_ref().map_or(Ok(()), |[_, end]| stream.record(end))
    }

    /// The time between the latest start and stop. This waits until the device has reached the stop.
    pub fn seconds(&self) -> Result<f64> {
        self.events.as_ref().map_or(Ok(self.seconds), |[start, end]| end.since(start))
    }
}
