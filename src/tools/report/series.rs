//! The plots of `series.csv`, which is read once and thinned on the way.

use super::chart::{Chart, Curve, LineStyle};
use super::page::Page;
use super::text::grouped;
use crate::error::{Context, Error, Result};
use std::fs::File;
use std::io::Read;
use std::path::Path;

/// A curve keeps the extremes of up to this many bins of rows, which is about two per pixel.
const MOST_BINS: usize = 512;
const MOST_COLUMNS: usize = 1024;
/// Columns `<name>_min` and so on share a plot.
const STATISTICS: [&str; 4] = ["min", "mean", "rms", "max"];

type Point = (f64, f64);

/// The lowest and the highest point in each bin of rows, so that no spike is lost.
#[derive(Clone, Default)]
struct Envelope {
    bins: Vec<[Point; 2]>,
    /// Each bin holds 2^doublings rows.
    doublings: u32,
    rows: u64,
}

impl Envelope {
    fn add(&mut self, point: Point) {
        let join = |a: [Point; 2], b: [Point; 2]| {
            let is_gap = a[0].1.is_nan();
            [if is_gap || b[0].1 < a[0].1 { b[0] } else { a[0] }, if is_gap || b[1].1 > a[1].1 { b[1] } else { a[1] }]
        };
        if self.rows >> self.doublings == MOST_BINS as u64 {
            self.bins = self.bins.chunks(2).map(|pair| join(pair[0], pair[1])).collect();
            self.doublings += 1;
        }
        match self.bins.get_mut((self.rows >> self.doublings) as usize) {
            Some(bin) => *bin = join(*bin, [point; 2]),
            None => self.bins.push([point; 2]),
        }
        self.rows += 1;
    }

    fn points(&self) -> Vec<Point> {
        let mut points: Vec<_> =
            self.bins.iter().flat_map(|&[a, b]| if a.0 <= b.0 { [a, b] } else { [b, a] }).collect();
        points.dedup();
        points
    }
}

pub fn show(page: &mut Page, path: &Path) -> Result<()> {
    let file = File::open(path).or_input(format_args!("cannot read {}", path.display()))?;
    let columns = read(file).map_err(|error| error.at(path.display()))?;
    let mut plots: Vec<(&str, Vec<Curve>)> = Vec::new();
    for (column, envelope) in &columns {
        let split = column.rsplit_once('_').filter(|(_, statistic)| STATISTICS.contains(statistic));
        let (title, name) = split.unwrap_or((column, ""));
        let curve = Curve { name: name.into(), points: envelope.points(), style: LineStyle::Plain };
        match plots.last_mut() {
            Some((last, curves)) if *last == title && split.is_some() => curves.push(curve),
            _ => plots.push((title, vec![curve])),
        }
    }
    let (mut figures, mut zero) = (Vec::new(), Vec::new());
    for (title, curves) in plots {
        let title = if let [only] = &curves[..] { format!("{title} {}", only.name) } else { title.into() };
        let mut values = curves.iter().flat_map(|curve| &curve.points).map(|point| point.1).peekable();
        if values.peek().is_some() && values.all(|value| value == 0.0) {
            zero.push(title.trim_end().to_owned());
        } else {
            figures.extend(Chart::draw_fitted(title.trim_end(), "time", curves, true));
        }
    }
    let rows = columns.iter().map(|(_, envelope)| envelope.rows).max().unwrap_or(0);
    let thinned = if rows > MOST_BINS as u64 { ", thinned so that the extremes stay" } else { "" };
    let zero = if zero.is_empty() { String::new() } else { format!(" Zero throughout: {}.", zero.join(", ")) };
    page.paragraph(&format!("Rows of series.csv: {}{thinned}.{zero}", grouped(rows as i64)));
    page.figures(3, &figures);
    Ok(())
}

/// Each column against the time, with the step length last.
fn read(file: impl Read) -> Result<Vec<(String, Envelope)>> {
    let mut reader = csv::ReaderBuilder::new().flexible(true).trim(csv::Trim::All).from_reader(file);
    let header = reader.headers().or_input("line 1")?.clone();
    if header.len() > MOST_COLUMNS {
        return Err(Error::input(format!("there are more than {MOST_COLUMNS} columns")));
    }
    let column = |name: &str| header.iter().position(|known| known.eq_ignore_ascii_case(name));
    let no_time = || Error::input("line 1 must name the columns, separated by commas, and one of them `time`");
    let (time, step, dt) = (column("time").ok_or_else(no_time)?, column("step"), column("dt"));

    let mut envelopes = vec![Envelope::default(); header.len()];
    let mut records = reader.into_records().peekable();
    while let Some(record) = records.next() {
        let record = record.or_input("cannot read it")?;
        let values: Result<Vec<f64>, _> = record.iter().map(value).collect();
        let line = || format!("line {}", record.position().map_or(0, csv::Position::line));
        let refusal = |message: String| Err(Error::input(message).at_place(line()));
        let values = match values {
            _ if record.iter().all(str::is_empty) => continue,
            Ok(values) if values.len() == header.len() => values,
            // A live run may be in the middle of this row.
            _ if records.peek().is_none() && record.len() <= header.len() => break,
            Ok(values) => return refusal(format!("{} values for {} columns", values.len(), header.len())),
            Err(text) => return refusal(format!("`{text:.40}` is not a number")),
        };
        for (index, envelope) in envelopes.iter_mut().enumerate() {
            // No step has led to the first row.
            if Some(index) != dt || values[index] != 0.0 {
                envelope.add((values[time], values[index]));
            }
        }
    }
    let is_diagnostic = |&index: &usize| ![Some(time), step, dt].contains(&Some(index)) && !header[index].is_empty();
    let shown = (0..header.len()).filter(is_diagnostic).chain(dt);
    Ok(shown.map(|index| (header[index].to_owned(), std::mem::take(&mut envelopes[index]))).collect())
}

/// An empty cell is a gap in its curve.
fn value(text: &str) -> Result<f64, &str> {
    if text.is_empty() { Ok(f64::NAN) } else { text.parse().map_err(|_| text) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn a_long_series_is_thinned_and_keeps_its_spikes() {
        let mut envelope = Envelope::default();
        for row in 0..1_000_003 {
            let spike = [(77_777, 9.0), (1_000_002, -4.0)].into_iter().find(|&(at, _)| at == row);
            envelope.add((f64::from(row), spike.map_or(f64::from(row).sin(), |(_, value)| value)));
        }
        let points = envelope.points();
        assert!(points.len() <= 2 * MOST_BINS && points.is_sorted_by_key(|point| point.0));
        assert!(points.contains(&(77_777.0, 9.0)) && points.contains(&(1_000_002.0, -4.0)));
    }

    #[test]
    fn an_editor_or_a_half_written_row_changes_nothing() {
        let plain = "step,time,dt,a\n0,0,0,1\n5,0.5,0.1,2\n";
        let edited = "\u{feff}Step, Time,DT,a\r\n\r\n0,0,0, 1\r\n,,,\r\n5,0.5,0.1,\"2\"";
        for text in [plain, &format!("{plain}9,0.9"), &plain.replace('\n', ",\n"), edited] {
            let columns: Vec<_> = read(text.as_bytes()).unwrap().iter().map(|(_, column)| column.points()).collect();
            assert_eq!(columns, [vec![(0.0, 1.0), (0.5, 2.0)], vec![(0.5, 0.1)]]);
        }
    }

    proptest! {
        #![proptest_config(crate::testing::repeatable())]

        #[test]
        fn any_values_are_drawn_within_the_picture(rows in prop::collection::vec(any::<[u64; 2]>(), 0..6)) {
            let text: String = rows.iter().map(|row| row.map(|bits| f64::from_bits(bits).to_string()).join(",") + "\n").collect();
            let points = read(format!("time,a\n{text}").as_bytes()).unwrap()[0].1.points();
            let chart = Chart::draw_fitted("a", "time", vec![Curve { name: String::new(), points, style: LineStyle::Plain }], true);
            let picture = chart.unwrap_or_default();
            prop_assert!(!["NaN", "inf", "M-", "L-"].iter().any(|sign| picture.contains(sign)), "{picture}");
        }
    }
}
