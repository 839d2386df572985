//! What sweeps report besides their fields: the largest speed and the first non-finite value.
//!
//! Both are integers that combine by `max`, among threads, blocks and ranks alike.
//! `kernels/sweep.cuh` makes the same ones.

/// The words of [`Status`], which start at 0.
pub type StatusWords = [i64; 2];
pub const SPEED: usize = 0;
pub const FAULT: usize = 1;

/// Numbers the passes between two looks at the status.
pub const STAMPS: usize = 128;

/// A value that is not finite. The order is that of the members, so the first is well defined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault {
    pub stamp: usize,
    pub field: usize,
    /// The place in an array of the whole domain.
    pub index: usize,
}

impl Fault {
    pub fn word(self) -> i64 {
        i64::MAX - (self.stamp << 56 | self.field << 48 | self.index) as i64
    }
}

/// Floating-point numbers without a sign sort as their bits do, with NaN above infinity.
#[inline(always)]
pub fn speed_word(speed: f64) -> i64 {
    speed.abs().to_bits() as i64
}

pub struct Status {
    pub speed: f64,
    pub fault: Option<Fault>,
}

impl From<StatusWords> for Status {
    fn from(words: StatusWords) -> Self {
        let key = (i64::MAX - words[FAULT]) as usize;
        let fault = Fault { stamp: key >> 56, field: key >> 48 & 0xff, index: key & ((1 << 48) - 1) };
        Self { speed: f64::from_bits(words[SPEED] as u64), fault: (words[FAULT] != 0).then_some(fault) }
    }
}
