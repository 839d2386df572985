//! The traces of a wave's receivers: a few as curves, and many as a picture.

use super::axis::{ValueRange, range};
use super::chart::{Chart, Curve, LineStyle};
use super::heat_map;
use super::page::Page;
use super::snapshot::{Samples, Slice};
use crate::error::{Context, Result};
use crate::output::Traces;
use std::path::Path;

const MOST_CURVES: usize = 6;
const MOST_SAMPLES: u64 = 1024;
const MOST_RECEIVERS: usize = 512;

pub fn show(page: &mut Page, path: &Path) -> Result<()> {
    let failure = format!("cannot read {}", path.display());
    let traces = Traces::open_read_only(path).or_input(&failure)?;
    let shown: Vec<_> = (0..traces.receivers).step_by(traces.receivers.div_ceil(MOST_RECEIVERS)).collect();
    let (mut times, mut values) = (Vec::new(), Vec::new());
    for sample in (0..traces.samples).step_by(traces.samples.div_ceil(MOST_SAMPLES).max(1) as usize) {
        let (time, all) = traces.sample(sample).or_input(&failure)?;
        times.push(time);
        values.extend(shown.iter().map(|&receiver| all[receiver]));
    }
    let (receivers, samples) = (traces.receivers, traces.samples);
    page.paragraph(&format!("{} of {receivers} receivers, at {} of {samples} times.", shown.len(), times.len()));

    let varying = range(values.iter().copied()).filter(|span| span.low < span.high && samples > 1);
    if receivers <= MOST_CURVES {
        let curve = |&receiver: &usize| {
            let points = times.iter().copied().zip(values.iter().copied().skip(receiver).step_by(receivers)).collect();
            Curve { name: format!("receiver {receiver}"), points, style: LineStyle::Plain }
        };
        let chart = Chart::draw_fitted("u", "time", shown.iter().map(curve).collect(), false);
        page.figures(2, chart.as_slice());
    } else if let Some(ValueRange { low, high }) = varying {
        // Each trace is divided by its peak, or by 1e-6 of the largest, so that the strongest do not hide the rest.
        let mut peaks = vec![1e-6 * high.max(-low); shown.len()];
        for row in values.chunks(shown.len()) {
            peaks.iter_mut().zip(row).for_each(|(peak, value)| *peak = peak.max(value.abs()));
        }
        values.iter_mut().zip(peaks.iter().cycle()).for_each(|(value, peak)| *value /= peak);
        let shown = shown.into_iter().map(|receiver| receiver as f64).collect();
        let axes = [("time", times), ("receiver", shown)];
        let axes = axes.map(|(name, coordinates)| Samples { name, coordinates, stride: 1 }).into();
        let (slice, span) = (Slice { axes, values }, ValueRange { low: -1.0, high: 1.0 });
        page.figures(2, &[heat_map::draw("u over each trace's peak", &slice, span, 1.0)]);
    }
    Ok(())
}
