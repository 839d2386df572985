//! The integer wave vectors within a spherical shell, numbered without being listed.

pub struct Shell {
    /// The least and the greatest squared length.
    squares: [i64; 2],
    /// The largest component along each axis.
    limits: [i64; 3],
    /// For each x component, from the lowest up, the number of vectors whose x component is no larger.
    counts: Vec<u64>,
}

impl Shell {
    /// The limit on the outer radius. The time for counting grows with its square.
    pub const LARGEST_RADIUS: f64 = 1024.0;

    /// The shell between two radii, without the zero vector and the vectors that a grid of `points` cannot resolve.
    pub fn new(inner: f64, outer: f64, points: [usize; 3]) -> Self {
        // A radius such as sqrt(2) takes in the vectors of that length.
        const ROUNDING: f64 = 1e-9;
        let least = (inner * inner * (1.0 - ROUNDING)).ceil() as i64;
        let squares = [least.max(1), (outer * outer * (1.0 + ROUNDING)) as i64];
        let limits = points.map(|length| ((length as i64 - 1) / 2).min(squares[1].isqrt()));
        let mut shell = Self { squares, limits, counts: Vec::new() };
        let mut count = 0;
        for x in -limits[0]..=limits[0] {
            count += (-limits[1]..=limits[1]).map(|y| shell.column(x, y).1).sum::<u64>();
            shell.counts.push(count);
        }
        shell
    }

    pub fn count(&self) -> u64 {
        self.counts[self.counts.len() - 1]
    }

    /// The largest z component of the shell's vectors with this `x` and `y`, and the number of those vectors.
    fn column(&self, x: i64, y: i64) -> (i64, u64) {
        let [least, greatest] = self.squares.map(|square| square - x * x - y * y);
        let lowest = if least > 0 { (least - 1).isqrt() + 1 } else { 0 };
        let highest = greatest.checked_isqrt().map_or(-1, |root| root.min(self.limits[2]));
        (highest, (2 * (highest - lowest + 1) - i64::from(lowest == 0)).max(0) as u64)
    }

    /// The vector with a `number` below the count.
    pub fn vector(&self, number: u64) -> [i64; 3] {
        let place = self.counts.partition_point(|&count| count <= number);
        let mut rest = number - place.checked_sub(1).map_or(0, |before| self.counts[before]);
        let (x, mut y) = (place as i64 - self.limits[0], -self.limits[1]);
        loop {
            let (highest, count) = self.column(x, y);
            if rest < count {
                return [x, y, (highest - rest as i64 / 2) * if rest.is_multiple_of(2) { 1 } else { -1 }];
            }
            (rest, y) = (rest - count, y + 1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_numbers_reach_each_vector_of_the_shell_once() {
        let table =
            [(0.0, 1.0, [8; 3]), (2f64.sqrt(), 3f64.sqrt(), [8; 3]), (4.5, 5.5, [64, 9, 7]), (1.0, 4.0, [16, 16, 1])];
        for (inner, outer, points) in table {
            let shell = Shell::new(inner, outer, points);
            let mut numbered: Vec<_> = (0..shell.count()).map(|number| shell.vector(number)).collect();
            numbered.sort_unstable();
            let cube = (-6..=6).flat_map(|x| (-6..=6).flat_map(move |y| (-6..=6).map(move |z| [x, y, z])));
            let belongs = |k: &[i64; 3]| {
                let length = (k.iter().map(|k| k * k).sum::<i64>() as f64).sqrt();
                length > 0.0 && (inner..=outer).contains(&length) && (0..3).all(|a| 2 * k[a].abs() < points[a] as i64)
            };
            assert_eq!(numbered, cube.filter(belongs).collect::<Vec<_>>());
        }
        assert_eq!(Shell::new(1.1, 1.3, [8; 3]).count(), 0);
    }
}
