//! Plots of curves, and of bars.

use super::axis::{Axis, ValueRange, range};
use super::canvas::{Area, CHARACTER_WIDTH, COLOURS, Canvas, INK, MUTED, label_width};

pub enum LineStyle {
    Plain,
    /// A line with a mark at each point.
    Measured,
    /// A dashed line, for what would be ideal.
    Reference,
}

pub struct Curve {
    pub name: String,
    pub points: Vec<(f64, f64)>,
    pub style: LineStyle,
}

pub struct Chart {
    pub title: String,
    pub width: f64,
    pub height: f64,
    pub x: Axis,
    pub y: Axis,
    pub curves: Vec<Curve>,
    /// Each `x` with the range of `y` that was found there.
    pub error_bars: Vec<(f64, ValueRange)>,
}

impl Chart {
    /// Draws a chart whose axes fit the curves. Values that are never negative and span three decades get a
    /// logarithmic axis, if that is allowed. There is no chart if nothing can be drawn.
    pub fn draw_fitted(title: &str, x_name: &str, curves: Vec<Curve>, may_be_logarithmic: bool) -> Option<String> {
        let points = || curves.iter().flat_map(|curve| &curve.points);
        let (x, ValueRange { low, high }) =
            (range(points().map(|point| point.0))?, range(points().map(|point| point.1))?);
        let positive = |curve: &Curve| range(curve.points.iter().map(|point| point.1).filter(|&y| y > 0.0));
        let y = match curves.last().and_then(positive) {
            Some(ValueRange { low: least, high: most }) if may_be_logarithmic && low >= 0.0 && most > 1e3 * least => {
                let floor = curves.iter().filter_map(positive).map(|span| span.low).fold(least, f64::min);
                Axis::logarithmic(floor / 2.0, high * 2.0)
            }
            _ => Axis::linear(low - 0.04 * (high - low), high + 0.04 * (high - low), 4),
        };
        let x = Axis::linear(x.low, x.high, 4).named(x_name);
        Some(Self { title: title.into(), width: 340.0, height: 235.0, x, y, curves, error_bars: Vec::new() }.draw())
    }

    pub fn draw(&self) -> String {
        let Self { width, height, x, y, .. } = self;
        let left = label_width(y).max(44.0) + if y.name.is_empty() { 0.0 } else { 14.0 };
        let area = Area { left, top: 38.0, width: width - left - 16.0, height: height - 78.0 };
        let position = |(across, up)| (area.x(x.fraction(across)), area.y(y.fraction(up)));
        let mut canvas = Canvas::new(*width, *height, &self.title);
        canvas.grid_lines(area, x, y);
        canvas.axes(area, x, y);

        let (mut legend, mut colours) = (Vec::new(), COLOURS.into_iter().cycle());
        for Curve { name, points, style } in &self.curves {
            let is_reference = matches!(style, LineStyle::Reference);
            let colour = if is_reference { MUTED } else { colours.next().unwrap_or(INK) };
            let dashes = if is_reference { r#" stroke-dasharray="6 3""# } else { "" };
            let stroke = format!(r#"stroke="{colour}" stroke-width="1.6"{dashes}"#);
            let positions: Vec<_> = points.iter().copied().map(position).collect();
            let pieces = positions.split(|(x, y)| !(x + y).is_finite()).filter(|piece| !piece.is_empty());
            for piece in pieces {
                let path: Vec<_> = piece.iter().map(|(x, y)| format!("{x:.1} {y:.1}")).collect();
                canvas.add(&format!(r#"<path d="M{}" fill="none" stroke-linejoin="round" {stroke}/>"#, path.join("L")));
                for (x, y) in piece.iter().filter(|_| matches!(style, LineStyle::Measured) || piece.len() == 1) {
                    canvas.add(&format!(r#"<circle cx="{x:.1}" cy="{y:.1}" r="3.2" fill="{colour}"/>"#));
                }
            }
            legend.push((name.as_str(), stroke));
        }
        for &(at, ValueRange { low: least, high: most }) in &self.error_bars {
            let ((x, low), (_, high)) = (position((at, least)), position((at, most)));
            let path = format!("M{x:.1} {low:.1}m-4 0h8h-4V{high:.1}m-4 0h8");
            canvas.add(&format!(r#"<path d="{path}" fill="none" stroke="{}"/>"#, COLOURS[0]));
        }
        if legend.len() > 1 {
            // The line below the title may hold the note of the y axis, so the legend goes there only if it must.
            let letters = self.title.len() + legend.iter().map(|(name, _)| name.len() + 4).sum::<usize>();
            let fits_beside_title = CHARACTER_WIDTH * (letters + 4) as f64 <= *width;
            canvas.legend(area.x(1.0), if fits_beside_title { 14.0 } else { 31.0 }, &legend);
        }
        canvas.finish()
    }
}

/// One horizontal bar. Its lengths are fractions of the full width.
pub struct Bar {
    pub name: String,
    /// The lengths of the parts, which are stacked.
    pub parts: Vec<f64>,
    pub error_bar: Option<ValueRange>,
    pub remark: String,
}

/// Draws horizontal bars, with a legend if their parts have `names`.
pub fn bars(title: &str, width: f64, least_height: f64, names: &[String], bars: &[Bar]) -> String {
    let text_width = |text: fn(&Bar) -> &str| {
        CHARACTER_WIDTH * bars.iter().map(|bar| text(bar).chars().count()).max().unwrap_or(0) as f64
    };
    let (left, right) = (text_width(|bar| &bar.name) + 12.0, text_width(|bar| &bar.remark) + 12.0);
    let top = if names.is_empty() { 28.0 } else { 42.0 };
    let pitch = ((least_height - top - 40.0) / bars.len() as f64).clamp(22.0, 56.0);
    let mut canvas = Canvas::new(width, least_height.max(top + pitch * bars.len() as f64 + 4.0), title);
    for (row, bar) in bars.iter().enumerate() {
        let full = Area { left, top: top + pitch * row as f64, width: width - left - right, height: 0.7 * pitch };
        let (middle, mut start) = (full.y(0.5), 0.0);
        canvas.text(left - 8.0, middle + 4.0, "end", INK, &bar.name);
        canvas.text(width - 2.0, middle + 4.0, "end", MUTED, &bar.remark);
        canvas.rectangle(full, "#eef1f4");
        for (share, colour) in bar.parts.iter().zip(COLOURS.into_iter().cycle()) {
            canvas.rectangle(Area { left: full.x(start), width: share * full.width, ..full }, colour);
            start += share;
        }
        if let Some(ValueRange { low, high }) = bar.error_bar.filter(|range| range.high > range.low) {
            let path = format!("M{:.1} {middle:.1}m0 -4v8v-4H{:.1}m0 -4v8", full.x(low), full.x(high));
            canvas.add(&format!(r#"<path d="{path}" fill="none" stroke="{INK}"/>"#));
        }
    }
    let strokes = COLOURS.map(|colour| format!(r#"stroke="{colour}" stroke-width="9""#));
    canvas.legend(width - right, 33.0, &names.iter().map(String::as_str).zip(strokes).collect::<Vec<_>>());
    canvas.finish()
}
