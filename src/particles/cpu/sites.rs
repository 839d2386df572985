//! The two forms of a site, as `kernels/particles/atoms.cuh` has them too.
//!
//! In f64 one plane holds x and y, and another z and the scalar, whose lowest bits are the type. In mixed precision
//! a position is three integers that wrap around, so that only the differences of near ones mean anything, but all
//! are equally exact. Their lowest bits are the type, and the scalar is an f32.

use super::memory::Shared;

pub trait Site: Copy {
    /// # Safety
    /// As for [`Shared::get`].
    unsafe fn load(sites: Sites, row: usize) -> Self;
    /// # Safety
    /// As for [`Shared::get_mut`].
    unsafe fn store(self, sites: Sites, row: usize);
    fn new(position: [f64; 3], scalar: f64, kind: u32, code: Code) -> Self;
    fn moved(self, by: [f64; 3], code: Code) -> Self;
    fn kind(self, code: Code) -> u32;
    fn scalar(self, code: Code) -> f64;
    fn offset_to(self, other: Self, code: Code) -> [f64; 3];
}

#[derive(Clone, Copy)]
pub struct Sites {
    pub first: usize,
    pub pitch: usize,
}

#[derive(Clone, Copy)]
pub struct Code {
    pub type_bits: u32,
    pub unit: f64,
    pub per_unit: f64,
}

impl Code {
    #[inline(always)]
    fn axis_bits(self) -> u32 {
        self.type_bits.div_ceil(3)
    }

    /// A length in units, with no bit of the type set.
    #[inline(always)]
    fn whole(self, length: f64) -> u32 {
        let rounded = length.mul_add(self.per_unit / f64::from(1 << self.axis_bits()), 1.5 * (1u64 << 52) as f64);
        (rounded.to_bits() as u32) << self.axis_bits()
    }
}

#[derive(Clone, Copy)]
pub struct Exact(pub [f64; 4]);

#[derive(Clone, Copy)]
pub struct Fixed(pub [u32; 4]);

impl Site for Exact {
    #[inline(always)]
    unsafe fn load(sites: Sites, row: usize) -> Self {
        let planes = Shared::<[f64; 2]>::at(sites.first);
        // SAFETY: as the caller says.
        let ([x, y], [z, w]) = unsafe { (*planes.get(row), *planes.get(sites.pitch + row)) };
        Self([x, y, z, w])
    }
    #[inline(always)]
    unsafe fn store(self, sites: Sites, row: usize) {
        let (planes, [x, y, z, w]) = (Shared::<[f64; 2]>::at(sites.first), self.0);
        // SAFETY: as the caller says.
        unsafe { (*planes.get_mut(row), *planes.get_mut(sites.pitch + row)) = ([x, y], [z, w]) };
    }
    #[inline(always)]
    fn new([x, y, z]: [f64; 3], scalar: f64, kind: u32, code: Code) -> Self {
        Self([x, y, z, f64::from_bits(scalar.to_bits() >> code.type_bits << code.type_bits | u64::from(kind))])
    }
    #[inline(always)]
    fn moved(self, by: [f64; 3], _: Code) -> Self {
        Self([self.0[0] + by[0], self.0[1] + by[1], self.0[2] + by[2], self.0[3]])
    }
    #[inline(always)]
    fn kind(self, code: Code) -> u32 {
        self.0[3].to_bits() as u32 & ((1 << code.type_bits) - 1)
    }
    #[inline(always)]
    fn scalar(self, code: Code) -> f64 {
        f64::from_bits(self.0[3].to_bits() >> code.type_bits << code.type_bits)
    }
    #[inline(always)]
    fn offset_to(self, other: Self, _: Code) -> [f64; 3] {
        [other.0[0] - self.0[0], other.0[1] - self.0[1], other.0[2] - self.0[2]]
    }
}

impl Site for Fixed {
    #[inline(always)]
    unsafe fn load(sites: Sites, row: usize) -> Self {
        // SAFETY: as the caller says.
        Self(unsafe { *Shared::at(sites.first).get(row) })
    }
    #[inline(always)]
    unsafe fn store(self, sites: Sites, row: usize) {
        // SAFETY: as the caller says.
        unsafe { *Shared::at(sites.first).get_mut(row) = self.0 };
    }
    #[inline(always)]
    fn new(position: [f64; 3], scalar: f64, kind: u32, code: Code) -> Self {
        let bits = code.axis_bits();
        let axis = |a: u32| code.whole(position[a as usize]) | kind >> (a * bits) & ((1 << bits) - 1);
        Self([axis(0), axis(1), axis(2), (scalar as f32).to_bits()])
    }
    #[inline(always)]
    fn moved(self, by: [f64; 3], code: Code) -> Self {
        let axis = |a: usize| self.0[a].wrapping_add(code.whole(by[a]));
        Self([axis(0), axis(1), axis(2), self.0[3]])
    }
    #[inline(always)]
    fn kind(self, code: Code) -> u32 {
        let (bits, mask) = (code.axis_bits(), (1 << code.axis_bits()) - 1);
        self.0[0] & mask | (self.0[1] & mask) << bits | (self.0[2] & mask) << (2 * bits)
    }
    #[inline(always)]
    fn scalar(self, _: Code) -> f64 {
        f32::from_bits(self.0[3]).into()
    }
    #[inline(always)]
    fn offset_to(self, other: Self, code: Code) -> [f64; 3] {
        let axis = |a: usize| f64::from(other.0[a].wrapping_sub(self.0[a]) as i32) * code.unit;
        [axis(0), axis(1), axis(2)]
    }
}
