//! The conversions `%e`, `%f` and `%g` in integer arithmetic, which gives the bytes of C's `printf` in less time.
//!
//! A double is m 2^e, so its product with 10^k is m 5^k 2^(e + k). Where m 5^k fits into 128 bits, one shift gives the
//! digits and the exact remainder by which they are rounded.

/// The most significant digits that fit into 64 bits with one to spare.
const MOST_DIGITS: usize = 18;

/// 5^32 is below 2^75, which leaves room for the 53 bits of m.
const POWERS_OF_FIVE: [u128; 33] = {
    let (mut powers, mut k) = ([1; 33], 1);
    while k < powers.len() {
        powers[k] = 5 * powers[k - 1];
        k += 1;
    }
    powers
};

/// Appends `value` as the conversion with this `letter` and `precision` would. Returns false, and appends nothing, if
/// the value is too large or too small for the precision, or is not finite.
pub fn write(value: f64, letter: u8, precision: usize, text: &mut Vec<u8>) -> bool {
    let digits = if letter == b'g' { precision.max(1) } else { precision + 1 };
    let rounded = match letter {
        b'f' => scaled(value, precision as i32).map(|number| (number, 0)),
        _ => significant(value, digits),
    };
    let Some((number, exponent)) = rounded else { return false };
    if value.is_sign_negative() {
        text.push(b'-');
    }
    let has_exponent = letter == b'e' || (letter == b'g' && !(-4..digits as i32).contains(&exponent));
    let decimals = (digits as i32 - 1 - if has_exponent { 0 } else { exponent }) as usize;
    write_fixed(number, decimals, letter == b'g', text);
    if has_exponent {
        // No exponent beyond two digits gets here.
        let size = exponent.unsigned_abs() as u8;
        text.extend_from_slice(&[b'e', if exponent < 0 { b'-' } else { b'+' }, b'0' + size / 10, b'0' + size % 10]);
    }
    true
}

/// Appends `number` / 10^`decimals`, with or without the zeros at the end of its fraction.
fn write_fixed(number: u64, decimals: usize, drops_zeros: bool, text: &mut Vec<u8>) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(number).as_bytes();
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(decimals));
    text.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    let dropped = if drops_zeros { fraction.iter().rev().take_while(|&&digit| digit == b'0').count() } else { 0 };
    if dropped < fraction.len() {
        text.push(b'.');
        text.resize(text.len() + decimals - fraction.len(), b'0');
        text.extend_from_slice(&fraction[..fraction.len() - dropped]);
    }
}

/// The first `digits` digits of `value`, rounded, and the power of ten that the first of them stands for.
fn significant(value: f64, digits: usize) -> Option<(u64, i32)> {
    if digits > MOST_DIGITS {
        return None;
    } else if value == 0.0 {
        return Some((0, 0));
    }
    // This is floor(log10(2) floor(log2 |value|)), which is the decimal exponent or one less.
    let exponent = ((binary_parts(value).1 + 52) * 78_913) >> 18;
    let with = |exponent: i32| Some((scaled(value, digits as i32 - 1 - exponent)?, exponent));
    let first_try = with(exponent)?;
    if u128::from(first_try.0) < POWERS_OF_FIVE[digits] << digits { Some(first_try) } else { with(exponent + 1) }
}

/// The m and e for which |`value`| = m 2^e.
fn binary_parts(value: f64) -> (u64, i32) {
    let (fraction, biased) = (value.to_bits() & ((1 << 52) - 1), (value.to_bits() >> 52 & 0x7ff) as i32);
    if biased == 0 { (fraction, -1074) } else { (fraction | 1 << 52, biased - 1075) }
}

/// |`value`| 10^`k`, rounded to the nearest whole number, and in a tie to the even one.
fn scaled(value: f64, k: i32) -> Option<u64> {
    let (m, e) = binary_parts(value);
    let (product, shift) = (u128::from(m) * POWERS_OF_FIVE.get(usize::try_from(k).ok()?)?, -(e + k));
    match shift {
        ..=0 => u64::try_from(product).ok()?.checked_mul(1u64.checked_shl(-shift as u32)?),
        1..128 => {
            let (whole, rest, half) = (product >> shift, product & ((1 << shift) - 1), 1 << (shift - 1));
            u64::try_from(whole + u128::from(rest > half || (rest == half && whole & 1 == 1))).ok()
        }
        _ => (m == 0).then_some(0),
    }
}
