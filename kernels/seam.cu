// Packs the outermost columns of a block into a strip, or interpolates its ghosts from one (src/grid/seam.rs).
//
// Each thread has one value. Threads follow the order of the strip, which is y, z, field, x.

// It mirrors `Move` in src/grid/seam.rs.
struct Move {
    real* first_point;
    real* strip;
    int64 stride[4], count[4];  // Along x, the fields, z and y.
    int64 first_row, period;
    int64 packs;
};

struct StripPoint {
    real* in_first_row;
    int64 row, period, row_length;

    INLINE real& at(int dy) const { return in_first_row[(row + dy) % period * row_length]; }

    INLINE real load(int, int, int dy, int) const { return at(dy); }
};

extern "C" __global__ void __launch_bounds__(THREADS)
    kernel(const __grid_constant__ Move move, const __grid_constant__ Parameters weights) {
    const int64 number = int64(blockIdx.x) * THREADS + threadIdx.x;
    const int64 row_length = move.count[0] * move.count[1] * move.count[2];
    if (number >= row_length * move.count[3]) return;

    real* in_block = move.first_point;
    int64 rest = number;
    for (int axis = 0; axis < 4; ++axis) {
        in_block += rest % move.count[axis] * move.stride[axis];
        rest /= move.count[axis];
    }
    const StripPoint point = {move.strip + number % row_length, move.first_row + number / row_length, move.period, row_length};
    if (move.packs) {
        point.at(0) = *in_block;
        return;
    }
    real result[RESULTS];
    evaluate(point, weights, result);
    *in_block = result[0];
}
