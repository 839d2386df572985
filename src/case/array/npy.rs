//! A NumPy array of any real type, byte order and axis order.

use crate::domain::{Global, Region};
use crate::error::{Context, Error, Result};
use ndarray::Array3;
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};
use std::fs::File;
use std::io::{Read, Seek};
use std::os::unix::fs::FileExt;

/// NumPy itself refuses longer headers.
const LONGEST_HEADER: u64 = 10_000;

pub struct Npy {
    file: File,
    /// Where the values start.
    offset: u64,
    pub points: [usize; 3],
    order: Order,
    element: Element,
}

#[derive(Clone, Copy)]
struct Element {
    bytes: usize,
    big_endian: bool,
    value: fn(u128) -> f64,
}

impl Npy {
    /// `points` accepts a shape, and gives its lengths along x, y and z.
    pub fn open(mut file: File, points: impl FnOnce(&[usize]) -> Result<[usize; 3]>) -> Result<Self> {
        let header = file.rewind().and_then(|()| NpyHeader::from_reader((&file).take(LONGEST_HEADER)));
        let header = header.or_input("its .npy header is damaged")?;
        let element = Element::of(&header.dtype())
            .ok_or_else(|| Error::input(format!("the array holds {}, not real numbers", header.dtype().descr())))?;
        let points = points(&header.shape().iter().map(|&length| length as usize).collect::<Vec<_>>())?;
        let offset = file.stream_position().or_input("cannot read it")?;
        let found = file.metadata().or_input("cannot read it")?.len();
        let needed = offset + (points.iter().product::<usize>() * element.bytes) as u64;
        if found < needed {
            return Err(Error::input(format!("the file is truncated: it has {found} of {needed} bytes")));
        }
        Ok(Self { file, offset, points, order: header.order(), element })
    }

    pub fn read(&self, piece: &Region<Global>) -> Result<Array3<f64>> {
        let [nx, ny, nz] = self.points;
        match self.order {
            Order::C => self.read_stored(piece, [nx, ny, nz]),
            Order::Fortran => self.read_stored(&piece.transposed(), [nz, ny, nx]).map(Array3::reversed_axes),
        }
    }

    /// `piece` and `points` have the file's fastest axis first.
    fn read_stored(&self, piece: &Region<Global>, points: [usize; 3]) -> Result<Array3<f64>> {
        let size = self.element.bytes;
        let (mut values, mut bytes) = (Vec::with_capacity(piece.volume()), Vec::new());
        for (first, length) in piece.runs(points) {
            bytes.resize(length * size, 0);
            self.file.read_exact_at(&mut bytes, self.offset + first * size as u64).or_input("cannot read it")?;
            values.extend(bytes.chunks_exact(size).map(|bytes| self.element.decode(bytes)));
        }
        Ok(Array3::from_shape_vec(piece.shape(), values).expect("the runs make up the piece"))
    }
}

impl Element {
    fn of(dtype: &DType) -> Option<Self> {
        let DType::Plain(plain) = dtype else { return None };
        let value: fn(u128) -> f64 = match (plain.type_char(), plain.size_field()) {
            (TypeChar::Bool | TypeChar::Uint, 1..=8) => |bits| bits as u64 as f64,
            (TypeChar::Int, 1) => |bits| (bits as i8).into(),
            (TypeChar::Int, 2) => |bits| (bits as i16).into(),
            (TypeChar::Int, 4) => |bits| (bits as i32).into(),
            (TypeChar::Int, 8) => |bits| bits as i64 as f64,
            (TypeChar::Float, 2) => |bits| half::f16::from_bits(bits as u16).into(),
            (TypeChar::Float, 4) => |bits| f32::from_bits(bits as u32).into(),
            (TypeChar::Float, 8) => |bits| f64::from_bits(bits as u64),
            (TypeChar::Float, 16) => long_double,
            _ => return None,
        };
        Some(Self { bytes: plain.size_field() as usize, big_endian: plain.endianness() == Endianness::Big, value })
    }

    fn decode(self, bytes: &[u8]) -> f64 {
        let append = |bits: u128, &byte: &u8| (bits << 8) | u128::from(byte);
        (self.value)(if self.big_endian { bytes.iter().fold(0, append) } else { bytes.iter().rfold(0, append) })
    }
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
