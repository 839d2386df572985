// What the kernels of the leapfrog share. It follows grid.cuh and the generated functions: `step::evaluate`,
// and `absorb_x::evaluate` and so on for the axes that have layers. See src/grid/blocking/mod.rs.

constexpr int U = 0, PREVIOUS = 1, SPEED = 2, MEMORIES = 3;

// A source or receiver point. It mirrors `SignalPoint` in src/grid/signals.rs.
struct SignalPoint {
    int at[3];
    int column;  // The point's column in the table of values.
    int sign;    // -1 for the image of a source beyond a fixed face.
};

// The index that a ghost copies along one axis, and the sign of the copy.
struct __align__(8) GhostSource {
    int index, sign;
};

INLINE real with_sign(real value, int sign) { return sign > 0 ? value : sign < 0 ? -value : 0; }

// Looks up the point that `index` copies. The map lists the low and then the high ghosts of each axis in turn.
INLINE GhostSource ghost_source(const Launch& launch, const GhostSource* ghost_map, int axis, int index) {
    if (index >= 0 && index < launch.size[axis]) return {index, 1};
    const int middle = axis == 0 ? GHOSTS_X : axis == 1 ? 2 * GHOSTS_X + GHOSTS_Y : 2 * (GHOSTS_X + GHOSTS_Y) + GHOSTS_Z;
    return ghost_map[middle + (index < 0 ? index : index - launch.size[axis])];
}

// Whether a point lies in an absorbing layer of `axis`. A ghost beyond any other wall does not.
INLINE bool in_layer(const Launch& launch, int axis, int index) {
    const int global = launch.origin[axis] + index;
    return (LAYERS >> 2 * axis & 1 && global < 0) || (LAYERS >> 2 * axis & 2 && global >= launch.domain[axis]);
}

// The first of the memory variables of an axis.
INLINE constexpr int memory(int axis) { return axis == 0 ? MEMORY_X : axis == 1 ? MEMORY_Y : MEMORY_Z; }

// Computes the next `u` as the absorbing layers of an axis correct it, and then that axis's memory variables.
template <class Point>
INLINE void absorb(int axis, const Point& point, const Parameters& parameters, real (&result)[1 + MEMORIES]) {
    if (axis == 0) absorb_x::evaluate(point, parameters, result);
    if (axis == 1) absorb_y::evaluate(point, parameters, result);
    if (axis == 2) absorb_z::evaluate(point, parameters, result);
}

// Reports the first non-finite `u` in a box that this thread wrote. A point of a layer counts as the nearest grid point.
INLINE void report_not_finite(const Launch& launch, const int (&start)[3], const int (&end)[3]) {
    const auto nearest = [&](int axis, int index) { return min(max(index, -launch.origin[axis]), launch.domain[axis] - 1 - launch.origin[axis]); };
    for (int z = start[2]; z < end[2]; ++z) {
        for (int y = start[1]; y < end[1]; ++y) {
#pragma unroll 1
            for (int x = start[0]; x < end[0]; ++x) {
                if (!isfinite(__ldcg(launch.target + launch.offset({x, y, z})))) return report_fault(launch, {nearest(0, x), nearest(1, y), nearest(2, z)}, U);
            }
        }
    }
}

// Consecutive points of a row, which are loaded and stored 16 bytes at a time.
template <int COUNT>
struct RowPiece {
    static constexpr int PACK = 16 / sizeof(real);
    union Pack {
        int4 bits;
        real value[PACK];
    };
    real value[COUNT];

    template <class Load>
    INLINE static RowPiece gather(const real* first, Load load) {
        RowPiece run;
#pragma unroll
        for (int n = 0; n < COUNT; n += PACK) {
            const Pack pack = {load(reinterpret_cast<const int4*>(first + n))};
#pragma unroll
            for (int m = 0; m < PACK; ++m) run.value[n + m] = pack.value[m];
        }
        return run;
    }

    INLINE static RowPiece cached(const real* first) {
        return gather(first, [](const int4* pack) { return __ldg(pack); });
    }
    INLINE static RowPiece read_once(const real* first) {
        return gather(first, [](const int4* pack) { return __ldcs(pack); });
    }

    INLINE void store(real* first) const {
#pragma unroll
        for (int n = 0; n < COUNT; n += PACK) {
            Pack pack;
#pragma unroll
            for (int m = 0; m < PACK; ++m) pack.value[m] = value[n + m];
            __stcs(reinterpret_cast<int4*>(first + n), pack.bits);
        }
    }

    // Adds 0 for each finite value, and NaN for any other.
    INLINE void add_to(real& zero_if_finite) const {
#pragma unroll
        for (int n = 0; n < COUNT; ++n) zero_if_finite = fma(value[n], real(0), zero_if_finite);
    }
};

// Up to six boxes. Their points are given to the threads one box after the other, with x fastest.
struct Boxes {
    int start[6][3];
    unsigned size[6][3];

    // Finds this thread's point, and returns the number of its box, or -1 if it has none.
    INLINE int locate(int (&at)[3]) const {
        uint64 number = uint64(blockIdx.x) * blockDim.x + threadIdx.x;
#pragma unroll
        for (int box = 0; box < 6; ++box) {
            const uint64 volume = uint64(size[box][0]) * size[box][1] * size[box][2];
            if (number < volume) {
                const unsigned within = number, row = within / size[box][0];
                at[0] = start[box][0] + within % size[box][0];
                at[1] = start[box][1] + row % size[box][1];
                at[2] = start[box][2] + row / size[box][1];
                return box;
            }
            number -= volume;
        }
        return -1;
    }
};
