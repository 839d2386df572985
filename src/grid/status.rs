//! What passes report besides their fields: the largest signal speed, and the first value that is not finite.
//!
//! Each is encoded as an integer that combines by `max`, among threads, blocks and ranks alike. `kernels/grid/grid.cuh`
//! uses the same encoding.

/// The encoded [`PassStatus`], which starts at 0.
pub type StatusWords = [i64; 2];
pub const SPEED: usize = 0;
pub const FAULT: usize = 1;

/// A stamp is the serial number of a pass since the status was last read, and tells in which step a value became
/// non-finite. It has seven bits.
pub const STAMPS: usize = 128;

/// A NaN or an infinity. Of several, the one with the least stamp, then field, then index is reported on any layout.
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

/// Encodes a speed. Non-negative floating-point numbers sort as their bits do, with NaN above infinity.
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
