//! A record of when the host and the devices did what. It is kept on the main thread, and only on request.
//!
//! Work on a GPU is timed by events on its stream, which are read when the record is taken.

use super::{Event, Stream};
use crate::error::Result;
use std::cell::RefCell;
use std::fmt::Display;
use std::time::Instant;

/// An activity, with its start and its end in seconds since the record began. A lane is one row of the timeline; its
/// spans follow each other or nest.
pub struct Span<Times = [f64; 2]> {
    pub lane: String,
    pub name: &'static str,
    pub times: Times,
}

enum Times {
    Host([Instant; 2]),
    Gpu(usize, [Event; 2]),
}

struct Timeline {
    began: Instant,
    most_spans: usize,
    spans: Vec<Span<Times>>,
    /// For each context, its id, an event and the host's time when it happened, which relates the two clocks.
    origins: Vec<(usize, Event, Instant)>,
}

thread_local! {
    static RECORD: RefCell<Option<Timeline>> = const { RefCell::new(None) };
}

pub fn begin(most_spans: usize) {
    RECORD.set(Some(Timeline { began: Instant::now(), most_spans, spans: Vec::new(), origins: Vec::new() }));
}

pub(super) fn is_recording() -> bool {
    RECORD.with_borrow(Option::is_some)
}

/// Ends the record, and waits for the work that it covers.
pub fn take() -> Result<Vec<Span>> {
    let Some(Timeline { began, spans, origins, .. }) = RECORD.take() else { return Ok(Vec::new()) };
    let seconds = |moment: Instant| moment.duration_since(began).as_secs_f64();
    let resolve = |Span { lane, name, times }| {
        let times = match times {
            Times::Host(moments) => moments.map(seconds),
            Times::Gpu(gpu, [start, end]) => {
                let (_, origin, moment) = origins.iter().find(|(context, ..)| *context == gpu).expect("it has a span");
                [start.since(origin)?, end.since(origin)?].map(|later| seconds(*moment) + later)
            }
        };
        Ok(Span { lane, name, times })
    };
    spans.into_iter().map(resolve).collect()
}

fn has_room() -> bool {
    RECORD.with_borrow(|record| record.as_ref().is_some_and(|record| record.spans.len() < record.most_spans))
}

fn push(lane: impl Display, name: &'static str, times: Times) {
    let span = Span { lane: lane.to_string(), name, times };
    RECORD.with_borrow_mut(|record| record.as_mut().map(|record| record.spans.push(span)));
}

/// Records something that began at `start` and ends now.
pub fn since(start: Instant, lane: impl Display, name: &'static str) {
    if has_room() {
        push(lane, name, Times::Host([start, Instant::now()]));
    }
}

/// Records the main thread's own `work`.
pub fn on_host<T>(name: &'static str, work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = work();
    since(start, "host", name);
    result
}

pub fn on_stream(
    stream: &Stream,
    lane: impl Display,
    name: &'static str,
    work: impl FnOnce() -> Result<()>,
) -> Result<()> {
    if !has_room() {
        return work();
    }
    let Some(gpu) = stream.gpu() else {
        let start = Instant::now();
        return work().inspect(|()| since(start, lane, name));
    };
    let now = || Event::timed(gpu).and_then(|event| stream.record(&event).map(|()| event));
    RECORD.with_borrow_mut(|record| -> Result<()> {
        let Timeline { origins, .. } = record.as_mut().expect("the record has room");
        if origins.iter().all(|(known, ..)| *known != gpu.context_id()) {
            let origin = now()?;
            origin.synchronize()?;
            origins.push((gpu.context_id(), origin, Instant::now()));
        }
        Ok(())
    })?;
    let start = now()?;
    work()?;
    push(lane, name, Times::Gpu(gpu.context_id(), [start, now()?]));
    Ok(())
}
