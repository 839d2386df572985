// Packs the outermost columns of a block into a strip, or interpolates its ghosts from one (src/grid/boundary/shear.rs).
//
// Each thread moves one value. Threads follow the order of the strip, which is y, z, field, x.

// This struct mirrors `StripTransfer` in src/grid/boundary/shear.rs.
struct StripTransfer {
    real* first_point;
    real* strip;
    int64 stride[4], count[4];  // The block's strides, and the number of values, along x, the fields, z and y.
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
    kernel(const __grid_constant__ StripTransfer transfer, const __grid_constant__ Parameters weights) {
    const int64 number = int64(blockIdx.x) * THREADS + threadIdx.x;
    const int64 row_length = transfer.count[0] * transfer.count[1] * transfer.count[2];
    if (number >= row_length * transfer.count[3]) return;

    real* in_block = transfer.first_point;
    int64 rest = number;
    for (int axis = 0; axis < 4; ++axis) {
        in_block += rest % transfer.count[axis] * transfer.stride[axis];
        rest /= transfer.count[axis];
    }
    const StripPoint point = {transfer.strip + number % row_length, transfer.first_row + number / row_length, transfer.period, row_length};
    if (transfer.packs) {
        point.at(0) = *in_block;
        return;
    }
    real result[RESULTS];
    evaluate(point, weights, result);
    *in_block = result[0];
}
