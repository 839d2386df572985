//! A plane of a field as a picture, with its axes and a colour bar.

use super::axis::{Axis, ValueRange, is_drawable};
use super::canvas::{Area, Canvas, MUTED, label_width};
use super::page::data_url;
use super::snapshot::Slice;

const WIDTH: f64 = 340.0;
/// The number of colours for finite values. The palette has one more, grey, for values that cannot be drawn.
const LEVELS: u8 = 255;
/// The largest aspect ratio of a field's picture. The short side of a more elongated plane is stretched.
pub const MOST_ELONGATION: f64 = 4.0;

/// Draws a slice with two axes, whose values range from `low` to `high`. No side of the picture is more than
/// `elongation` times as long as the other.
pub fn draw(title: &str, slice: &Slice, ValueRange { low, high }: ValueRange, elongation: f64) -> String {
    let [up, across] = [0, 1].map(|axis| &slice.axes[axis]);
    let [(bottom, top), (left, right)] = [up, across].map(|axis| axis.cell_edges());
    let aspect = ((top - bottom) / (right - left)).clamp(1.0 / elongation, elongation);
    let y_ticks = if aspect < 0.5 { 2 } else { 4 };

    // Values with a sizeable range on both sides of zero get a diverging colour map, with white at zero.
    let amplitude = high.max(-low);
    let is_signed = high.min(-low) > 0.2 * amplitude;
    let scale = if is_signed { Axis::linear(-amplitude, amplitude, y_ticks) } else { Axis::linear(low, high, y_ticks) };
    let colour = |level: u8| match f64::from(level) / f64::from(LEVELS - 1) {
        fraction if is_signed => colorous::RED_BLUE.eval_continuous(1.0 - fraction).into_array(),
        fraction => colorous::VIRIDIS.eval_continuous(fraction).into_array(),
    };
    let palette: Vec<u8> = (0..LEVELS).flat_map(colour).chain([128; 3]).collect();
    let level = |&value: &f64| match is_drawable(value) {
        true => (scale.fraction(value) * f64::from(LEVELS - 1)).round() as u8,
        false => LEVELS,
    };

    let y = Axis::linear(bottom, top, y_ticks);
    let margin = label_width(&y).max(32.0) + 14.0;
    let max_width = WIDTH - margin - 22.0 - label_width(&scale).max(48.0);
    let height = (max_width * aspect).min(1.5 * max_width);
    let area = Area { left: margin, top: 38.0, width: height / aspect, height };
    let x = Axis::linear(left, right, if aspect > 2.0 { 2 } else { 4 });

    let mut canvas = Canvas::new(WIDTH, area.y(0.0) + 40.0, title);
    let columns = across.coordinates.len();
    let rows_from_top: Vec<u8> = slice.values.chunks(columns).rev().flatten().map(level).collect();
    canvas.add(&picture(area, columns, &rows_from_top, &palette));
    canvas.axes(area, &x.named(across.name), &y.named(up.name));

    let bar = Area { left: area.x(1.0) + 10.0, width: 12.0, ..area };
    canvas.add(&picture(bar, 1, &(0..LEVELS).rev().collect::<Vec<_>>(), &palette));
    canvas.outline(bar);
    for (value, label) in &scale.ticks {
        let at = bar.y(scale.fraction(*value));
        canvas.line(bar.x(1.0), at, bar.x(1.0) + 3.0, at, MUTED);
        canvas.text(bar.x(1.0) + 5.0, at + 4.0, "start", MUTED, label);
    }
    canvas.text(bar.x(1.0) + 40.0, area.top - 8.0, "end", MUTED, &scale.note);
    canvas.finish()
}

/// An SVG element that fills `area` with a PNG image. Smoothing is off for a coarse grid, so its cells stay sharp.
fn picture(area: Area, columns: usize, levels: &[u8], palette: &[u8]) -> String {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, columns as u32, (levels.len() / columns) as u32);
    encoder.set_color(png::ColorType::Indexed);
    encoder.set_palette(palette);
    let written = encoder.write_header().and_then(|mut writer| writer.write_image_data(levels));
    written.expect("the levels fill whole rows");
    let rendering = if (2..=128).contains(&columns) { r#" style="image-rendering:pixelated""# } else { "" };
    let address = data_url("image/png", &bytes);
    format!(r#"<image {} preserveAspectRatio="none"{rendering} href="{address}"/>"#, area.attributes())
}
