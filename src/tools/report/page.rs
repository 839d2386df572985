//! The HTML page. All that its methods take as text is escaped.

use super::text::escaped;
use crate::error::{Error, Result};
use crate::output::{PROGRAM, VERSION};
use base64::prelude::{BASE64_STANDARD, Engine};

/// The start of every page, by which a later report recognises a file that it may replace.
pub fn signature() -> String {
    format!("<!DOCTYPE html>\n<!-- Written by {PROGRAM}. -->\n")
}

pub fn data_url(media_type: &str, content: &[u8]) -> String {
    format!("data:{media_type};base64,{}", BASE64_STANDARD.encode(content))
}

pub struct Page(String);

impl Page {
    pub fn new(title: &str, subtitle: &str) -> Self {
        let (title, subtitle, style) = (escaped(title), escaped(subtitle), include_str!("style.css"));
        let head = r#"<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">"#;
        Self(format!(
            "{}<html lang=\"en\">\n<head>{head}<title>{title}</title>\n<style>\n{style}</style></head>\n<body>\n\
             <header><h1>{title}</h1><p>{subtitle}</p></header>\n",
            signature()
        ))
    }

    /// Adds a section. If `fill` fails, the section shows the error, and the rest of the page is still made.
    pub fn section(&mut self, heading: &str, fill: impl FnOnce(&mut Self) -> Result<()>) {
        self.0 += &format!("<section><h2>{}</h2>\n", escaped(heading));
        fill(self).unwrap_or_else(|error| self.failure(&error));
        self.0 += "</section>\n";
    }

    pub fn failure(&mut self, error: &Error) {
        tracing::warn!("{error}");
        self.warning(&error.to_string());
    }

    pub fn paragraph(&mut self, text: &str) {
        if !text.is_empty() {
            self.0 += &format!("<p>{}</p>\n", escaped(text));
        }
    }

    pub fn warning(&mut self, text: &str) {
        self.0 += &format!("<p class=\"warning\">{}</p>\n", escaped(text));
    }

    /// Headline figures, each under its name.
    pub fn facts(&mut self, facts: impl IntoIterator<Item = (String, String)>) {
        let fact = |(name, value): (String, String)| {
            format!("<div><dt>{}</dt><dd>{}</dd></div>", escaped(&name), escaped(&value))
        };
        self.0 += &format!("<dl>{}</dl>\n", facts.into_iter().map(fact).collect::<String>());
    }

    /// Adds SVG images, `columns` to a row.
    pub fn figures(&mut self, columns: usize, images: &[String]) {
        let figures: String = images.iter().map(|image| format!("<figure>{image}</figure>\n")).collect();
        self.0 += &format!("<div class=\"figures by-{columns}\">\n{figures}</div>\n");
    }

    /// Adds SVG images, each with a link that saves it under its name.
    pub fn named_figures(&mut self, images: &[(&str, String)]) {
        let with_link = |(name, image): &(&str, String)| {
            let address = data_url("image/svg+xml", image.as_bytes());
            format!("{image}<a download=\"{name}.svg\" href=\"{address}\">Save as SVG</a>")
        };
        self.figures(2, &images.iter().map(with_link).collect::<Vec<_>>());
    }

    pub fn table(&mut self, header: &[&str], rows: &[Vec<String>]) {
        let header: String = header.iter().map(|name| format!("<th>{}</th>", escaped(name))).collect();
        let cells = |row: &[String]| row.iter().map(|cell| format!("<td>{}</td>", escaped(cell))).collect::<String>();
        let rows: String = rows.iter().map(|row| format!("<tr>{}</tr>\n", cells(row))).collect();
        self.0 += &format!("<div class=\"table\"><table>\n<tr>{header}</tr>\n{rows}</table></div>\n");
    }

    /// Adds a file's text in a collapsed section.
    pub fn listing(&mut self, name: &str, text: &str) {
        self.0 += &format!("<details><summary>{}</summary><pre>{}</pre></details>\n", escaped(name), escaped(text));
    }

    pub fn finish(self) -> String {
        format!("{}<footer>Made by {PROGRAM} {VERSION}</footer>\n</body>\n</html>\n", self.0)
    }
}
