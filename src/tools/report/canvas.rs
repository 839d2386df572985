//! An SVG image with a framed area to plot in. It needs no style sheet, so it can be saved as a file.

use super::axis::Axis;
use super::text::escaped;

pub const INK: &str = "#1c2430";
pub const MUTED: &str = "#5d6775";
/// Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
pub const COLOURS: [&str; 4] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7"];
/// An upper estimate of the width of a character, in pixels.
pub const CHARACTER_WIDTH: f64 = 6.8;

#[derive(Clone, Copy)]
pub struct Area {
    pub left: f64,
    pub top: f64,
    pub width: f64,
    pub height: f64,
}

impl Area {
    pub fn x(self, fraction: f64) -> f64 {
        self.left + fraction * self.width
    }

    pub fn y(self, fraction: f64) -> f64 {
        self.top + (1.0 - fraction) * self.height
    }

    pub fn attributes(self) -> String {
        let Self { left, top, width, height } = self;
        format!(r#"x="{left:.1}" y="{top:.1}" width="{width:.1}" height="{height:.1}""#)
    }
}

pub struct Canvas(String);

impl Canvas {
    pub fn new(width: f64, height: f64, title: &str) -> Self {
        let title = escaped(title);
        let font = r#"font-family="Helvetica, Arial, sans-serif" font-size="12""#;
        Self(format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width:.0} {height:.0}" role="img" aria-label="{title}" {font} fill="{INK}">
<text x="2" y="14" font-size="13" font-weight="bold">{title}</text>
"#
        ))
    }

    pub fn add(&mut self, element: &str) {
        self.0 += element;
        self.0.push('\n');
    }

    /// Adds a text, whose `anchor` is `start`, `middle` or `end`.
    pub fn text(&mut self, x: f64, y: f64, anchor: &str, colour: &str, text: &str) {
        if !text.is_empty() {
            let text = escaped(text);
            self.add(&format!(r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}" fill="{colour}">{text}</text>"#));
        }
    }

    pub fn line(&mut self, x1: f64, y1: f64, x2: f64, y2: f64, colour: &str) {
        self.add(&format!(r#"<path d="M{x1:.1} {y1:.1}L{x2:.1} {y2:.1}" stroke="{colour}"/>"#));
    }

    pub fn rectangle(&mut self, area: Area, colour: &str) {
        self.add(&format!(r#"<rect {} fill="{colour}"/>"#, area.attributes()));
    }

    pub fn outline(&mut self, area: Area) {
        self.add(&format!(r#"<rect {} fill="none" stroke="{MUTED}"/>"#, area.attributes()));
    }

    /// Draws the frame, with the ticks and the name of each axis.
    pub fn axes(&mut self, area: Area, x: &Axis, y: &Axis) {
        let (left, bottom) = (area.left, area.y(0.0));
        for (value, label) in &x.ticks {
            let at = area.x(x.fraction(*value));
            self.line(at, bottom, at, bottom + 4.0, MUTED);
            self.text(at, bottom + 17.0, "middle", MUTED, label);
        }
        for (value, label) in &y.ticks {
            let at = area.y(y.fraction(*value));
            self.line(left - 4.0, at, left, at, MUTED);
            self.text(left - 7.0, at + 4.0, "end", MUTED, label);
        }
        let x_name = if x.note.is_empty() { x.name.clone() } else { format!("{} ({})", x.name, x.note) };
        self.text(area.x(0.5), bottom + 34.0, "middle", INK, &x_name);
        self.text(left, area.top - 5.0, "start", MUTED, &y.note);
        if !y.name.is_empty() {
            let place = format!("translate(12 {:.1}) rotate(-90)", area.y(0.5));
            self.add(&format!(r#"<text transform="{place}" text-anchor="middle">{}</text>"#, escaped(&y.name)));
        }
        self.outline(area);
    }

    pub fn grid_lines(&mut self, area: Area, x: &Axis, y: &Axis) {
        const FAINT: &str = "#e6e9ed";
        for at in x.ticks.iter().map(|(value, _)| area.x(x.fraction(*value))) {
            self.line(at, area.top, at, area.y(0.0), FAINT);
        }
        for at in y.ticks.iter().map(|(value, _)| area.y(y.fraction(*value))) {
            self.line(area.left, at, area.x(1.0), at, FAINT);
        }
    }

    /// Adds a legend in one row that ends at `right`. Each entry is a name, and the SVG attributes of its stroke.
    pub fn legend(&mut self, mut right: f64, y: f64, entries: &[(&str, String)]) {
        for (name, stroke) in entries.iter().rev() {
            right -= CHARACTER_WIDTH * name.chars().count() as f64;
            self.text(right, y, "start", INK, name);
            self.add(&format!(r#"<path d="M{:.1} {:.1}h15" {stroke}/>"#, right - 19.0, y - 4.0));
            right -= 25.0;
        }
    }

    pub fn finish(self) -> String {
        self.0 + "</svg>"
    }
}

/// The room to the left of an area for the labels of `axis`.
pub fn label_width(axis: &Axis) -> f64 {
    10.0 + CHARACTER_WIDTH * axis.ticks.iter().map(|(_, label)| label.chars().count()).max().unwrap_or(0) as f64
}
