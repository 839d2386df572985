//! Finds the header among the lines above a table's first row, and which columns it names.

use super::cells::{Delimiter, count_numeric, is_comment, is_numeric, is_unit, without_remark};
use super::{ColumnNames, listed, wrong_columns};
use crate::error::{Error, Result};
use crate::input::ensure;

/// A column with one of these names is never taken for a wanted one, except for a signal's `value`, which may be any
/// quantity.
const OTHER_QUANTITIES: [&str; 13] =
    ["p", "pressure", "w", "mach", "e", "energy", "mu", "rhou", "rhov", "id", "index", "name", "station"];
/// Words that are often joined to the name of an axis, as in `XCOORD` and `posy`.
const AFFIXES: [&str; 11] =
    ["coord", "coordinate", "pos", "position", "loc", "rec", "rcv", "receiver", "group", "utm", "r"];
/// A line with one of these words is a sentence, such as `amplitude versus time`, and does not list the columns.
const PROSE: [&str; 5] = ["vs", "versus", "against", "of", "over"];
/// The most lines above the first row that may name the columns.
const MOST_LINES: usize = 1000;

/// A line's cells, taken as the names of columns.
#[derive(Clone)]
pub struct ColumnHeader {
    pub cells: Vec<String>,
    /// For each wanted column, the cell that names it.
    pub named: Vec<Option<usize>>,
}

impl ColumnHeader {
    fn new(cells: Vec<String>, wanted: &[ColumnNames]) -> Result<Self> {
        // A cell such as `rho_u` mentions two columns and names neither.
        let is_name = |words: &Vec<String>| mentions(words, wanted).len() == 1 && !is_sentence(words);
        let candidates: Vec<_> = cells.iter().map(|cell| Some(words(cell)).filter(is_name)).collect();
        let find = |names: &ColumnNames| {
            // `x` comes before `x_error`, and a usual name before another.
            let rank = |words: &Vec<String>| {
                Some((words.len() > 1, names.iter().position(|name| words.iter().any(|word| word == name))?))
            };
            let ranked = |(words, column): (&Option<_>, usize)| Some((rank(words.as_ref()?)?, column));
            let mut found: Vec<_> = candidates.iter().zip(0..).filter_map(ranked).collect();
            found.sort_unstable();
            let is_tie = matches!(found[..], [(first, _), (second, _), ..] if first == second);
            ensure(!is_tie, format_args!("the header names two columns `{}`", names[0]))?;
            Ok(found.first().map(|&(_, column)| column))
        };
        Ok(Self { named: wanted.iter().map(find).collect::<Result<_>>()?, cells })
    }

    /// The index of each wanted column, if the header names them all.
    pub fn chosen(&self) -> Option<Vec<usize>> {
        self.named.iter().copied().collect()
    }

    /// The header without the empty cells that align it.
    pub fn compacted(&self) -> Self {
        let place = |column: usize| self.cells[..column].iter().filter(|cell| !cell.is_empty()).count();
        let cells = self.cells.iter().filter(|cell| !cell.is_empty()).cloned().collect();
        Self { cells, named: self.named.iter().map(|column| column.map(place)).collect() }
    }

    /// Refuses a header that names only some columns, unless it agrees with their usual order.
    fn check_order(&self, wanted: &[ColumnNames]) -> Result<()> {
        let is_other = |column: usize| {
            let words = words(&self.cells[column]);
            let is_quantity = matches!(&words[..], [word] if OTHER_QUANTITIES.contains(&&**word));
            !mentions(&words, wanted).is_empty() || (is_quantity && !wanted[column].contains(&"value"))
        };
        let fits =
            |(place, named): (usize, &Option<usize>)| named.map_or_else(|| !is_other(place), |column| column == place);
        let missing = self.named.iter().position(Option::is_none).filter(|_| !self.named.iter().enumerate().all(fits));
        let Some(missing) = missing else { return Ok(()) };
        Err(wrong_columns(format!("the header has no column `{}`; it must name", wanted[missing][0]), wanted))
    }
}

/// The runs of letters in lower case, up to a unit or a divisor: `Rec_X (m)` has `rec` and `x`.
fn words(cell: &str) -> Vec<String> {
    let name = cell.trim_start_matches(['(', '[']).split(['(', '[', '/']).next().unwrap_or_default();
    let runs = name.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
    runs.flat_map(|run| with_axis_apart(&run.to_lowercase())).collect()
}

/// A `word`, or its two parts if it joins an axis to one of the [`AFFIXES`].
fn with_axis_apart(word: &str) -> Vec<String> {
    let parts = |axis: &str| {
        let stem = word.strip_suffix(axis).filter(|stem| *stem != "r").or(word.strip_prefix(axis));
        stem.filter(|stem| AFFIXES.contains(stem)).map(|stem| vec![stem.into(), axis.into()])
    };
    ["x", "y", "z"].into_iter().find_map(parts).unwrap_or_else(|| vec![word.into()])
}

fn is_sentence(words: &[String]) -> bool {
    words.len() > 4 || words.iter().any(|word| word == "is" || word == "are")
}

/// The wanted columns that the `words` mention, in the order of their first mention.
fn mentions(words: &[String], wanted: &[ColumnNames]) -> Vec<usize> {
    let mut found = Vec::new();
    for column in words.iter().filter_map(|word| wanted.iter().position(|names| names.contains(&word.as_str()))) {
        if !found.contains(&column) {
            found.push(column);
        }
    }
    found
}

fn words_of_line(line: &str) -> Vec<String> {
    line.split([' ', '\t', ',', ';']).flat_map(words).collect()
}

/// The words of a line that may list columns, or none if the line is a sentence.
fn listing(line: &str) -> Vec<String> {
    let words = words_of_line(line);
    if words.iter().any(|word| PROSE.contains(&word.as_str())) { Vec::new() } else { words }
}

/// The wanted columns in the order in which a comment lists them, if it is a header and nothing else.
pub fn order_in_comment(line: &str, wanted: &[ColumnNames], width: usize) -> Option<Vec<usize>> {
    let words = listing(line);
    Some(mentions(&words, wanted)).filter(|order| order.len() == wanted.len() && words.len() <= width)
}

/// The titles, comments and header above a table's first row.
pub struct Preamble<'a> {
    pub lines: &'a [&'a str],
    wanted: &'a [ColumnNames<'a>],
    delimiter: Delimiter,
}

impl<'a> Preamble<'a> {
    pub fn of(lines: &'a [&'a str], wanted: &'a [ColumnNames<'a>], delimiter: Delimiter) -> Self {
        let mut preamble = Self { lines, wanted, delimiter };
        let (mut header, mut first_possible_row) = (None, None);
        let written = lines.iter().enumerate().filter(|(_, line)| !line.trim().is_empty());
        for (index, line) in written.take(MOST_LINES) {
            // A name may start with `#`, so only below a header can such a line be a row.
            let is_comment = is_comment(line) && (header.is_none() || line.trim_start()[1..].starts_with([' ', '\t']));
            let cells = if is_comment { Vec::new() } else { delimiter.split(without_remark(line)) };
            let (numeric, filled) = (count_numeric(&cells), cells.iter().filter(|cell| !cell.is_empty()).count());
            let complete =
                preamble.readings(line).find(|reading| reading.as_ref().is_ok_and(|header| header.chosen().is_some()));
            let is_row = match (complete, &header) {
                (Some(Ok(complete)), _) if numeric < wanted.len() => {
                    (header, first_possible_row) = (Some(complete), None);
                    false
                }
                (_, Some(header)) => !is_zone(line) && (numeric > 0 || is_row_without_numbers(&cells, header)),
                (_, None) if 2 * numeric > filled && filled >= wanted.len() => true,
                (_, None) => {
                    // Unless a header follows, a line with nearly a row's numbers is a mistyped row and no title.
                    let is_mostly_text = numeric < wanted.len() && (filled != wanted.len() || 2 * numeric < filled);
                    let is_title = numeric == 0 || is_zone(line) || (!is_numeric(&cells[0]) && is_mostly_text);
                    first_possible_row = first_possible_row.or((!is_title).then_some(index));
                    false
                }
            };
            preamble.lines = &lines[..first_possible_row.unwrap_or(index + usize::from(!is_row))];
            if is_row {
                break;
            }
        }
        preamble
    }

    /// The ways to read a line as a header. It may be a comment, follow a label such as Tecplot's `variables =`, and
    /// have another delimiter than the rows, as `numpy.savetxt` leaves it.
    fn readings(&self, line: &str) -> impl Iterator<Item = Result<ColumnHeader>> {
        let text = line.trim_start_matches(' ').trim_start_matches(['#', '%', '!', '/']);
        let text = text.split_once(" # ").map_or(text, |(names, _)| names);
        let unlabelled = text.split_once(['=', ':']).map(|(_, names)| names);
        let is_possible = !mentions(&words_of_line(text), self.wanted).is_empty();
        let texts = [text].into_iter().chain(unlabelled).filter(move |_| is_possible);
        let delimiters = [self.delimiter].into_iter().chain(Delimiter::ALL);
        let all =
            texts.flat_map(move |text| delimiters.clone().map(move |delimiter| (delimiter, delimiter.split(text))));
        let is_prose = |cell: &String| PROSE.contains(&cell.as_str()) || cell == "and";
        all.filter(move |(delimiter, cells)| {
            count_numeric(cells) == 0 && !(*delimiter == Delimiter::Blanks && cells.iter().any(is_prose))
        })
        .map(|(_, cells)| ColumnHeader::new(cells, self.wanted))
    }

    /// The header that names all wanted columns of a table whose first row has one of these `widths`. Without one the
    /// columns are in their usual order, and nothing above them may say otherwise.
    pub fn header(&self, widths: &[usize]) -> Result<Option<ColumnHeader>> {
        let (mut partial, mut unfitting) = (None, None);
        for (index, line) in self.lines.iter().enumerate().rev() {
            let at_line = |error: Error| error.at(format_args!("line {}", index + 1));
            let is_plain = line.trim_start().starts_with(|c: char| c.is_alphabetic() || "\",;".contains(c));
            for (attempt, reading) in self.readings(line).enumerate() {
                let is_surely_header = attempt == 0 && is_plain && self.delimiter != Delimiter::Blanks;
                let header = match reading {
                    Err(error) if is_surely_header => return Err(at_line(error)),
                    Err(_) => continue,
                    Ok(header) => header,
                };
                let compacted = header.compacted();
                let fits = widths.contains(&header.cells.len()) || widths.contains(&compacted.cells.len());
                let names_some = compacted.named.iter().any(Option::is_some);
                match header.chosen() {
                    Some(_) if fits => return Ok(Some(header)),
                    // The width differs from the first row's, which is reported when the rows are read.
                    Some(_) if is_surely_header => _ = unfitting.get_or_insert(header),
                    None if names_some && compacted.cells.len() == self.wanted.len() => {
                        partial.get_or_insert_with(|| compacted.check_order(self.wanted).map_err(at_line));
                    }
                    _ => {}
                }
            }
        }
        if unfitting.is_some() {
            return Ok(unfitting);
        }
        partial.transpose()?;
        let order = mentions(&self.lines.iter().flat_map(|line| listing(line)).collect::<Vec<_>>(), self.wanted);
        if order.len() == self.wanted.len() && !order.is_sorted() {
            let mentioned: Vec<_> = order.iter().map(|&column| self.wanted[column]).collect();
            let (line, mentioned) = (self.lines.len() + 1, listed(&mentioned));
            let finding = format!("line {line}: the text above mentions {mentioned}, but is no header");
            return Err(Error::input(format!("{finding}; put a line with one name for each column here")));
        }
        Ok(None)
    }
}

/// Whether a line is like Tecplot's `zone i=240`, which follows the names of the columns.
fn is_zone(line: &str) -> bool {
    line.contains('=') && line.split_whitespace().next().is_some_and(|word| word.eq_ignore_ascii_case("zone"))
}

/// Tells a row such as `A,n/a,n/a`, which must not be skipped, from a line of units or dashes below the `header`.
fn is_row_without_numbers(cells: &[String], header: &ColumnHeader) -> bool {
    const UNITS: [&str; 9] = ["m", "km", "cm", "mm", "ft", "s", "ms", "k", "pa"];
    let is_decoration = |cell: &String| {
        let unit = cell.split('/').next().unwrap_or_default().to_lowercase();
        is_unit(cell) || UNITS.contains(&unit.as_str()) || (!cell.is_empty() && !cell.contains(char::is_alphanumeric))
    };
    cells.len() == header.cells.len() && cells.iter().any(|cell| !cell.is_empty()) && !cells.iter().any(is_decoration)
}
