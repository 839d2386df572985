// One pass over the rows of a block: the generated `gather` runs its loops and `finish` uses their results.
// Each thread block leaves its part of the sums for total.cu, which adds them in a fixed order.

extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT)
    kernel(const __grid_constant__ Launch launch, const __grid_constant__ Listed listed, const __grid_constant__ Parameters parameters) {
    await_turn();
    if (launch.status->halt <= launch.step) return;
    double totals[TOTALS + 1] = {};
    const unsigned row = thread_number() / LANES;
    Atom atom = {launch, listed, parameters, LANES > 1 ? min(row, launch.rows - 1) : row, thread_number() % LANES, row < launch.rows};
    if (LANES > 1 || atom.is_own) {
        gather(atom);
        if (atom.is_own && atom.lane == 0) finish(atom, totals);
    }
    if constexpr (TOTALS > 0) {
        __shared__ double by_warp[TOTALS + 1][THREADS / WARP];
        const auto combine = [](int n, double a, double b) { return LARGEST >> n & 1 ? fmax(a, b) : a + b; };
#pragma unroll
        for (int n = 0; n < TOTALS; ++n) {
            for (int distance = WARP / 2; distance > 0; distance /= 2) {
                totals[n] = combine(n, totals[n], __shfl_down_sync(ALL_LANES, totals[n], distance));
            }
            if (threadIdx.x % WARP == 0) by_warp[n][threadIdx.x / WARP] = totals[n];
        }
        __syncthreads();
        if (const int n = threadIdx.x; n < TOTALS) {
            double total = 0;
            for (int warp = 0; warp < THREADS / WARP; ++warp) total = combine(n, total, by_warp[n][warp]);
            listed.partial_sums[uint64(n) * gridDim.x + blockIdx.x] = total;
        }
    }
}
