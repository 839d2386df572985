//! The plots of `spectra.csv`: the energies at the end, and each spectrum at a few times.

use super::axis::{Axis, range};
use super::canvas::COLOURS;
use super::chart::{Chart, Curve, LineStyle};
use super::page::Page;
use super::text::number;
use crate::error::{Context, Error, Result};
use std::path::Path;

/// The columns before the spectra.
const LEADING: [&str; 4] = ["step", "time", "shell", "k"];
const STEP: usize = 0;
const TIME: usize = 1;
const K: usize = 3;
const MOST_COLUMNS: usize = 64;
/// The most times that are kept. When there are more, every second one is dropped.
const MOST_TIMES: usize = 64;
/// A plot goes down to this share of its peak.
const DYNAMIC_RANGE: f64 = 1e-12;

/// The rows of one time.
type Spectra = Vec<Vec<f64>>;

pub fn show(page: &mut Page, path: &Path) -> Result<()> {
    let (names, times) = read(path).map_err(|error| error.at(path.display()))?;
    let Some(last) = times.last() else { return Ok(()) };
    let curve = |name: String, rows: &Spectra, column: usize| {
        let points = rows.iter().filter(|row| row[K] > 0.0).map(|row| (row[K], row[column].abs())).collect();
        Curve { name, points, style: LineStyle::Plain }
    };
    let when = |rows: &Spectra| format!("t = {}", number(rows[0][TIME], 3));
    let columns = || names.iter().enumerate().skip(LEADING.len());
    let energies = columns().filter_map(|(n, name)| Some(curve(name.strip_suffix("_energy")?.into(), last, n)));
    let mut figures = vec![("spectra".to_owned(), draw(&format!("energy at {}", when(last)), energies.collect()))];
    // The times are spaced geometrically, by factors of 3, since spectra grow fastest early in a run.
    let mut chosen: Vec<_> =
        (0..COLOURS.len() as u32).rev().map(|n| (times.len() - 1).div_ceil(3usize.pow(n))).collect();
    chosen.dedup();
    for (column, name) in columns() {
        let curves = chosen.iter().map(|&n| curve(when(&times[n]), &times[n], column)).collect();
        let is_signed = times.iter().flatten().any(|row| row[column] < 0.0);
        let file = name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        figures.push((file, draw(&if is_signed { format!("|{name}|") } else { name.clone() }, curves)));
    }
    page.paragraph("Each value is the sum over a shell of wave numbers. The shell of the mean is left out.");
    let drawn = figures.iter().filter_map(|(name, image)| Some((name.as_str(), image.clone()?)));
    page.named_figures(&drawn.collect::<Vec<_>>());
    Ok(())
}

fn draw(title: &str, mut curves: Vec<Curve>) -> Option<String> {
    let points = Vec::from_iter(curves.iter().flat_map(|curve| curve.points.iter().copied()));
    let peak = range(points.iter().map(|point| point.1)).filter(|span| (DYNAMIC_RANGE * span.high).is_normal())?.high;
    let values = curves.iter_mut().flat_map(|curve| &mut curve.points).map(|(_, value)| value);
    values.filter(|value| **value < DYNAMIC_RANGE * peak).for_each(|value| *value = f64::NAN);
    let wave_numbers = range(points.iter().map(|point| point.0).filter(|k| k.is_normal()))?;
    let floor = range(points.iter().map(|point| point.1).filter(|&value| value >= DYNAMIC_RANGE * peak))?.low;
    let x = Axis::logarithmic(wave_numbers.low / 1.1, wave_numbers.high * 1.1).named("k");
    let y = Axis::logarithmic(floor / 2.0, peak * 2.0);
    Some(Chart { title: title.into(), width: 510.0, height: 340.0, x, y, curves, error_bars: Vec::new() }.draw())
}

/// The names of the columns, and some of the times, among them the first and the last.
fn read(path: &Path) -> Result<(Vec<String>, Vec<Spectra>)> {
    let mut reader =
        csv::ReaderBuilder::new().flexible(true).trim(csv::Trim::All).from_path(path).or_input("cannot read it")?;
    let names: Vec<_> = reader.headers().or_input("line 1")?.iter().map(str::to_lowercase).collect();
    if !names.iter().take(LEADING.len()).eq(LEADING) || names.len() > MOST_COLUMNS {
        let rule = format!("line 1 must name up to {MOST_COLUMNS} columns, starting with {}", LEADING.join(","));
        return Err(Error::input(rule));
    }
    let mut times: Vec<(usize, Spectra)> = Vec::new();
    let (mut records, mut stride) = (reader.into_records().peekable(), 1);
    while let Some(record) = records.next() {
        let record = record.or_input("cannot read it")?;
        let row: Vec<f64> = record.iter().map_while(|text| text.parse().ok()).collect();
        if row.len() != names.len() {
            // A live run may be in the middle of the last row.
            if records.peek().is_none() || record.iter().all(str::is_empty) {
                continue;
            }
            let line = record.position().map_or(0, csv::Position::line);
            return Err(Error::input(format!("line {line}: expected {} numbers", names.len())));
        }
        match times.last_mut() {
            Some((_, rows)) if rows[0][STEP] == row[STEP] => rows.push(row),
            latest => {
                let number = latest.map_or(0, |(number, _)| *number + 1);
                stride = if number == MOST_TIMES * stride { 2 * stride } else { stride };
                times.retain(|(number, _)| number % stride == 0);
                times.push((number, vec![row]));
            }
        }
    }
    Ok((names, times.into_iter().map(|(_, rows)| rows).collect()))
}
