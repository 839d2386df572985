//! The printf formats that a user gives for dumps and thermo tables.

use super::decimal;
use crate::error::{Error, Result};
use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::CString;
use std::io::Write;
use std::sync::LazyLock;

/// The most digits of a width or a precision.
const MOST_DIGITS: usize = 2;
/// The longest result is that of `%.99f`: a sign, 309 digits, a point and 99 more.
const MOST_BYTES: usize = 512;

/// The address of the C locale, which is never freed. A host program may have set a locale with a decimal comma.
static C_LOCALE: LazyLock<usize> = LazyLock::new(|| {
    // SAFETY: the name ends with a NUL, and a null base asks for a new object.
    unsafe { libc::newlocale(libc::LC_ALL_MASK, c"C".as_ptr(), std::ptr::null_mut()) as usize }
});

thread_local!(static IS_IN_C_LOCALE: Cell<bool> = const { Cell::new(false) });

/// Runs `work` with this thread in the C locale. A nested call changes nothing, so a loop can switch once.
pub(super) fn in_c_locale<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: the C locale is never freed, and `uselocale` affects this thread alone.
    let previous = (!IS_IN_C_LOCALE.replace(true)).then(|| unsafe { libc::uselocale(*C_LOCALE as libc::locale_t) });
    let result = work();
    if let Some(previous) = previous {
        // SAFETY: this locale was the thread's own before `work`, which frees none.
        unsafe { libc::uselocale(previous) };
        IS_IN_C_LOCALE.set(false);
    }
    result
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PrintfKind {
    Integer,
    Float,
    Text,
}

#[derive(Clone, Copy, Debug)]
pub enum PrintfValue<'a> {
    Integer(i64),
    Float(f64),
    Text(&'a str),
}

/// One conversion, and the literal text around it.
#[derive(Clone, Debug, PartialEq)]
pub struct PrintfFormat {
    before: String,
    after: String,
    kind: PrintfKind,
    /// The conversion alone, put together from checked parts. `snprintf` sees no other text of the user's.
    conversion: CString,
    /// The conversion's letter, if it has no flag but `-` and so needs no `snprintf` for most values.
    plain_letter: Option<u8>,
    left_aligned: bool,
    width: usize,
    precision: Option<usize>,
}

/// The formats that the keyword `format` has given to a dump or a thermo table. Earlier members override later ones.
#[derive(Clone, Debug, Default)]
pub struct ColumnFormats {
    /// The formats of single columns, which count from 0.
    pub by_column: BTreeMap<usize, PrintfFormat>,
    pub integer: Option<PrintfFormat>,
    pub float: Option<PrintfFormat>,
    pub line: Vec<PrintfFormat>,
}

impl ColumnFormats {
    /// The format of the column at `index`, which has this `name` and values of this `kind`. `usual` is the default.
    pub fn choose(&self, index: usize, name: &str, kind: PrintfKind, usual: &str) -> Result<PrintfFormat> {
        let by_kind = match kind {
            PrintfKind::Integer => self.integer.as_ref(),
            PrintfKind::Float => self.float.as_ref(),
            PrintfKind::Text => None,
        };
        let given = self.by_column.get(&index).or(by_kind).or(self.line.get(index));
        let format = given.cloned().map_or_else(|| PrintfFormat::new(usual), Ok)?;
        format.check(kind).map(|()| format).map_err(|error| error.at(format_args!("the format of `{name}`")))
    }
}

impl PrintfFormat {
    /// The format of one value, such as `%12.6f`, `%8ld` or `T=%g`.
    pub fn new(text: &str) -> Result<Self> {
        Self::parse(text).map_err(|cause| Error::input(format_args!("the format `{text}` {cause}")))
    }

    /// The format of one value, which must suit values of this `kind`.
    pub fn of(kind: PrintfKind, text: &str) -> Result<Self> {
        let format = Self::new(text)?;
        format.check(kind).map(|()| format).map_err(|error| error.at(format_args!("the format `{text}`")))
    }

    /// A format for each column, from a line such as `%d %d %8.3f`. Columns are written one space apart.
    pub fn line(text: &str) -> Result<Vec<Self>> {
        let (mut columns, mut words) = (Vec::new(), Vec::new());
        for word in text.split_whitespace() {
            words.push(word);
            if literal(word).1.is_some() {
                columns.push(std::mem::take(&mut words));
            }
        }
        match columns.last_mut() {
            Some(last) => last.extend(words),
            None => columns.push(words),
        }
        columns.iter().map(|words| Self::new(&words.join(" "))).collect()
    }

    fn parse(text: &str) -> Result<Self, &'static str> {
        let (before, rest) = literal(text);
        let mut rest = rest.ok_or("has no conversion, such as %g or %d")?;
        let flags = take(&mut rest, "-+ #0");
        let width = take(&mut rest, "0123456789");
        let point = take(&mut rest, ".");
        let precision = take(&mut rest, "0123456789");
        if width.len().max(precision.len()) > MOST_DIGITS {
            return Err("has a width or precision above 99");
        }
        let length = take(&mut rest, "l");
        let (kind, letters) = match (point.len(), length.len(), rest.get(..1)) {
            (0..=1, 0..=2, Some("d" | "i")) => (PrintfKind::Integer, "lld"),
            (0..=1, 0..=1, Some(letter @ ("e" | "E" | "f" | "F" | "g" | "G"))) => (PrintfKind::Float, letter),
            (0..=1, 0, Some("s")) => (PrintfKind::Text, "s"),
            _ => return Err("needs one of %d %ld %e %f %g %s, with only flags, a width and a precision"),
        };
        let (after, None) = literal(&rest[1..]) else { return Err("has more than one conversion") };
        // C leaves `#` undefined for integers.
        let flags: String = flags.chars().filter(|&flag| flag != '#' || kind == PrintfKind::Float).collect();
        let conversion =
            CString::new(format!("%{flags}{width}{point}{precision}{letters}")).expect("no part has a NUL");
        let precision = (!point.is_empty()).then(|| precision.parse().unwrap_or(0));
        let (left_aligned, width) = (flags.contains('-'), width.parse().unwrap_or(0));
        let is_plain = flags.chars().all(|flag| flag == '-') && (kind == PrintfKind::Float || precision.is_none());
        let plain_letter = letters.bytes().last().filter(|letter| is_plain && letter.is_ascii_lowercase());
        Ok(Self { before, after, kind, conversion, plain_letter, left_aligned, width, precision })
    }

    /// Checks that the format can show values of this `kind`. A format for reals also shows integers.
    fn check(&self, kind: PrintfKind) -> Result<()> {
        match kind {
            PrintfKind::Integer if self.kind == PrintfKind::Text => Err(Error::input("an integer needs %d")),
            PrintfKind::Float if self.kind != kind => Err(Error::input("a real number needs %e, %f or %g")),
            PrintfKind::Text if self.kind != kind => Err(Error::input("a name needs %s")),
            _ => Ok(()),
        }
    }

    /// Appends `value` to `text`. A value that does not suit the conversion is written with all its digits.
    pub fn write(&self, value: PrintfValue, text: &mut Vec<u8>) {
        text.extend_from_slice(self.before.as_bytes());
        if !self.write_quickly(value, text) {
            self.write_any(value, text);
        }
        text.extend_from_slice(self.after.as_bytes());
    }

    /// Appends a number that needs no `snprintf`, and returns whether `value` is one.
    fn write_quickly(&self, value: PrintfValue, text: &mut Vec<u8>) -> bool {
        let start = text.len();
        match (value, self.plain_letter) {
            (PrintfValue::Integer(value), Some(b'd')) => {
                text.extend_from_slice(itoa::Buffer::new().format(value).as_bytes())
            }
            (PrintfValue::Float(value), Some(letter @ b'e'..=b'g'))
                if decimal::write(value, letter, self.precision.unwrap_or(6), text) => {}
            _ => return false,
        }
        if let Some(blanks @ 1..) = (start + self.width).checked_sub(text.len()) {
            text.resize(start + self.width, b' ');
            text[start..].rotate_right(if self.left_aligned { 0 } else { blanks });
        }
        true
    }

    fn write_any(&self, value: PrintfValue, text: &mut Vec<u8>) {
        let width = self.width;
        let most = self.precision.filter(|_| self.kind == PrintfKind::Text).unwrap_or(usize::MAX);
        let written = match (value, self.kind) {
            (PrintfValue::Integer(_), PrintfKind::Integer) => self.print(value, text),
            (PrintfValue::Integer(value), PrintfKind::Float) => self.print(PrintfValue::Float(value as f64), text),
            (PrintfValue::Float(_), PrintfKind::Float) => self.print(value, text),
            (PrintfValue::Integer(value), _) => write!(text, "{value}"),
            (PrintfValue::Float(value), _) => write!(text, "{value}"),
            (PrintfValue::Text(name), _) => {
                let name = &name[..name.floor_char_boundary(most)];
                if self.left_aligned { write!(text, "{name:<width$}") } else { write!(text, "{name:>width$}") }
            }
        };
        written.expect("a vector takes any text");
    }

    pub fn text(&self, value: PrintfValue) -> String {
        let mut text = Vec::new();
        self.write(value, &mut text);
        String::from_utf8_lossy(&text).into_owned()
    }

    fn print(&self, value: PrintfValue, text: &mut Vec<u8>) -> std::io::Result<()> {
        let mut digits = [0u8; MOST_BYTES];
        let (to, conversion) = (digits.as_mut_ptr().cast(), self.conversion.as_ptr());
        // SAFETY: the conversion takes one argument, of the type that its kind stands for, and `to` has `MOST_BYTES`.
        let length = in_c_locale(|| unsafe {
            match (value, self.kind) {
                (PrintfValue::Integer(value), PrintfKind::Integer) => libc::snprintf(to, MOST_BYTES, conversion, value),
                (PrintfValue::Float(value), PrintfKind::Float) => libc::snprintf(to, MOST_BYTES, conversion, value),
                _ => unreachable!("numbers are converted to the format's kind"),
            }
        });
        text.write_all(&digits[..length as usize])
    }
}

/// The text up to the first conversion, and what follows its `%`.
fn literal(mut text: &str) -> (String, Option<&str>) {
    let mut literal = String::new();
    while let Some((before, rest)) = text.split_once('%') {
        literal += before;
        let Some(rest) = rest.strip_prefix('%') else { return (literal, Some(rest)) };
        literal.push('%');
        text = rest;
    }
    (literal + text, None)
}

/// Splits off the leading characters that are among `allowed`.
fn take<'a>(text: &mut &'a str, allowed: &str) -> &'a str {
    let taken;
    (taken, *text) = text.split_at(text.find(|character| !allowed.contains(character)).unwrap_or(text.len()));
    taken
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn values_come_out_as_in_c() {
        for (format, value, expected) in [
            ("%g", PrintfValue::Float(1234567.0), "1.23457e+06"),
            ("T=%+8.2lf%%", PrintfValue::Float(0.125), "T=   +0.12%"),
            ("%-5d|", PrintfValue::Integer(-3), "-3   |"),
            ("%012ld", PrintfValue::Integer(1 << 33), "008589934592"),
            ("%.1f", PrintfValue::Integer(7), "7.0"),
            ("%4.2s", PrintfValue::Text("Cux"), "  Cu"),
        ] {
            assert_eq!(PrintfFormat::new(format).unwrap().text(value), expected);
        }
        let line = PrintfFormat::line("id %d  x=%.1f nm").unwrap();
        let texts = [line[0].text(PrintfValue::Integer(1)), line[1].text(PrintfValue::Float(2.0))];
        assert_eq!(texts, ["id 1", "x=2.0 nm"]);
    }

    #[test]
    fn a_thread_keeps_the_c_locale_through_a_loop_and_then_gets_its_own_back() {
        // SAFETY: a null locale only asks for the thread's current one.
        let current = || unsafe { libc::uselocale(std::ptr::null_mut()) } as usize;
        let (before, inside) = (current(), in_c_locale(|| [in_c_locale(current), current()]));
        assert_eq!((inside, in_c_locale(current), current()), ([*C_LOCALE; 2], *C_LOCALE, before));
    }

    #[test]
    fn what_c_would_misread_is_refused() {
        for format in ["", "%", "%%", "%n", "%*d", "%1$g", "%g%g", "%100g", "%.100f", "%Lg", "%..3f", "%ls", "%é"] {
            assert!(PrintfFormat::new(format).is_err(), "{format}");
        }
        assert!(PrintfFormat::of(PrintfKind::Float, "%d").is_err());
    }

    #[test]
    fn numbers_that_need_no_snprintf_get_its_bytes() {
        // Ties, the neighbours of powers of ten, and numbers with all their bits in use, of every size.
        let ties = (0..400).map(|n| f64::from(n) / 32.0).chain([999_999.5, 99_999.95, f64::NAN, f64::INFINITY, 5e-324]);
        let powers = (-36..24).map(|power| format!("1e{power}").parse::<f64>().unwrap());
        let near_powers = powers.flat_map(|x| [x.next_down(), x, x.next_up(), 0.999_999_5 * x, 0.95 * x]);
        let any = (0..3000).map(|n| f64::from(n).sin() * 2f64.powi(n % 200 - 120));
        let values = Vec::from_iter(ties.chain(near_powers).chain(any).flat_map(|x| [x, -x]));
        let precisions = ["", ".0", ".1", ".2", ".10", ".15", ".16", ".17", ".18", ".19", ".30", "12.4", "-12.4"];
        let floats =
            precisions.iter().flat_map(|precision| ['e', 'f', 'g'].map(|letter| format!("%{precision}{letter}")));
        for text in floats.chain(["%d", "%7d", "%-7ld"].map(String::from)) {
            let (format, mut quick_values) = (PrintfFormat::new(&text).unwrap(), 0);
            for &x in &values {
                let value = if text.ends_with('d') { PrintfValue::Integer(x as i64) } else { PrintfValue::Float(x) };
                let (mut quick, mut of_c) = (b"> ".to_vec(), b"> ".to_vec());
                if format.write_quickly(value, &mut quick) {
                    format.print(value, &mut of_c).unwrap();
                    quick_values += 1;
                }
                assert_eq!(String::from_utf8(quick), String::from_utf8(of_c), "{text} of {x:e}");
            }
            assert!(quick_values > 1000 || format.precision > Some(17), "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::repeatable())]
        #[test]
        fn well_formed_formats_show_any_number(text in "%[-+ 0]?([1-9][0-9]?)?(\\.[0-9]{1,2})?[feg]") {
            prop_assert!(PrintfFormat::new(&text).unwrap().text(PrintfValue::Float(f64::MIN)).contains('-'));
        }

        #[test]
        fn accepted_formats_show_any_number(text in "%[-+ #0]{0,2}[0-9*]{0,3}\\.?[0-9]{0,3}l{0,2}[dfegsné%\0]{1,2}") {
            if let Ok(format) = PrintfFormat::new(&text) {
                for value in [PrintfValue::Float(f64::MIN), PrintfValue::Integer(i64::MIN)] {
                    prop_assert!(format.text(value).contains('-'));
                }
            }
        }
    }
}
