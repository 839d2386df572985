// What the kernels of the leapfrog share. It follows grid.cuh and the generated functions: `step::evaluate`,
// and `absorb_x::evaluate` and so on for the axes that have layers. See src/grid/leapfrog/mod.rs.

constexpr int U = 0, PREVIOUS = 1, SPEED = 2, MEMORIES = 3;

// A point that is driven or heard. It mirrors `Mark` in src/grid/leapfrog/signals.rs.
struct Mark {
    int at[3];
    int slot;  // Its place in a row of values.
    int sign;
};

// Where a ghost takes its value from.
struct __align__(8) Fold {
    int index, sign;
};

INLINE real with_sign(real value, int sign) { return sign > 0 ? value : sign < 0 ? -value : 0; }

// The table has the low and the high ghosts of each axis in turn.
INLINE Fold fold(const Launch& launch, const Fold* folds, int axis, int index) {
    if (index >= 0 && index < launch.size[axis]) return {index, 1};
    const int middle = axis == 0 ? GHOSTS_X : axis == 1 ? 2 * GHOSTS_X + GHOSTS_Y : 2 * (GHOSTS_X + GHOSTS_Y) + GHOSTS_Z;
    return folds[middle + (index < 0 ? index : index - launch.size[axis])];
}

// Whether a point lies in a layer of `axis`. A ghost beyond any other wall does not.
INLINE bool in_layer(const Launch& launch, int axis, int index) {
    const int global = launch.origin[axis] + index;
    return (LAYERS >> 2 * axis & 1 && global < 0) || (LAYERS >> 2 * axis & 2 && global >= launch.domain[axis]);
}

INLINE constexpr int memory(int axis) { return axis == 0 ? MEMORY_X : axis == 1 ? MEMORY_Y : MEMORY_Z; }

// The next `u` as the layers of an axis correct it, and then that axis's memories.
template <class Point>
INLINE void absorb(int axis, const Point& point, const Parameters& parameters, real (&result)[1 + MEMORIES]) {
    if (axis == 0) absorb_x::evaluate(point, parameters, result);
    if (axis == 1) absorb_y::evaluate(point, parameters, result);
    if (axis == 2) absorb_z::evaluate(point, parameters, result);
}

// Reports what is not finite in a box of `u` that this thread has written. A point of a layer is reported as the
// nearest of the grid.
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

// Consecutive points of a row, which move 16 bytes at a time.
template <int COUNT>
struct Run {
    static constexpr int PACK = 16 / sizeof(real);
    union Pack {
        int4 bits;
        real value[PACK];
    };
    real value[COUNT];

    template <class Load>
    INLINE static Run gather(const real* first, Load load) {
        Run run;
#pragma unroll
        for (int n = 0; n < COUNT; n += PACK) {
            const Pack pack = {load(reinterpret_cast<const int4*>(first + n))};
#pragma unroll
            for (int m = 0; m < PACK; ++m) run.value[n + m] = pack.value[m];
        }
        return run;
    }

    INLINE static Run cached(const real* first) {
        return gather(first, [](const int4* pack) { return __ldg(pack); });
    }
    INLINE static Run read_once(const real* first) {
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

    // A sum that stays 0 as long as all that is added is finite.
    INLINE void add_to(real& zero_if_finite) const {
#pragma unroll
        for (int n = 0; n < COUNT; ++n) zero_if_finite = fma(value[n], real(0), zero_if_finite);
    }
};

// Up to six boxes, whose points a kernel numbers in a row, with x fastest.
struct Boxes {
    int start[6][3];
    unsigned size[6][3];

    // The box of this thread's point, or -1.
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
