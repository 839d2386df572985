// A counting sort of marks by bin, in five launches of which STAGE names one. Within a bin they are put in the order
// of their ids, so that nothing depends on which thread came first. Atoms that have left are dropped.

// It mirrors `Sorting` in src/particles/gpu/mod.rs.
struct Sorting {
    const float4* marks;
    float4* probes;       // Positions and rows, in order.
    unsigned* starts;     // Of each bin's probes, and the end. It begins as zeros.
    unsigned* stretches;  // The marks in each thread block's stretch of bins.
    unsigned* arrivals;   // Of each mark, among those of its bin.
    uint2* members;       // Ids and rows, by bin.
    Bins bins;
    unsigned count;
};

constexpr int BINS_PER_THREAD = 16;

// The sum of `value` over the earlier threads of the thread block, and over all of them.
INLINE unsigned sum_before(unsigned value, unsigned& total) {
    __shared__ unsigned by_warp[THREADS / WARP];
    unsigned through = value;
    for (int distance = 1; distance < WARP; distance *= 2) {
        const unsigned earlier = __shfl_up_sync(ALL_LANES, through, distance);
        if (threadIdx.x % WARP >= distance) through += earlier;
    }
    __syncthreads();
    if (threadIdx.x % WARP == WARP - 1) by_warp[threadIdx.x / WARP] = through;
    __syncthreads();
    total = 0;
    for (int warp = 0; warp < THREADS / WARP; ++warp) {
        if (warp == threadIdx.x / WARP) through += total;
        total += by_warp[warp];
    }
    return through - value;
}

// Turns counts into starts. `starts` is as long as a whole number of stretches.
INLINE void scan(const Sorting& sorting) {
    uint4* own = reinterpret_cast<uint4*>(sorting.starts) + uint64(thread_number()) * (BINS_PER_THREAD / 4);
    uint4 counts[BINS_PER_THREAD / 4];
    unsigned sum = 0, total;
    for (int n = 0; n < BINS_PER_THREAD / 4; ++n) {
        counts[n] = own[n];
        sum += counts[n].x + counts[n].y + counts[n].z + counts[n].w;
    }
    unsigned start = sum_before(sum, total);
    if constexpr (STAGE == MEASURE) {
        if (threadIdx.x == 0) sorting.stretches[blockIdx.x] = total;
        return;
    }
    unsigned earlier = 0;
    for (unsigned stretch = threadIdx.x; stretch < blockIdx.x; stretch += THREADS) earlier += sorting.stretches[stretch];
    sum_before(earlier, total);
    start += total;
    for (int n = 0; n < BINS_PER_THREAD / 4; ++n) {
        const uint4 count = counts[n];
        own[n] = {start, start + count.x, start + count.x + count.y, start + count.x + count.y + count.z};
        start += count.x + count.y + count.z + count.w;
    }
}

extern "C" __global__ void kernel(const __grid_constant__ Sorting sorting) {
    await_turn();
    if constexpr (STAGE == MEASURE || STAGE == SCAN) return scan(sorting);
    const unsigned row = thread_number();
    if (row >= sorting.count) return;
    const float4 mark = sorting.marks[row];
    const unsigned id = __float_as_uint(mark.w), bin = sorting.bins.of(mark);
    if (id == 0) return;
    if constexpr (STAGE == COUNT) {
        sorting.arrivals[row] = atomicAdd(sorting.starts + bin, 1);
    } else if constexpr (STAGE == SCATTER) {
        sorting.members[sorting.starts[bin] + sorting.arrivals[row]] = {id, row};
    } else {
        const unsigned start = sorting.starts[bin], end = sorting.starts[bin + 1];
        unsigned place = start;
        for (unsigned n = start; n < end && end > start + 1; ++n) {
            const uint2 other = sorting.members[n];
            place += other.x < id || (other.x == id && other.y < row);
        }
        sorting.probes[place] = {mark.x, mark.y, mark.z, __uint_as_float(row)};
    }
}
