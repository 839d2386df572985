//! Lines and numbers of text files, whichever program has saved them.

use crate::error::Result;

/// The longest line of a data file, in bytes.
pub const LONGEST_LINE: usize = 1 << 20;

/// The lines of a `text`, without a byte-order mark. They may end with LF, CR LF or CR.
pub fn lines(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r'))
}

pub fn check_length(line: usize) -> Result<()> {
    super::ensure(line <= LONGEST_LINE, "a line may have at most 1 MiB")
}

/// Whether a word is meant as a number, well formed or not.
pub fn is_numeric(word: &str) -> bool {
    let digits = word.trim_start_matches(['+', '-', '\u{2212}', '.']);
    digits.starts_with(|c: char| c.is_ascii_digit()) || word.parse::<f64>().is_ok()
}

/// A finite number, as C or Fortran writes it.
pub fn real(word: &str) -> Option<f64> {
    word.parse().or_else(|_| word.replace(['d', 'D'], "e").parse()).ok().filter(|value: &f64| value.is_finite())
}
