//! The time that a device spends on some work, taken without waiting for it.

use super::{Device, Event, Stream};
use crate::error::Result;
use std::time::Instant;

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
