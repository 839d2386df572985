//! The page about a run, which may still be going on.

use super::axis::ValueRange;
use super::chart::{Bar, bars};
use super::page::Page;
use super::text::{duration, grid, grouped, number, percent};
use super::{fields, series, spectra, traces};
use crate::error::{Context, Error, Result};
use crate::job::RankSpread;
use crate::job::log::counted;
use crate::output::names;
use bytesize::ByteSize;
use serde::Deserialize;
use serde_json::Value;
use std::fs;
use std::path::Path;

pub fn page(folder: &Path) -> Result<Page> {
    let [summary_file, series_file] = [names::SUMMARY, names::SERIES].map(|name| folder.join(name));
    if !(summary_file.is_file() || series_file.is_file() || folder.join(names::SNAPSHOTS.folder).is_dir()) {
        return Err(Error::input(format!("{} holds neither a run nor a scaling study", folder.display())));
    }
    // The summary is read as plain JSON, since each physics and each version has keys of its own.
    let read = || {
        let failure = format!("cannot read {}", summary_file.display());
        let text = fs::read_to_string(&summary_file).or_input(&failure)?;
        serde_json::from_str::<Value>(text.trim_start_matches('\u{feff}')).or_input(&failure)
    };
    let summary = if summary_file.is_file() { read()? } else { Value::Null };

    let folder_name = fs::canonicalize(folder).ok().and_then(|path| Some(path.file_name()?.display().to_string()));
    let name = summary["case"].as_str().map(String::from).or(folder_name).unwrap_or_default();
    let mut page = Page::new(&name, &description(&summary).unwrap_or_default());
    if summary.is_null() {
        page.warning("There is no summary.json: the run is still going on, or was killed.");
    } else {
        page.facts(facts(&summary));
    }
    summary["error"].as_str().into_iter().for_each(|error| page.warning(error));

    if series_file.is_file() {
        page.section("Series", |page| series::show(page, &series_file));
    }
    if folder.join(names::SPECTRA).is_file() {
        page.section("Spectra", |page| spectra::show(page, &folder.join(names::SPECTRA)));
    }
    fields::show(&mut page, folder);
    if folder.join(names::TRACES).is_file() {
        page.section("Traces", |page| traces::show(page, &folder.join(names::TRACES)));
    }
    if summary["phases"].is_object() {
        page.section("Where the time went", |page| phases(page, &summary).or_input(summary_file.display()));
    }
    // Where the user's own case has the usual name, the resolved one has the other.
    let case = |name| Some((name, fs::read_to_string(Some(folder.join(name)).filter(|path| path.is_file())?).ok()?));
    if let Some((name, text)) = ["case.resolved.toml", "case.toml"].into_iter().find_map(case) {
        page.listing(name, &text);
    }
    Ok(page)
}

/// The physics, the grid and the hardware.
fn description(summary: &Value) -> Option<String> {
    let (physics, precision, layout) =
        (summary["physics"].as_str()?, summary["precision"].as_str()?, &summary["layout"]);
    let points = Vec::deserialize(&summary["points"]).map(|points: Vec<_>| format!(" on {} points", grid(&points)));
    let count = |key: &str, noun| Some(counted(layout[key].as_u64()? as usize, noun));
    let (ranks, hosts, blocks) = (count("ranks", "rank")?, count("hosts", "host")?, count("blocks", "device")?);
    // A GPU is listed as `GPU 0 (model, UUID)`.
    let device = layout["seats"][0]["devices"][0].as_str()?;
    let model = device.split_once('(').and_then(|(_, rest)| rest.rsplit_once(',')).map_or(device, |(model, _)| model);
    Some(format!("{physics} in {precision}{}. {ranks} on {hosts}, with {blocks}: {model}.", points.unwrap_or_default()))
}

fn facts(summary: &Value) -> impl Iterator<Item = (String, String)> {
    let figure = |pointer, show: fn(f64) -> String| summary.pointer(pointer).and_then(Value::as_f64).map(show);
    let facts = [
        ("Status", summary["status"].as_str().map(String::from)),
        ("Steps", figure("/steps", |steps| grouped(steps as i64))),
        ("Simulated time", figure("/time", |time| number(time, 5))),
        ("Wall time", figure("/wall_seconds", duration)),
        ("Time per step", figure("/seconds_per_step", duration)),
        ("Points per second", figure("/throughput/points_per_second", |rate| number(rate, 3))),
        ("Atoms", figure("/atoms", |atoms| grouped(atoms as i64))),
        ("Atom-steps per second", figure("/throughput/atom_steps_per_second", |rate| number(rate, 3))),
        ("Nanoseconds per day", figure("/ns_per_day", |pace| number(pace, 3))),
        ("Dipole iterations per step", figure("/dipole_iterations_per_step", |count| number(count, 3))),
        ("Memory per device", figure("/memory/device_bytes", |bytes| ByteSize(bytes as u64).to_string())),
    ];
    facts.into_iter().filter_map(|(name, value)| Some((name.into(), value?)))
}

fn phases(page: &mut Page, summary: &Value) -> Result<()> {
    let wall = f64::deserialize(&summary["wall_seconds"]).or_input("wall_seconds")?.max(f64::MIN_POSITIVE);
    let share = |seconds: f64| (seconds / wall).clamp(0.0, 1.0);
    let bar = |(name, seconds): (&String, &Value)| {
        let RankSpread { min, mean, max } = RankSpread::deserialize(seconds).or_input(format_args!("phases.{name}"))?;
        let remark = format!("{} ({})", duration(mean), percent(share(mean)));
        let error_bar = Some(ValueRange { low: share(min), high: share(max) });
        Ok(Bar { name: name.replace('_', " "), parts: vec![share(mean)], error_bar, remark })
    };
    let phases = summary["phases"].as_object().into_iter().flatten().map(bar).collect::<Result<Vec<_>>>()?;
    let caption = "Means over the ranks, with whiskers from the least to the most. Of several jobs, this is the last.";
    page.paragraph(caption);
    page.figures(1, &[bars(&format!("Shares of {}", duration(wall)), 700.0, 0.0, &[], &phases)]);
    Ok(())
}
