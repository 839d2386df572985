//! Numbers and words as the page shows them.

/// Escapes text for an HTML element or a quoted attribute.
pub use html_escape::encode_quoted_attribute as escaped;

/// Formats a value with at most `digits` significant digits, such as `0.0125`, `4,096` or `3.2×10⁻⁷`.
pub fn number(value: f64, digits: usize) -> String {
    let rounded: f64 = format!("{value:.*e}", digits - 1).parse().unwrap_or(value);
    let scientific = format!("{rounded:e}");
    let text = match scientific.split_once('e').and_then(|(start, power)| Some((start, power.parse().ok()?))) {
        Some((_, 3..=4)) if digits <= 6 => grouped(value.round() as i64),
        Some((start, power)) if !(-4..=4).contains(&power) => format!("{start}×{}", power_of_ten(power)),
        _ => (rounded + 0.0).to_string(),
    };
    text.replace('-', "−")
}

/// Formats a whole number with commas, such as `1,048,576`.
pub fn grouped(whole: i64) -> String {
    match whole.abs() {
        ..1000 => whole.to_string(),
        size => format!("{},{:03}", grouped(whole / 1000), size % 1000),
    }
}

pub fn power_of_ten(exponent: i32) -> String {
    const DIGITS: [char; 10] = ['⁰', '¹', '²', '³', '⁴', '⁵', '⁶', '⁷', '⁸', '⁹'];
    let raised = |sign: char| sign.to_digit(10).map_or('⁻', |digit| DIGITS[digit as usize]);
    "10".chars().chain(exponent.to_string().chars().map(raised)).collect()
}

/// The unit that suits a time of about `seconds`: its length in seconds, and its name.
pub fn time_unit(seconds: f64) -> (f64, &'static str) {
    let units = [(1e-3, 1e-6, "µs"), (1.0, 1e-3, "ms"), (120.0, 1.0, "s"), (7200.0, 60.0, "min")];
    units.into_iter().find(|&(below, ..)| seconds < below).map_or((3600.0, "h"), |(_, size, name)| (size, name))
}

pub fn duration(seconds: f64) -> String {
    let (size, name) = time_unit(seconds);
    format!("{} {name}", number(seconds / size, 3))
}

pub fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

/// Formats the size of a grid, such as `64 × 64 × 128`.
pub fn grid(points: &[usize]) -> String {
    crate::job::log::format_size(points).replace('x', "×")
}

#[test]
fn numbers_read_as_in_print() {
    let table = [(0.012549, "0.0125"), (4096.0, "4,096"), (-3.2e-7, "−3.2×10⁻⁷"), (-0.0, "0"), (2.5e12, "2.5×10¹²")];
    for (value, expected) in table.into_iter().chain([(-12003.0, "−12,003"), (f64::NAN, "NaN")]) {
        assert_eq!(number(value, 3), expected);
    }
}
