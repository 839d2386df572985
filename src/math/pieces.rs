//! Cuts a box into pieces of bounded size.

/// The `(start, size)` of boxes of at most `limit` elements that make up a box of `size`.
/// With the first axis fastest, the pieces are contiguous and in order.
pub fn pieces(size: [usize; 3], limit: usize) -> impl Iterator<Item = ([usize; 3], [usize; 3])> {
    let mut room = limit;
    let piece = size.map(|length| {
        let taken = length.min(room).max(1);
        room = if taken == length { room / taken } else { 1 };
        taken
    });
    let starts = move |axis: usize| (0..size[axis]).step_by(piece[axis]);
    starts(2)
        .flat_map(move |k| starts(1).flat_map(move |j| starts(0).map(move |i| [i, j, k])))
        .map(move |start| (start, [0, 1, 2].map(|a| piece[a].min(size[a] - start[a]))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_are_bounded_contiguous_and_complete() {
        let size = [7, 5, 3];
        for limit in 1..120 {
            let mut next = 0;
            for ([i, j, k], piece) in pieces(size, limit) {
                let volume: usize = piece.iter().product();
                assert!(volume <= limit);
                assert_eq!(i + 7 * (j + 5 * k), next);
                next += volume;
            }
            assert_eq!(next, 105);
        }
        assert_eq!(pieces([4, 0, 2], 9).count(), 0);
    }
}
