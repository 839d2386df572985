//! What all text files have in common, whichever program has saved them.

/// Without a byte-order mark. They may end with LF, CR LF or CR.
pub fn lines(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r'))
}

/// A finite number, as C or Fortran writes it.
pub fn real(word: &str) -> Option<f64> {
    word.parse().or_else(|_| word.replace(['d', 'D'], "e").parse()).ok().filter(|value: &f64| value.is_finite())
}
