//! The lines along one axis of an array, and the lengths that they may have.

/// The most points along an axis.
pub const LONGEST: usize = 2048;

/// The lines of an array that is laid out as `[count / stride][length][stride]`.
#[derive(Clone, Copy, Debug)]
pub struct AxisLines {
    pub length: usize,
    pub stride: usize,
    pub count: usize,
}

impl AxisLines {
    /// The lines along an `axis`, unless a transform would change nothing. The first axis of `size` is the fastest.
    pub fn along(axis: usize, size: [usize; 3]) -> Option<Self> {
        let (length, points) = (size[axis], size.iter().product::<usize>());
        let stride = size[..axis].iter().product();
        (length > 1 && points > 0).then(|| Self { length, stride, count: points / length })
    }

    pub fn points(self) -> usize {
        self.length * self.count
    }
}

/// Whether a `length` is a product of 2, 3, 5 and 7.
pub fn is_good(length: usize) -> bool {
    let divide_out = |mut rest: usize, prime: usize| {
        while rest.is_multiple_of(prime) {
            rest /= prime;
        }
        rest
    };
    length > 0 && [2, 3, 5, 7].into_iter().fold(length, divide_out) == 1
}

/// The least product of 2, 3, 5 and 7 from `at_least` on. Above [`LONGEST`], it is `at_least` itself.
pub fn good_length(at_least: usize) -> usize {
    (at_least..=LONGEST).find(|&length| is_good(length)).unwrap_or(at_least)
}
