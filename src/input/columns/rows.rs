//! Reads the rows of a table in text.

use super::cells::{Delimiter, comment_start, count_numeric, is_comment, is_numeric, number};
use super::header::{ColumnHeader, Preamble, order_in_comment};
use super::{ColumnNames, Columns, too_long, wrong_columns};
use crate::error::{Error, Result};
use crate::input::{ensure, text};

/// Where the wanted numbers lie in a row.
struct RowLayout {
    delimiter: Delimiter,
    /// Without a header, a row holds the wanted numbers in order and nothing else.
    header: Option<ColumnHeader>,
    /// The index of each wanted column.
    chosen: Vec<usize>,
}

pub fn read<const N: usize>(text: &str, wanted: &[ColumnNames], most: usize) -> Result<Columns<N>> {
    ensure(!text.contains('\0'), "this is neither a .npy file nor UTF-8 text")?;
    let at_line = |index: usize| move |error: Error| error.at(format_args!("line {}", index + 1));
    let lines: Vec<_> = text::lines(text).collect();
    lines.iter().enumerate().try_for_each(|(index, line)| text::check_length(line.len()).map_err(at_line(index)))?;
    let delimiter = Delimiter::of_table(&lines);
    let preamble = Preamble::of(&lines, wanted, delimiter);
    let (first, mut columns) = (preamble.lines.len(), Columns { rows: Vec::new(), lines: Vec::new() });
    let Some(first_row) = lines[first..].iter().find(|line| !line.trim().is_empty()) else { return Ok(columns) };
    let layout = RowLayout::new(&preamble, &delimiter.split(first_row), delimiter, wanted)?;

    let is_remark = |line: &str| is_comment(line) && line.trim_start()[1..].starts_with([' ', '\t', '#']);
    for (index, line) in lines.iter().enumerate().skip(first).filter(|(_, line)| is_comment(line)) {
        layout.check_comment(line, wanted).map_err(at_line(index))?;
    }
    let body = lines.iter().enumerate().map(|(index, line)| if index < first || is_remark(line) { "" } else { line });
    let has_numbered_rows =
        lines[first..].iter().any(|line| line.trim_start().starts_with(|c: char| c.is_ascii_digit()));
    delimiter.for_each_record(&body.collect::<Vec<_>>(), &mut |index, cells| {
        check_quotes(&cells, wanted.len()).map_err(at_line(index))?;
        let row = match lines.get(index).is_some_and(|line| is_comment(line)) {
            true => layout.row_or_comment(cells, has_numbered_rows),
            false => layout.row(cells),
        };
        let Some(row) = row.map_err(at_line(index))? else { return Ok(()) };
        if columns.rows.len() == most {
            return Err(too_long(most));
        }
        columns.rows.push(row);
        columns.lines.push(index + 1);
        Ok(())
    })?;
    Ok(columns)
}

/// Refuses a quoted cell that has swallowed a row. Others may have several lines.
fn check_quotes(cells: &[&str], numbers_per_row: usize) -> Result<()> {
    let is_row = |line: &str| count_numeric(&line.split([' ', '\t', ',', ';']).collect::<Vec<_>>()) >= numbers_per_row;
    let has_row = cells.iter().flat_map(|cell| cell.lines().skip(1)).any(is_row);
    ensure(!has_row, "a quotation mark is not closed on this line")
}

impl RowLayout {
    fn new(preamble: &Preamble, first_row: &[String], delimiter: Delimiter, wanted: &[ColumnNames]) -> Result<Self> {
        let mut cells: Vec<_> = first_row.iter().map(String::as_str).collect();
        // The first cell may be a name that starts with `#`.
        cut_comment(&mut cells, 1.min(wanted.len() - 1));
        let filled = cells.iter().filter(|cell| !cell.is_empty()).count();
        let other_width = if delimiter == Delimiter::Blanks { join_words(&cells).len() } else { first_row.len() };
        let header = preamble.header(&[cells.len(), filled, other_width])?;
        let chosen = match header.as_ref().and_then(ColumnHeader::chosen) {
            Some(chosen) => chosen,
            None if filled != wanted.len() => {
                let advice = if filled > wanted.len() { "without a header that names each, " } else { "" };
                let error = wrong_columns(format!("there are {filled} columns, but {advice}a row must be"), wanted);
                return Err(error.at(format_args!("line {}", preamble.lines.len() + 1)));
            }
            None if delimiter == Delimiter::Tab => (0..filled).collect(),
            None => (0..cells.len()).filter(|&column| !cells[column].is_empty()).collect(),
        };
        Ok(Self { delimiter, header, chosen })
    }

    fn width(&self) -> usize {
        self.header.as_ref().map_or(self.last_chosen() + 1, |header| header.cells.len())
    }

    fn last_chosen(&self) -> usize {
        self.chosen.iter().copied().max().unwrap_or(0)
    }

    /// Refuses a second header with another order, as joined files have.
    fn check_comment(&self, line: &str, wanted: &[ColumnNames]) -> Result<()> {
        let Some(order) = order_in_comment(line, wanted, self.width()) else { return Ok(()) };
        let is_same = order.iter().map(|&column| self.chosen[column]).is_sorted();
        ensure(is_same, "this names the columns in another order than the rows above have")
    }

    /// Reads a line that starts with `#` and no space. If it is a whole row whose first column is not read, the `#` may
    /// belong to a name. `#7` is taken for a name, unless other rows start with a bare number.
    fn row_or_comment<const N: usize>(&self, cells: Vec<&str>, has_numbered_rows: bool) -> Result<Option<[f64; N]>> {
        let name = cells.iter().find(|cell| !cell.is_empty()).copied().unwrap_or_default();
        match self.row(cells) {
            Ok(Some(row)) if name.strip_prefix('#').is_some_and(is_numeric) && !has_numbered_rows => Ok(Some(row)),
            Ok(Some(_)) => Err(Error::input(format!(
                "`{name:.40}` may start a comment or be a name; put a space after the `#` of a comment, or quote a name"
            ))),
            _ => Ok(None),
        }
    }

    /// The wanted numbers of a row, or `None` if all its cells are empty.
    fn row<const N: usize>(&self, mut cells: Vec<&str>) -> Result<Option<[f64; N]>> {
        cut_comment(&mut cells, self.last_chosen());
        let filled = cells.iter().filter(|cell| !cell.is_empty()).count();
        if filled == 0 {
            return Ok(None);
        }
        let (mut width, mut compacted_columns) = (self.width(), None);
        match (self.delimiter, &self.header) {
            (Delimiter::Blanks, Some(_)) if cells.len() > width => cells = join_words(&cells),
            (Delimiter::Tab, None) => cells.retain(|cell| !cell.is_empty()),
            // Tabs may be repeated to align the columns, but an empty first name stands for a column of row numbers.
            (Delimiter::Tab, Some(header))
                if cells.len() != width && !header.cells[0].is_empty() && header.compacted().cells.len() == filled =>
            {
                cells.retain(|cell| !cell.is_empty());
                (width, compacted_columns) = (filled, header.compacted().chosen());
            }
            _ => {}
        }
        while cells.pop_if(|cell| cell.is_empty()).is_some() {}
        let chosen = compacted_columns.as_ref().unwrap_or(&self.chosen);
        // With blanks as delimiters a missing cell cannot be located, so a short row is valid only if the wanted
        // columns come first.
        let is_unclear =
            self.delimiter == Delimiter::Blanks && cells.len() < width && self.last_chosen() >= chosen.len();
        let has_extra = self.header.is_none() && filled > chosen.len();
        let fits = cells.len() <= width && !is_unclear && !has_extra && chosen.iter().all(|&index| index < cells.len());
        ensure(fits, format_args!("there are {} columns here, but {width} above", cells.len()))?;
        let mut row = [0.0; N];
        for (value, cell) in row.iter_mut().zip(chosen.iter().map(|&column| cells[column])) {
            let hint = if cell.contains(',') { "; write decimals with a point" } else { "" };
            *value = number(cell).ok_or_else(|| Error::input(format!("`{cell:.40}` is not a number{hint}")))?;
        }
        Ok(Some(row))
    }
}

/// Removes a comment that starts in the cell `first` or a later one.
fn cut_comment(cells: &mut Vec<&str>, first: usize) {
    let found = cells.iter().enumerate().skip(first).find_map(|(column, cell)| Some((column, comment_start(cell)?)));
    if let Some((column, start)) = found {
        cells[column] = cells[column][..start].trim_end();
        cells.truncate(column + usize::from(start > 0));
    }
}

/// Takes each run of words for one cell, such as a name with spaces, and keeps its first word.
fn join_words<'a>(cells: &[&'a str]) -> Vec<&'a str> {
    cells.chunk_by(|left, right| !is_numeric(left) && !is_numeric(right)).map(|run| run[0]).collect()
}
