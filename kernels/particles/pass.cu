// One pass over a range of rows. The generated `gather` runs the loops, with LANES threads for each row, and the first
// of those threads runs the generated `finish` on their sums. Totals over the rows are reduced by shuffles and through
// shared memory. Each thread block leaves its partial sums for total.cu, which adds them in a fixed order.

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM)
    kernel(const __grid_constant__ PassLaunch launch, const __grid_constant__ PassLists lists, const __grid_constant__ Parameters parameters) {
    wait_without_early_release();
    if (launch.status->rebuild_step <= launch.step) return;
    double totals[TOTALS + 1] = {};
    const unsigned row = launch.first_row + thread_number() / LANES;
    Atom atom = {launch, lists, parameters, LANES > 1 ? min(row, launch.end_row - 1) : row, thread_number() % LANES, row < launch.end_row};
    if (LANES > 1 || atom.is_active) {
        gather(atom);
        if (atom.is_active && atom.lane == 0) finish(atom, totals);
    }
    if constexpr (TOTALS > 0) {
        __shared__ double by_warp[TOTALS + 1][THREADS / WARP];
        const auto combine = [](int n, double a, double b) { return IS_MAXIMUM >> n & 1 ? fmax(a, b) : a + b; };
#pragma unroll
        for (int n = 0; n < TOTALS; ++n) {
            for (int distance = WARP / 2; distance > 0; distance /= 2) {
                totals[n] = combine(n, totals[n], shuffle_down(totals[n], distance));
            }
            if (threadIdx.x % WARP == 0) by_warp[n][threadIdx.x / WARP] = totals[n];
        }
        __syncthreads();
        if (const int n = threadIdx.x; n < TOTALS) {
            double total = 0;
            for (int warp = 0; warp < THREADS / WARP; ++warp) total = combine(n, total, by_warp[n][warp]);
            lists.partial_sums[uint64(n) * gridDim.x + blockIdx.x] = total;
        }
    }
}
