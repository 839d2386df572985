//! Opens a NumPy array of any real type, byte order and axis order.

use super::{BinaryArray, NumberFormat, ShapeCheck};
use crate::error::{Context, Error, Result};
use crate::input::ensure;
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};
use std::fs::File;
use std::io::{Read, Seek};

/// NumPy itself refuses longer headers.
const LONGEST_HEADER: u32 = 10_000;
/// A header for plain numbers has two opening brackets. The parser's time doubles with each level of nesting.
const MOST_BRACKETS: usize = 6;

pub fn open(mut file: File, points: &ShapeCheck) -> Result<BinaryArray> {
    let start = file.rewind().or_input("cannot read it").and_then(|()| header_bytes(&file))?;
    let header = NpyHeader::from_reader(&start[..]).or_input("its .npy header is damaged")?;
    let element = element(&header.dtype())
        .ok_or_else(|| Error::input(format!("the array holds {}, not real numbers", header.dtype().descr())))?;
    let points = points(&header.shape().iter().map(|&length| length as usize).collect::<Vec<_>>())?;
    let (offset, is_transposed) = (start.len() as u64, header.order() == Order::Fortran);
    BinaryArray { file: file.into(), offset, points, element, is_transposed, gap: 0 }.check_length()
}

/// Reads the header, which is all bytes before the values, unless it would be unsafe to parse.
fn header_bytes(file: &File) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(12 + u64::from(LONGEST_HEADER)).read_to_end(&mut bytes).or_input("cannot read it")?;
    let (prefix, length) = match *bytes.get(b"\x93NUMPY".len()..).unwrap_or_default() {
        [1, _, a, b, ..] => (10, u32::from_le_bytes([a, b, 0, 0])),
        [_, _, a, b, c, d, ..] => (12, u32::from_le_bytes([a, b, c, d])),
        _ => return Err(Error::input("its .npy header is cut short")),
    };
    let message = format_args!("a .npy header may have at most {LONGEST_HEADER} bytes, not {length}");
    ensure(length <= LONGEST_HEADER, message)?;
    bytes.truncate(prefix + length as usize);
    let brackets = bytes[prefix..].iter().filter(|byte| b"([{".contains(byte)).count();
    ensure(brackets <= MOST_BRACKETS, "the array holds records, not real numbers, or its .npy header is damaged")?;
    Ok(bytes)
}

fn element(dtype: &DType) -> Option<NumberFormat> {
    let DType::Plain(plain) = dtype else { return None };
    let value: fn(u128) -> f64 = match (plain.type_char(), plain.size_field()) {
        (TypeChar::Bool | TypeChar::Uint, 1..=8) => |bits| bits as u64 as f64,
        (TypeChar::Int, 1) => |bits| (bits as i8).into(),
        (TypeChar::Int, 2) => |bits| (bits as i16).into(),
        (TypeChar::Int, 4) => |bits| (bits as i32).into(),
        (TypeChar::Int, 8) => |bits| bits as i64 as f64,
        (TypeChar::Float, 2) => |bits| half::f16::from_bits(bits as u16).into(),
        (TypeChar::Float, bytes @ (4 | 8)) => NumberFormat::float(bytes as usize, false).value,
        (TypeChar::Float, 16) => long_double,
        _ => return None,
    };
    Some(NumberFormat { bytes: plain.size_field() as usize, big_endian: plain.endianness() == Endianness::Big, value })
}

/// NumPy's `longdouble` is this machine's: x87 extended precision on x86-64, else IEEE binary128.
fn long_double(bits: u128) -> f64 {
    const BIAS: i32 = 16383;
    let (stored, fraction_bits) = if cfg!(target_arch = "x86_64") { (64, 63) } else { (112, 112) };
    let significand = (bits & ((1 << fraction_bits) - 1)) | (1 << fraction_bits);
    let (exponent, is_negative) = ((bits >> stored) as i32 & 0x7fff, (bits >> (stored + 15)) & 1 == 1);
    let magnitude = libm::scalbn(significand as f64, exponent - BIAS - fraction_bits);
    if is_negative { -magnitude } else { magnitude }
}
