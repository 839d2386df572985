//! The pictures of a run's snapshots and streams.

use super::axis::{ValueRange, range};
use super::chart::{Chart, Curve, LineStyle};
use super::heat_map;
use super::page::Page;
use super::snapshot::{Slice, Snapshot};
use super::text::number;
use crate::error::{Context, Result};
use crate::output::names;
use std::path::{Path, PathBuf};

/// The search for a readable file ends after this many unreadable ones in a row.
const MOST_UNREADABLE: usize = 10;

pub fn show(page: &mut Page, folder: &Path) {
    let mut streams = names::entries(&folder.join(names::STREAMS)).unwrap_or_default();
    streams.retain(|(_, path)| path.is_dir());
    streams.sort_unstable();
    let streams = streams.iter().map(|(name, path)| (format!("Stream {name}"), names::STREAM_FRAMES.list(path)));
    for (heading, files) in [("Fields".into(), names::SNAPSHOTS.list(folder))].into_iter().chain(streams) {
        let files = files.map(|newest_first| newest_first.into_iter().rev().map(|(_, path)| path).collect::<Vec<_>>());
        if !files.as_ref().is_ok_and(Vec::is_empty) {
            page.section(&heading, |page| show_files(page, &files?));
        }
    }
}

/// A volume is shown by three planes of the last file; a plane or a line, at up to three times.
fn show_files(page: &mut Page, files: &[PathBuf]) -> Result<()> {
    let cannot_read = |index: usize| format!("cannot read {}", files[index].display());
    let open = |index: usize| Snapshot::open(&files[index]).or_input(cannot_read(index)).map(|file| (index, file));
    let when = |snapshot: &Snapshot| format!("t = {}", number(snapshot.time, 4));
    let mut first_readable = |indices: &mut dyn Iterator<Item = usize>| {
        indices.take(MOST_UNREADABLE).find_map(|index| open(index).inspect_err(|error| page.failure(error)).ok())
    };
    let Some((newest, last)) = first_readable(&mut (0..files.len()).rev()) else { return Ok(()) };
    let mut snapshots = Vec::new();
    if last.dimensions() < 3 {
        let halves = [0..newest / 2, newest / 2..newest];
        snapshots.extend(halves.into_iter().filter_map(|mut half| first_readable(&mut half)));
    }
    snapshots.push((newest, last));
    let last = &snapshots[snapshots.len() - 1].1;

    let mut views = Vec::new();
    for (index, snapshot) in snapshots.iter().filter(|(_, snapshot)| snapshot.dimensions() == last.dimensions()) {
        if last.dimensions() < 3 {
            views.push((*index, snapshot, None, when(snapshot)));
            continue;
        }
        for (axis, name, middle) in snapshot.middle_planes().or_input(cannot_read(*index))? {
            views.push((*index, snapshot, Some(axis), format!("{name} = {}", number(middle, 4))));
        }
    }

    let (mut figures, mut uniform, mut stride) = (Vec::new(), Vec::new(), 1);
    for (name, _) in &last.fields {
        let mut slices = Vec::new();
        for (index, snapshot, across, label) in &views {
            if let Some((_, field)) = snapshot.fields.iter().find(|(known, _)| known == name) {
                slices.push((label.as_str(), snapshot.slice(field, *across).or_input(cannot_read(*index))?));
            }
        }
        stride = slices.iter().flat_map(|(_, slice)| &slice.axes).map(|axis| axis.stride).fold(stride, usize::max);
        match range(slices.iter().flat_map(|(_, slice)| slice.values.iter().copied())) {
            Some(ValueRange { low, high }) if low == high => uniform.push(format!("{name} = {}", number(low, 6))),
            _ if last.dimensions() == 0 => {}
            _ if last.dimensions() == 1 => figures.extend(profiles(name, &slices)),
            overall => figures.extend(slices.iter().map(|(label, slice)| {
                // The planes of a volume share their colours, while a field may grow from one time to the next.
                let of_slice =
                    range(slice.values.iter().copied()).filter(|span| last.dimensions() == 2 && span.low < span.high);
                let colours = of_slice.or(overall).unwrap_or_default();
                heat_map::draw(&format!("{name} at {label}"), slice, colours, heat_map::MOST_ELONGATION)
            })),
        }
    }

    let remarks = [
        (last.dimensions() == 3).then(|| format!("Planes through the middle of the box at {}.", when(last))),
        (stride > 1).then(|| format!("One point in {stride} is drawn along the longest axis.")),
        (!uniform.is_empty()).then(|| format!("Uniform wherever sampled: {}.", uniform.join(", "))),
    ];
    page.paragraph(&remarks.into_iter().flatten().collect::<Vec<_>>().join(" "));
    page.figures(if last.dimensions() > 1 && views.len() == 2 { 2 } else { 3 }, &figures);
    Ok(())
}

fn profiles(name: &str, slices: &[(&str, Slice)]) -> Option<String> {
    let curve = |(label, slice): &(&str, Slice)| {
        let points = slice.axes[0].coordinates.iter().copied().zip(slice.values.iter().copied()).collect();
        Curve { name: label.to_string(), points, style: LineStyle::Plain }
    };
    let (label, last) = slices.last()?;
    let title = if slices.len() == 1 { format!("{name} at {label}") } else { name.into() };
    Chart::draw_fitted(&title, last.axes[0].name, slices.iter().map(curve).collect(), false)
}
