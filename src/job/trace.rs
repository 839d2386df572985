//! `--trace`: every rank's timeline in one file of the Trace Event format, which Perfetto opens.

use crate::comm::Communicator;
use crate::device::host;
use crate::device::timeline::{self, Span};
use crate::error::{Context, Error, Result, require};
use serde_json::json;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::Path;

const OPENING: &str = "{\"slabwise\":\"trace\",\"traceEvents\":[\n";
/// Limits that keep the trace usable in a browser: the spans in the whole file, and those of one rank.
const MOST_SPANS: [usize; 2] = [1 << 21, 1 << 16];

/// Does `work`, and writes its timeline even if it fails, unless it has computed nothing. Every rank calls this.
pub fn traced<T>(path: Option<&Path>, comm: &Communicator, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let Some(path) = path else { return work() };
    let at_path = |error: Error| error.at_place(format_args!("--trace {}", path.display()));
    comm.on_root(|| check(path)).map_err(at_path)?;
    let most_spans = (MOST_SPANS[0] / comm.size()).min(MOST_SPANS[1]);
    // The ranks' clocks start together, to within the time of a collective.
    comm.barrier();
    timeline::begin(most_spans);
    let result = work();
    let written = comm.agree(timeline::take()).and_then(|spans| {
        if !comm.all_gather(spans.iter().any(|span| span.name.starts_with("compute"))).contains(&true) {
            return Ok(());
        }
        if spans.len() >= most_spans {
            tracing::info!("the trace holds only the first {most_spans} spans of each rank");
        }
        write(path, comm, &events(comm.rank(), &spans))
    });
    result.and_then(|value| written.map(|()| value).map_err(at_path))
}

/// Refuses a path that cannot be written, or that holds anything but an earlier trace.
fn check(path: &Path) -> Result<()> {
    if let Ok(file) = File::open(path) {
        let mut start = Vec::new();
        file.take(OPENING.len() as u64).read_to_end(&mut start).or_input("cannot be read")?;
        require(OPENING.as_bytes().starts_with(&start), "this file is not an earlier trace, so it is not replaced")?;
    }
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder)).map(drop).or_input("cannot be written")
}

/// One rank's events as JSON, with times in microseconds. In the trace a rank is a process, and a lane a thread.
fn events(rank: usize, spans: &[Span]) -> String {
    let mut lanes: Vec<&str> = spans.iter().map(|span| span.lane.as_str()).collect();
    lanes.sort_unstable();
    lanes.dedup();
    let label = |kind: &str, lane: usize, name: &str| json!({ "ph": "M", "name": kind, "pid": rank + 1, "tid": lane, "args": { "name": name } });
    let process = label("process_name", 0, &format!("rank {rank} on {}", host::name()));
    let threads = lanes.iter().zip(1..).map(|(name, number)| label("thread_name", number, name));
    let slices = spans.iter().map(|Span { lane, name, times }| {
        let [start, end] = times.map(|seconds| (1e6 * seconds) as u64);
        let thread = lanes.partition_point(|known| *known <= lane.as_str());
        json!({ "ph": "X", "name": name, "pid": rank + 1, "tid": thread, "ts": start, "dur": end.saturating_sub(start) })
    });
    [process].into_iter().chain(threads).chain(slices).map(|event| event.to_string()).collect::<Vec<_>>().join(",\n")
}

fn write(path: &Path, comm: &Communicator, events: &str) -> Result<()> {
    let before = if comm.rank() == 0 { OPENING } else { ",\n" };
    let text = [before, events, if comm.rank() + 1 == comm.size() { "\n]}\n" } else { "" }].concat();
    let offset = comm.all_gather(text.len() as u64)[..comm.rank()].iter().sum();
    // The run may have written a file of that name.
    comm.on_root(|| check(path))?;
    comm.on_root(|| fs::write(path, OPENING).or_system("cannot be written"))?;
    let file = File::options().write(true).open(path);
    comm.agree(file.and_then(|file| file.write_all_at(text.as_bytes(), offset)).or_system("cannot be written"))
}
