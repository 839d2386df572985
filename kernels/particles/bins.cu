// A counting sort of search positions by bin, in five launches, of which STAGE names one:
//
// COUNT counts each bin's members with atomics. MEASURE sums the counts of each thread block's range of bins, and SCAN
// turns the counts into starts. SCATTER writes each member's id and row into its bin. ORDER ranks the members of a bin
// by id, so that nothing depends on which thread came first, and writes the binned positions.
//
// Atoms that have migrated have the id 0, and are dropped.

struct BinSort {
    const float4* search_positions;
    float4* binned_positions;
    unsigned* starts;       // The start of each bin, and the end of the last. It begins as zeros.
    unsigned* scan_totals;  // The members of each thread block's range of bins.
    unsigned* arrivals;     // For each row, how many members of its bin were counted before it.
    uint2* members;         // Ids and rows, by bin.
    Bins bins;
    unsigned count;
};

constexpr int BINS_PER_THREAD = 16;

// The sum of `value` over the earlier threads of the thread block, and over all of them.
INLINE unsigned sum_before(unsigned value, unsigned& total) {
    __shared__ unsigned by_warp[THREADS / WARP];
    unsigned through = value;
    for (int distance = 1; distance < WARP; distance *= 2) {
        const unsigned earlier = shuffle_up(through, distance);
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

// The two stages of the prefix sum. `starts` has whole ranges of bins for all thread blocks.
INLINE void scan(const BinSort& sort) {
    uint4* bins = reinterpret_cast<uint4*>(sort.starts) + uint64(thread_number()) * (BINS_PER_THREAD / 4);
    uint4 counts[BINS_PER_THREAD / 4];
    unsigned sum = 0, total;
    for (int n = 0; n < BINS_PER_THREAD / 4; ++n) {
        counts[n] = bins[n];
        sum += counts[n].x + counts[n].y + counts[n].z + counts[n].w;
    }
    unsigned start = sum_before(sum, total);
    if constexpr (STAGE == MEASURE) {
        if (threadIdx.x == 0) sort.scan_totals[blockIdx.x] = total;
        return;
    }
    unsigned earlier = 0;
    for (unsigned block = threadIdx.x; block < blockIdx.x; block += THREADS) earlier += sort.scan_totals[block];
    sum_before(earlier, total);
    start += total;
    for (int n = 0; n < BINS_PER_THREAD / 4; ++n) {
        const uint4 count = counts[n];
        bins[n] = {start, start + count.x, start + count.x + count.y, start + count.x + count.y + count.z};
        start += count.x + count.y + count.z + count.w;
    }
}

extern "C" __global__ void kernel(const __grid_constant__ BinSort sort) {
    wait_without_early_release();
    if constexpr (STAGE == MEASURE || STAGE == SCAN) return scan(sort);
    const unsigned row = thread_number();
    if (row >= sort.count) return;
    const float4 position = sort.search_positions[row];
    const unsigned id = __float_as_uint(position.w), bin = sort.bins.of(position);
    if (id == 0) return;
    if constexpr (STAGE == COUNT) {
        sort.arrivals[row] = atomicAdd(sort.starts + bin, 1);
    } else if constexpr (STAGE == SCATTER) {
        sort.members[sort.starts[bin] + sort.arrivals[row]] = {id, row};
    } else {
        const unsigned start = sort.starts[bin], end = sort.starts[bin + 1];
        unsigned place = start;
        for (unsigned n = start; n < end && end > start + 1; ++n) {
            const uint2 other = sort.members[n];
            place += other.x < id || (other.x == id && other.y < row);
        }
        sort.binned_positions[place] = {position.x, position.y, position.z, __uint_as_float(row)};
    }
}
