//! The two forms of a packed position, with the bits that `kernels/particles/atoms.cuh` gives them.

use super::memory::RawArray;
use crate::particles::AtomLayout;

/// What an atom reads of a neighbour: its position, its type, and one scalar such as the charge.
pub trait PackedPosition: Copy {
    /// # Safety
    /// The array must have this row, and no other thread may write it.
    unsafe fn load(array: PackedArray, row: usize) -> Self;
    /// # Safety
    /// The array must have this row, and no other thread may use it.
    unsafe fn store(self, array: PackedArray, row: usize);
    fn new(position: [f64; 3], scalar: f64, kind: u32, encoding: Encoding) -> Self;
    fn moved(self, by: [f64; 3], encoding: Encoding) -> Self;
    fn kind(self, encoding: Encoding) -> u32;
    fn scalar(self, encoding: Encoding) -> f64;
    fn offset_to(self, other: Self, encoding: Encoding) -> [f64; 3];
}

/// The address of an array of packed positions, and the distance between its planes.
#[derive(Clone, Copy)]
pub struct PackedArray {
    pub first: usize,
    pub pitch: usize,
}

/// How positions and types are packed in one run.
#[derive(Clone, Copy)]
pub struct Encoding {
    pub is_mixed: bool,
    type_bits: u32,
    /// The resolution of fixed-point positions, and its inverse.
    pub unit: f64,
    per_unit: f64,
}

impl Encoding {
    pub fn new(layout: &AtomLayout, unit: f64, per_unit: f64) -> Self {
        Self { is_mixed: layout.is_mixed(), type_bits: layout.type_bits(), unit, per_unit }
    }

    /// The bits of the type that each of the three integers holds.
    #[inline(always)]
    fn axis_bits(self) -> u32 {
        self.type_bits.div_ceil(3)
    }

    /// A length in units, modulo 2^32, with the bits of the type cleared. Adding 1.5 * 2^52 rounds it to an integer.
    #[inline(always)]
    fn to_units(self, length: f64) -> u32 {
        let rounded = length.mul_add(self.per_unit / f64::from(1 << self.axis_bits()), 1.5 * (1u64 << 52) as f64);
        (rounded.to_bits() as u32) << self.axis_bits()
    }
}

/// x and y lie in one plane, and z and the scalar in another. The lowest bits of the scalar hold the type.
#[derive(Clone, Copy)]
pub struct F64Position(pub [f64; 4]);

/// The form for mixed precision: three integers and an f32 scalar. The integers wrap around, so only the differences of
/// near positions have a meaning, but those are equally exact everywhere. Their lowest bits hold the type.
#[derive(Clone, Copy)]
pub struct FixedPosition(pub [u32; 4]);

impl PackedPosition for F64Position {
    #[inline(always)]
    unsafe fn load(array: PackedArray, row: usize) -> Self {
        let planes = RawArray::<[f64; 2]>::at(array.first);
        // SAFETY: the caller is responsible for the row.
        let ([x, y], [z, w]) = unsafe { (*planes.get(row), *planes.get(array.pitch + row)) };
        Self([x, y, z, w])
    }
    #[inline(always)]
    unsafe fn store(self, array: PackedArray, row: usize) {
        let (planes, [x, y, z, w]) = (RawArray::<[f64; 2]>::at(array.first), self.0);
        // SAFETY: the caller is responsible for the row.
        unsafe { (*planes.get_mut(row), *planes.get_mut(array.pitch + row)) = ([x, y], [z, w]) };
    }
    #[inline(always)]
    fn new([x, y, z]: [f64; 3], scalar: f64, kind: u32, encoding: Encoding) -> Self {
        Self([x, y, z, f64::from_bits(scalar.to_bits() >> encoding.type_bits << encoding.type_bits | u64::from(kind))])
    }
    #[inline(always)]
    fn moved(self, by: [f64; 3], _: Encoding) -> Self {
        Self([self.0[0] + by[0], self.0[1] + by[1], self.0[2] + by[2], self.0[3]])
    }
    #[inline(always)]
    fn kind(self, encoding: Encoding) -> u32 {
        self.0[3].to_bits() as u32 & ((1 << encoding.type_bits) - 1)
    }
    #[inline(always)]
    fn scalar(self, encoding: Encoding) -> f64 {
        f64::from_bits(self.0[3].to_bits() >> encoding.type_bits << encoding.type_bits)
    }
    #[inline(always)]
    fn offset_to(self, other: Self, _: Encoding) -> [f64; 3] {
        [other.0[0] - self.0[0], other.0[1] - self.0[1], other.0[2] - self.0[2]]
    }
}

impl PackedPosition for FixedPosition {
    #[inline(always)]
    unsafe fn load(array: PackedArray, row: usize) -> Self {
        // SAFETY: the caller is responsible for the row.
        Self(unsafe { *RawArray::at(array.first).get(row) })
    }
    #[inline(always)]
    unsafe fn store(self, array: PackedArray, row: usize) {
        // SAFETY: the caller is responsible for the row.
        unsafe { *RawArray::at(array.first).get_mut(row) = self.0 };
    }
    #[inline(always)]
    fn new(position: [f64; 3], scalar: f64, kind: u32, encoding: Encoding) -> Self {
        let bits = encoding.axis_bits();
        let axis = |a: u32| encoding.to_units(position[a as usize]) | kind >> (a * bits) & ((1 << bits) - 1);
        Self([axis(0), axis(1), axis(2), (scalar as f32).to_bits()])
    }
    #[inline(always)]
    fn moved(self, by: [f64; 3], encoding: Encoding) -> Self {
        let axis = |a: usize| self.0[a].wrapping_add(encoding.to_units(by[a]));
        Self([axis(0), axis(1), axis(2), self.0[3]])
    }
    #[inline(always)]
    fn kind(self, encoding: Encoding) -> u32 {
        let (bits, mask) = (encoding.axis_bits(), (1 << encoding.axis_bits()) - 1);
        self.0[0] & mask | (self.0[1] & mask) << bits | (self.0[2] & mask) << (2 * bits)
    }
    #[inline(always)]
    fn scalar(self, _: Encoding) -> f64 {
        f32::from_bits(self.0[3]).into()
    }
    #[inline(always)]
    fn offset_to(self, other: Self, encoding: Encoding) -> [f64; 3] {
        let axis = |a: usize| f64::from(other.0[a].wrapping_sub(self.0[a]) as i32) * encoding.unit;
        [axis(0), axis(1), axis(2)]
    }
}
