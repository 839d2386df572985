// Spreads the sources of atoms on a block's part of a mesh, its brick, or gathers the derivatives of the potential at
// the atoms. src/particles/forces/mesh/stencil.rs describes the tables and `StencilLaunch`.
//
// A thread takes one point along x of an atom's stencil and loops over y and z, so that adjacent threads touch adjacent
// addresses. Sources are added as integers with atomics, so the sum does not depend on their order.
// The gather also clears the sources for the next solve, which saves a launch.

struct StencilLaunch {
    const real* stencils;
    real* rows;
    FixedPoint* sources;
    uint64 source_bytes;
    const Piece<real, SETS>* potentials;
    Cancellation cancellation;
    double scale;
    unsigned points[3], first[3], size[3], atoms;
};

constexpr int DEPTH = HIGHEST + 1;  // The orders of differentiation, from 0 to HIGHEST.

// The index of the derivative of these orders along x, y and z among all derivatives.
__device__ constexpr int derivative_index(int x, int y, int z) {
    const int all = x + y + z, rest = y + z;
    return all * (all + 1) * (all + 2) / 6 + rest * (rest + 1) / 2 + z;
}

constexpr int DERIVATIVES = derivative_index(DEPTH, 0, 0);

INLINE void deposit(int64* sum, real value) { atomicAdd(reinterpret_cast<uint64*>(sum), int64(value)); }
INLINE void deposit(int* sum, real value) { atomicAdd(sum, __float2int_rn(value)); }

// The spline of the point with this `number` and its first derivative, by the Cox-de Boor recursion.
// The compiler shares the work among the points of an axis.
INLINE void compute_spline(real fraction, int number, real (&spline)[DEPTH]) {
    real values[ORDER] = {1};
    EACH(lower, ORDER - 1) {
        const int degree = lower + 1;
        real before = 0;
        EACH(n, ORDER) {
            if (n > degree) continue;
            const real here = values[n], falling = real(degree - n) + fraction, rising = real(n + 1) - fraction;
            const real sum = n == 0 ? here * rising : n == degree ? before * falling : fma(before, falling, here * rising);
            values[n] = real(1) / real(degree) * sum;
            if (degree == ORDER - 1 && (n == 0 || n == number)) {
                EACH(derivative, DEPTH) spline[derivative] = derivative == 0 ? values[n] : before - here;
            }
            before = here;
        }
    }
}

// One point of a stencil along one axis: the spline's value and derivatives there, and its offset in the brick.
struct Point {
    real spline[DEPTH];
    uint64 offset;

    INLINE Point() {}
    INLINE Point(const StencilLaunch& launch, unsigned atom, int axis, int number) {
        constexpr int COUNT = IN_PIECE<real, DEPTH + DEPTH % 2>;
        const real* row = launch.stencils + uint64(atom) * STENCIL_WIDTH;
        if constexpr (SPLINE_WIDTH == 0) {
            compute_spline(row[FIRST_SPLINE + axis], number, spline);
        } else {
            const auto* pieces = reinterpret_cast<const Piece<real, COUNT>*>(row + FIRST_SPLINE + (axis * ORDER + number) * SPLINE_WIDTH);
            EACH(n, DEPTH) {
                const auto piece = pieces[n / COUNT];
                spline[n] = piece.part[n % COUNT];
            }
        }
        unsigned index = unsigned(row[axis]);
        if constexpr (!SPREADS) {
            index += launch.first[axis];
            if (index >= launch.points[axis]) index -= launch.points[axis];
        }
        index += number;
        if (index >= launch.points[axis]) index -= launch.points[axis];
        offset = uint64(min(index, launch.size[axis] - 1)) * (axis == 0 ? 1 : axis == 1 ? launch.size[0] : launch.size[0] * launch.size[1]);
    }
};

INLINE void spread(const StencilLaunch& launch) {
    const uint64 thread = uint64(blockIdx.x) * THREADS + threadIdx.x;
    const unsigned atom = thread / (ORDER * SETS), set = thread % SETS;
    if (atom >= launch.atoms || launch.cancellation.is_raised()) return;
    const Point x(launch, atom, 0, thread / SETS % ORDER);
    const real* source = launch.rows + uint64(atom) * WIDTH + set * DERIVATIVES;
    real in_plane[DEPTH][DEPTH] = {};
    EACH(b, DEPTH) EACH(c, DEPTH - b) {
        EACH(a, DEPTH - b - c) in_plane[b][c] = fma(source[derivative_index(a, b, c)], x.spline[a], in_plane[b][c]);
        in_plane[b][c] *= real(launch.scale);
    }
    Point ys[ORDER], zs[ORDER];
    EACH(j, ORDER) ys[j] = Point(launch, atom, 1, j), zs[j] = Point(launch, atom, 2, j);
    EACH(k, ORDER) {
        real in_line[DEPTH] = {};
        EACH(b, DEPTH) EACH(c, DEPTH - b) in_line[b] = fma(in_plane[b][c], zs[k].spline[c], in_line[b]);
        FixedPoint* plane = launch.sources + (zs[k].offset + x.offset) * SETS + set;
        EACH(j, ORDER) {
            real value = 0;
            EACH(b, DEPTH) value = fma(in_line[b], ys[j].spline[b], value);
            deposit(plane + ys[j].offset * SETS, value);
        }
    }
}

INLINE void clear_sources(const StencilLaunch& launch) {
    const uint64 words = launch.source_bytes / sizeof(uint4), threads = uint64(gridDim.x) * THREADS;
    for (uint64 n = uint64(blockIdx.x) * THREADS + threadIdx.x; n < words; n += threads) reinterpret_cast<uint4*>(launch.sources)[n] = {};
}

// Each atom has ORDER threads of one warp, which add up their parts by shuffles.
INLINE void gather(const StencilLaunch& launch) {
    constexpr int PER_WARP = WARP / ORDER;
    const unsigned lane = threadIdx.x % WARP, number = lane % ORDER;
    const unsigned first_of_warp = (blockIdx.x * (THREADS / WARP) + threadIdx.x / WARP) * PER_WARP;
    if (!in_all_lanes(first_of_warp < launch.atoms && !launch.cancellation.is_raised())) return;
    const unsigned unclamped = first_of_warp + min(lane / ORDER, PER_WARP - 1);
    const unsigned atom = min(unclamped, launch.atoms - 1);
    const Point x(launch, atom, 0, number);
    Point ys[ORDER];
    EACH(j, ORDER) ys[j] = Point(launch, atom, 1, j);
    real in_plane[SETS][DEPTH][DEPTH] = {};
    EACH(k, ORDER) {
        const Point z(launch, atom, 2, k);
        const auto* plane = launch.potentials + z.offset + x.offset;
        real in_line[SETS][DEPTH] = {};
        EACH(j, ORDER) {
            const auto value = plane[ys[j].offset];
            EACH(set, SETS) EACH(b, DEPTH) in_line[set][b] = fma(value.part[set], ys[j].spline[b], in_line[set][b]);
        }
        EACH(set, SETS) EACH(b, DEPTH) EACH(c, DEPTH - b) in_plane[set][b][c] = fma(in_line[set][b], z.spline[c], in_plane[set][b][c]);
    }
    constexpr int COUNT = IN_PIECE<real, WIDTH>;
    Piece<real, COUNT> results[WIDTH / COUNT] = {};
    EACH(set, SETS) EACH(b, DEPTH) EACH(c, DEPTH - b) EACH(a, DEPTH - b - c) {
        real sum = in_plane[set][b][c] * x.spline[a];
#pragma unroll
        for (int distance = 1; distance < ORDER; distance *= 2) {
            const real later = shuffle_down(sum, distance);
            if (number + distance < ORDER) sum += later;
        }
        const int place = set * DERIVATIVES + derivative_index(a, b, c);
        results[place / COUNT].part[place % COUNT] = sum;
    }
    if (number != 0 || lane >= PER_WARP * ORDER || unclamped >= launch.atoms) return;
    EACH(n, WIDTH / COUNT) reinterpret_cast<Piece<real, COUNT>*>(launch.rows + uint64(atom) * WIDTH)[n] = results[n];
}

extern "C" __global__ void __launch_bounds__(THREADS) kernel(const __grid_constant__ StencilLaunch launch) {
    wait_without_early_release();
    if constexpr (SPREADS) {
        spread(launch);
    } else {
        gather(launch);
        clear_sources(launch);
    }
}
