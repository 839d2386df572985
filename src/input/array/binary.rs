//! Reads boxes of an array that is stored in a file as plain binary numbers.

use crate::domain::{Global, Region};
use crate::error::{Context, Result};
use crate::input::ensure;
use ndarray::Array3;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

#[derive(Clone, Debug)]
pub struct BinaryArray {
    pub file: Arc<File>,
    /// The byte at which the values start.
    pub offset: u64,
    pub points: [usize; 3],
    pub element: NumberFormat,
    /// Whether z is the fastest axis.
    pub is_transposed: bool,
    /// The bytes between one z plane and the next, such as Fortran's record markers.
    pub gap: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct NumberFormat {
    pub bytes: usize,
    pub big_endian: bool,
    /// Converts the bits of one stored number to an `f64`.
    pub value: fn(u128) -> f64,
}

impl NumberFormat {
    /// An IEEE number of 4 or 8 `bytes`.
    pub fn float(bytes: usize, big_endian: bool) -> Self {
        let value: fn(u128) -> f64 =
            if bytes == 4 { |bits| f32::from_bits(bits as u32).into() } else { |bits| f64::from_bits(bits as u64) };
        Self { bytes, big_endian, value }
    }

    fn decode(self, bytes: &[u8]) -> f64 {
        let append = |bits: u128, &byte: &u8| (bits << 8) | u128::from(byte);
        (self.value)(if self.big_endian { bytes.iter().fold(0, append) } else { bytes.iter().rfold(0, append) })
    }
}

impl BinaryArray {
    /// Refuses a file that ends before the array does.
    pub fn check_length(self) -> Result<Self> {
        let found = self.file.metadata().or_input("cannot read it")?.len();
        let gaps = self.gap * self.points[2].saturating_sub(1) as u64;
        let needed = self.offset + (self.points.iter().product::<usize>() * self.element.bytes) as u64 + gaps;
        ensure(found >= needed, format_args!("the file is truncated: it has {found} of {needed} bytes"))?;
        Ok(self)
    }

    pub fn read(&self, piece: &Region<Global>) -> Result<Array3<f64>> {
        let [nx, ny, nz] = self.points;
        match self.is_transposed {
            false => self.read_in_file_order(piece, [nx, ny, nz]),
            true => self.read_in_file_order(&piece.transposed(), [nz, ny, nx]).map(Array3::reversed_axes),
        }
    }

    /// Reads a `piece` of an array of `points`, where both have the file's fastest axis first.
    fn read_in_file_order(&self, piece: &Region<Global>, points: [usize; 3]) -> Result<Array3<f64>> {
        let (size, planes_per_read) = (self.element.bytes, if self.gap == 0 { piece.size()[2] } else { 1 });
        let (mut values, mut bytes) = (Vec::with_capacity(piece.volume()), Vec::new());
        for part in piece.tiles([piece.size()[0], piece.size()[1], planes_per_read]) {
            for (first, length) in part.runs(points) {
                bytes.resize(length * size, 0);
                let position = self.offset + first * size as u64 + part.start[2] as u64 * self.gap;
                self.file.read_exact_at(&mut bytes, position).or_input("cannot read it")?;
                values.extend(bytes.chunks_exact(size).map(|bytes| self.element.decode(bytes)));
            }
        }
        Ok(Array3::from_shape_vec(piece.shape(), values).expect("the runs make up the piece"))
    }
}
