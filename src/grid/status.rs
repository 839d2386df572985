//! What passes report besides their fields: the largest signal speed, and the first value that is not finite.
//!
//! Each is coded as an integer that combines by `max`, among threads, blocks and ranks alike. `kernels/grid/grid.cuh`
//! uses the same code.

/// The coded [`Status`], which starts at 0.
pub type StatusWords = [i64; 2];
pub const SPEED: usize = 0;
pub const FAULT: usize = 1;

/// The number of stamps. Each pass between two reads of the status has its own, which tells the step of a fault.
pub const STAMPS: usize = 128;

/// A value that is not finite. Faults are ordered by their members in turn, so the first one does not depend on the
/// layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NonFiniteValue {
    pub stamp: usize,
    pub field: usize,
    /// The point's position in an array of the whole domain, with x fastest.
    pub index: usize,
}

impl NonFiniteValue {
    pub fn word(self) -> i64 {
        i64::MAX - (self.stamp << 56 | self.field << 48 | self.index) as i64
    }
}

/// Codes a speed. Floating-point numbers without a sign sort as their bits do, with NaN above infinity.
#[inline(always)]
pub fn speed_word(speed: f64) -> i64 {
    speed.abs().to_bits() as i64
}

pub struct PassStatus {
    pub speed: f64,
    pub fault: Option<NonFiniteValue>,
}

impl From<StatusWords> for PassStatus {
    fn from(words: StatusWords) -> Self {
        let key = (i64::MAX - words[FAULT]) as usize;
        let fault = NonFiniteValue { stamp: key >> 56, field: key >> 48 & 0xff, index: key & ((1 << 48) - 1) };
        Self { speed: f64::from_bits(words[SPEED] as u64), fault: (words[FAULT] != 0).then_some(fault) }
    }
}
