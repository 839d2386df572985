//! What can be seen to be lacking from the text of commands alone, without carrying them out.

use super::interpreter::CONTROL;
use super::language::lines::{self, Line};
use super::{commands, computes, dumps, fixes};
use crate::error::{Error, Result};

const MOST_LISTED: usize = 30;

/// One error that lists the `others` under the `first`.
pub fn listed(first: Error, others: impl Iterator<Item = Error>) -> Error {
    let mut seen = vec![first.clone()];
    for other in others {
        if seen.len() > MOST_LISTED {
            break;
        }
        seen.extend((!seen.contains(&other)).then_some(other));
    }
    seen[1..].iter().fold(first, |all, other| all.followed_by(format_args!("\n       {other}")))
}

/// A message for each command or style that is unknown whatever the variables hold.
pub fn lacks(lines: &[Line], within_branches: bool) -> impl Iterator<Item = Error> {
    let of_line = move |line: &Line| {
        let words = lines::split(&line.text).unwrap_or_default();
        let has_branches = within_branches && words.first().is_some_and(|name| name == "if");
        let is_command = |pair: &&[String]| pair[0] != "elif" && !["elif", "else"].contains(&pair[1].as_str());
        let branches = words.windows(2).skip(2).filter(|_| has_branches).filter(is_command);
        let commands = branches.map(|pair| lines::split(&pair[1]).unwrap_or_default()).chain([words.clone()]);
        commands.filter_map(|words| check(&words).err()).map(|error| error.at_place(&line.place)).collect::<Vec<_>>()
    };
    lines.iter().flat_map(of_line)
}

fn check(words: &[String]) -> Result<()> {
    let plain = |place: usize| words.get(place).map(String::as_str).filter(|word| !word.contains('$'));
    let Some(name) = plain(0).filter(|name| !CONTROL.contains(name)) else { return Ok(()) };
    commands::find(name)?;
    let checked = match (name, plain(1), plain(3)) {
        ("fix", _, Some(style)) => fixes::find(style).map(drop),
        ("compute", _, Some(style)) => computes::find(style).map(drop),
        ("dump", _, Some(style)) => dumps::check_style(style),
        (_, Some(style), _) => commands::check_style(name, style),
        _ => Ok(()),
    };
    checked.map_err(|error| error.at(name))
}
