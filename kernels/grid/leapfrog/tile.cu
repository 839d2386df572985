// Several leapfrog steps of a grid without a z axis, with walls, absorbing layers, sources and receivers.
//
// A thread block takes one tile with its halo. Each thread keeps all fields of ROWS points, one above the other, in
// registers. In each step it writes their `u` to shared memory, and reads its neighbours' after one barrier. Shared
// memory is double-buffered, so one barrier is enough. Ghosts at walls are read from the points that they mirror.

constexpr int WIDTH = TILE_X + 2 * GHOSTS_X, BANDS = THREADS / WIDTH;
constexpr int PADDING = REACH_Y * WIDTH + REACH_X, SHEET = BANDS * ROWS * WIDTH + 2 * PADDING;

// This struct mirrors `FlatTile` in src/grid/blocking/tiling.rs.
struct FlatTile {
    int start[2], end[2];
    unsigned sources[2], receivers[2];  // Two ranges of the pass's signal points.
};

// This struct mirrors `TilePass` in src/grid/blocking/gpu/mod.rs.
struct TilePass {
    const FlatTile* tiles;
    const SignalPoint* signal_points;
    const GhostSource* ghost_map;
    const real* forcing;  // The row of the source table for the first step.
    real* samples;        // The row of the receiver table for the first sample.
    int source_columns, receiver_columns;
    int steps;
    int first_sample, steps_per_sample;
};

struct Point {
    const real (&state)[ROWS][FIELDS];
    const real* cell;
    int row;
    real index[3];
    real next;

    INLINE real load(int field, int dx, int dy, int) const {
        if (field != U) return state[row][field];
        return dx == 0 && row + dy >= 0 && row + dy < ROWS ? state[row + dy][U] : cell[dx + dy * WIDTH];
    }
    INLINE real previous(int) const { return next; }
};

// The distance of a point from the tile along one axis, in stencil radii: the steps that its value takes to get there.
INLINE int steps_away(const FlatTile& tile, int axis, int index) {
    return (max(max(tile.start[axis] - index, index + 1 - tile.end[axis]), 0) + RADIUS - 1) / RADIUS;
}

// Searches sorted signal points for (x, y). Returns the column plus 1, times the sign, or 0 if the point is not there.
INLINE int find(const SignalPoint* signal_points, const unsigned (&range)[2], int x, int y) {
    for (unsigned low = range[0], high = range[1]; low < high;) {
        const unsigned middle = (low + high) / 2;
        const SignalPoint& point = signal_points[middle];
        const int order = point.at[1] != y ? point.at[1] - y : point.at[0] - x;
        if (order == 0) return point.sign * (point.column + 1);
        if (order < 0) low = middle + 1; else high = middle;
    }
    return 0;
}

// Whether a field is loaded and stored at a point. Outside its absorbing layers a memory variable is always 0.
INLINE bool is_kept(const Launch& launch, int field, const int (&at)[3]) {
    return field < MEMORY_X || in_layer(launch, field >= MEMORY_Y, field >= MEMORY_Y ? at[1] : at[0]);
}

extern "C" __global__ void __launch_bounds__(THREADS)
    kernel(const __grid_constant__ Launch launch, const __grid_constant__ Parameters parameters, const __grid_constant__ TilePass pass) {
    extern __shared__ real sheets[];
    const FlatTile tile = pass.tiles[blockIdx.x];
    const int column = threadIdx.x % WIDTH, first_row = threadIdx.x / WIDTH * ROWS;
    const int x = tile.start[0] - GHOSTS_X + column, y = tile.start[1] - GHOSTS_Y + first_row;

    const real* addresses[ROWS] = {};
    int signs[ROWS] = {}, source[ROWS] = {}, receiver[ROWS] = {};
    int nearest = pass.steps + 1;
    unsigned in_tile = 0;
#pragma unroll
    for (int row = 0; row < ROWS; ++row) {
        const int away = steps_away(tile, 0, x) + steps_away(tile, 1, y + row);
        if (away > pass.steps) continue;
        const GhostSource along_x = ghost_source(launch, pass.ghost_map, 0, x), along_y = ghost_source(launch, pass.ghost_map, 1, y + row);
        addresses[row] = launch.source + launch.offset({along_x.index, along_y.index, 0});
        signs[row] = along_x.sign * along_y.sign;
        nearest = min(nearest, away);
        in_tile |= (away == 0) << row;
        if (HAS_SIGNALS) {
            source[row] = find(pass.signal_points, tile.sources, x, y + row);
            receiver[row] = find(pass.signal_points, tile.receivers, x, y + row);
        }
    }

    wait_for_previous_kernel();
    real state[ROWS][FIELDS] = {};
#pragma unroll
    for (int row = 0; row < ROWS; ++row) {
#pragma unroll
        for (int field = 0; field < FIELDS; ++field) {
            if (addresses[row] == nullptr || !is_kept(launch, field, {x, y + row, 0})) continue;
            const real value = __ldcg(addresses[row] + field * launch.field_stride());
            state[row][field] = HAS_SPEED && field == SPEED ? value : with_sign(value, signs[row]);
        }
    }

    real* samples = pass.samples;
#pragma unroll 2
    for (int step = 1, sample_step = pass.first_sample; step <= pass.steps; ++step) {
        real* cell = sheets + step % 2 * SHEET + PADDING + first_row * WIDTH + column;
        if (nearest <= pass.steps - step + 1) {
#pragma unroll
            for (int row = 0; row < ROWS; ++row) cell[row * WIDTH] = state[row][U];
        }
        __syncthreads();
        if (nearest > pass.steps - step) continue;

        real next[ROWS];
#pragma unroll
        for (int row = 0; row < ROWS; ++row) {
            Point point = {state, cell + row * WIDTH, row, {real(launch.origin[0] + x), real(launch.origin[1] + y + row), 0}};
            real stepped[1];
            step::evaluate(point, parameters, stepped);
            point.next = stepped[0];
#pragma unroll
            for (int axis = 0; axis < 2; ++axis) {
                if (!in_layer(launch, axis, axis == 0 ? x : y + row)) continue;
                real absorbed[1 + MEMORIES];
                absorb(axis, point, parameters, absorbed);
                point.next = absorbed[0];
#pragma unroll
                for (int n = 0; n < MEMORIES; ++n) state[row][min(memory(axis) + n, FIELDS - 1)] = absorbed[1 + n];
            }
            if (source[row] != 0) {
                point.next += with_sign(pass.forcing[int64(step - 1) * pass.source_columns + abs(source[row]) - 1], source[row]);
            }
            next[row] = LAYERS != 0 && signs[row] == 0 ? 0 : point.next;
        }
#pragma unroll
        for (int row = 0; row < ROWS; ++row) {
            state[row][PREVIOUS] = state[row][U];
            state[row][U] = next[row];
            if (step == sample_step && receiver[row] != 0) samples[receiver[row] - 1] = next[row];
        }
        if (step == sample_step) {
            sample_step += pass.steps_per_sample;
            samples += pass.receiver_columns;
        }
    }

#pragma unroll
    for (int row = 0; row < ROWS; ++row) {
        if (!(in_tile >> row & 1)) continue;
        const int at[3] = {x, y + row, 0};
#pragma unroll
        for (int field = 0; field < FIELDS; ++field) {
            if (!(HAS_SPEED && field == SPEED) && is_kept(launch, field, at)) launch.target[launch.offset(at) + field * launch.field_stride()] = state[row][field];
        }
        if (!isfinite(state[row][U])) report_not_finite(launch, at, {x + 1, y + row + 1, 1});
    }
}
