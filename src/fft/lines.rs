//! The lines along one axis of an array, and the lengths that they may have.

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
        (length > 1 && points > 0).then(|| Self {
            length,
            stride: size[..axis].iter().product(),
            count: points / length,
        })
    }

    pub fn points(self) -> usize {
        self.length * self.count
    }
}

/// Whether a `length` is a product of 2, 3, 5 and 7.
pub fn is_good(length: usize) -> bool {
    let without = |mut rest: usize, prime: usize| {
        while rest.is_multiple_of(prime) {
            rest /= prime;
        }
        rest
    };
    length > 0 && [2, 3, 5, 7].into_iter().fold(length, without) == 1
}

/// The next product of 2, 3, 5 and 7. Above [`LONGEST`], which no transform takes, it is `at_least` itself.
pub fn good_length(at_least: usize) -> usize {
    (at_least..=LONGEST).find(|&length| is_good(length)).unwrap_or(at_least)
}
