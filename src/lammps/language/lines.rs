//! Splits the text of a script into commands, and a command into words.

use super::words::malformed;
use crate::error::{Error, Result};
use crate::input::text::lines;
use std::collections::HashMap;
use std::rc::Rc;

/// The length limit of a command in bytes, with its continuations and after substitution.
pub const MAX_LINE_BYTES: usize = 1 << 16;
/// The limit on the commands of all files that are open at one time.
pub const MAX_LINES: usize = 500_000;
const TRIPLE: &str = "\"\"\"";

/// One command, without its comment.
#[derive(Clone, Debug, PartialEq)]
pub struct SourceLine {
    /// The name of the file, and the number of the command's first line.
    pub place: String,
    pub text: String,
}

/// The commands of a file, or of a branch of an `if`.
#[derive(Default)]
pub struct Listing {
    pub lines: Vec<SourceLine>,
    /// The index of the line of each label. As in LAMMPS, the first label of a name counts.
    pub labels: HashMap<String, usize>,
}

impl Listing {
    pub fn new(lines: Vec<SourceLine>) -> Rc<Self> {
        let label = |(index, line): (usize, &SourceLine)| {
            let mut words = line.text.split_whitespace();
            let name = words.next().filter(|&word| word == "label").and_then(|_| words.next())?;
            words.next().is_none().then(|| (name.into(), index))
        };
        Rc::new(Self { labels: lines.iter().enumerate().rev().filter_map(label).collect(), lines })
    }
}

pub fn too_long() -> Error {
    Error::input(format!("a command may have at most {MAX_LINE_BYTES} bytes"))
}

pub fn too_many() -> Error {
    Error::input(format!("a file and those that include it may have at most {MAX_LINES} commands"))
}

/// Splits the `text` of a file into its commands. `label` names the file in messages.
pub fn commands(label: &str, text: &str) -> Result<Vec<SourceLine>> {
    let (mut commands, mut joined, mut first) = (Vec::new(), String::new(), None);
    let mut is_quoted = false;
    // The empty line at the end completes a command whose last line has `&`.
    for (number, line) in (1..).zip(lines(text).chain([""])) {
        let start = *first.get_or_insert(number);
        let place = || format!("{label:.300}:{start}");
        let continued = line.trim_end().strip_suffix('&');
        joined.push_str(continued.unwrap_or(line));
        if joined.len() > MAX_LINE_BYTES {
            return Err(too_long().at_place(place()));
        }
        is_quoted ^= line.matches(TRIPLE).count() % 2 == 1;
        match (continued, is_quoted) {
            (Some(_), _) => {}
            (None, true) => joined.push('\n'),
            (None, false) => {
                let text = without_comment(&joined).trim();
                commands.extend((!text.is_empty()).then(|| SourceLine { place: place(), text: text.into() }));
                if commands.len() > MAX_LINES {
                    return Err(too_many().at_place(place()));
                }
                (joined, first) = (String::new(), None);
            }
        }
    }
    match first {
        Some(start) => Err(malformed("the triple quotes are never closed").at_place(format_args!("{label}:{start}"))),
        None => Ok(commands),
    }
}

fn opening_quote(text: &str) -> Option<&'static str> {
    [TRIPLE, "\"", "'"].into_iter().find(|quote| text.starts_with(quote))
}

/// The first offset from `start` on at which `wanted` stands outside quotes.
pub fn find_unquoted(text: &str, mut start: usize, wanted: char) -> Option<usize> {
    loop {
        start += text[start..].find([wanted, '"', '\''])?;
        let Some(quote) = opening_quote(&text[start..]) else { return Some(start) };
        start += text[start + quote.len()..].find(quote)? + 2 * quote.len();
    }
}

pub fn without_comment(text: &str) -> &str {
    &text[..find_unquoted(text, 0, '#').unwrap_or(text.len())]
}

/// The words of a command. Quotes make one word of what they enclose.
pub fn split(text: &str) -> Result<Vec<String>> {
    let (mut words, mut rest) = (Vec::new(), text.trim_start());
    while !rest.is_empty() {
        let (word, after) = match opening_quote(rest) {
            Some(quote) => rest[quote.len()..].split_once(quote).ok_or_else(|| malformed("a quote is never closed"))?,
            None => rest.split_at(rest.find(char::is_whitespace).unwrap_or(rest.len())),
        };
        if after.starts_with(|letter: char| !letter.is_whitespace()) {
            return Err(malformed("a space must follow a closing quote"));
        }
        words.push(word.into());
        rest = after.trim_start();
    }
    Ok(words)
}

/// Quotes `word`, so that it is one word of a command and no variable is substituted in it.
pub fn quoted(word: &str) -> String {
    let quote = ["'", "\""].into_iter().find(|quote| !word.contains(quote)).unwrap_or(TRIPLE);
    format!("{quote}{word}{quote}")
}
