// Adds up the fixed-point sources that the bricks have in an owner's share of a mesh, and writes them as the reals that
// the transform starts from. src/particles/forces/mesh/sum.rs describes the structures.
//
// A thread block takes a run of points of one z plane, and loops over the patches of that plane. Adjacent threads take
// adjacent points. Each source is read once, and each point is written once.

using Sources = Piece<FixedPoint, SETS>;

struct Patch {
    const Sources* sources;
    unsigned first[2], size[2];
};

struct SumLaunch {
    const Patch* patches;
    const unsigned* starts;
    Piece<real, SETS>* mesh;
    Cancellation cancellation;
    double unit;
    unsigned size[3];
};

// How far `index` lies after `first`, on an axis that wraps around after `period` points.
INLINE unsigned after(unsigned index, unsigned first, unsigned period) { return index - first + (index < first ? period : 0); }

extern "C" __global__ void __launch_bounds__(THREADS) kernel(const __grid_constant__ SumLaunch launch) {
    constexpr unsigned RUN = THREADS * POINTS_PER_THREAD;
    const unsigned area = launch.size[0] * launch.size[1], runs = (area + RUN - 1) / RUN;
    const unsigned z = blockIdx.x / runs, first = blockIdx.x % runs * RUN + threadIdx.x;
    wait_without_early_release();
    const unsigned start = launch.starts[z], end = launch.starts[z + 1];
    if (launch.cancellation.is_raised()) return;
    Sources sums[POINTS_PER_THREAD] = {};
    for (unsigned number = start; number < end; ++number) {
        const Patch patch = launch.patches[number];
        EACH(n, POINTS_PER_THREAD) {
            const unsigned point = first + n * THREADS;
            const unsigned i = after(point % launch.size[0], patch.first[0], launch.size[0]);
            const unsigned j = after(point / launch.size[0], patch.first[1], launch.size[1]);
            const bool is_inside = i < patch.size[0] && j < patch.size[1];
            const Sources sources = is_inside ? patch.sources[j * patch.size[0] + i] : Sources{};
            // A brick's part of a sum may have wrapped, which unsigned sums undo.
            EACH(set, SETS) sums[n].part[set] = FixedPoint(uint64(sums[n].part[set]) + uint64(sources.part[set]));
        }
    }
    EACH(n, POINTS_PER_THREAD) {
        Piece<real, SETS> result;
        EACH(set, SETS) {
            // A sum of 32 bits that is near to wrapping becomes NaN, so that the forces do too and the run ends.
            const real sum = real(sums[n].part[set]);
            result.part[set] = sizeof(FixedPoint) == 4 && fabs(sum) > real(1 << 30) ? real(__int_as_float(0x7fc00000)) : sum * real(launch.unit);
        }
        if (first + n * THREADS < area) launch.mesh[uint64(z) * area + first + n * THREADS] = result;
    }
}
