// Finishes the totals of a pass. Thread block n combines the `count` partial results of total n through shared memory,
// in a fixed order. It takes their maximum if `largest` has bit n, and their sum otherwise. If the launch `continues`
// an earlier one on other rows, it includes that one's total. A cancelled step leaves the totals as they are.

extern "C" __global__ void kernel(const double* parts, unsigned count, unsigned largest, unsigned continues, double* totals,
                                  const BlockStatus* status, uint64 step) {
    wait_without_early_release();
    const bool is_cancelled = status->rebuild_step <= step;
    __shared__ double by_thread[THREADS];
    const auto combine = [&](double a, double b) { return largest >> blockIdx.x & 1 ? fmax(a, b) : a + b; };
    double total = 0;
    // A thread has many loads under way at once, since their latency is all that this kernel takes.
    constexpr int AT_ONCE = 16;
    for (unsigned first = threadIdx.x; first < count; first += AT_ONCE * THREADS) {
        double loaded[AT_ONCE];
#pragma unroll
        for (int n = 0; n < AT_ONCE; ++n) loaded[n] = first + n * THREADS < count ? parts[uint64(blockIdx.x) * count + first + n * THREADS] : 0;
#pragma unroll
        for (int n = 0; n < AT_ONCE; ++n) total = combine(total, loaded[n]);
    }
    by_thread[threadIdx.x] = total;
    for (int distance = THREADS / 2; distance > 0; distance /= 2) {
        __syncthreads();
        if (threadIdx.x < distance) by_thread[threadIdx.x] = combine(by_thread[threadIdx.x], by_thread[threadIdx.x + distance]);
    }
    if (threadIdx.x == 0 && !is_cancelled) totals[blockIdx.x] = continues ? combine(totals[blockIdx.x], by_thread[0]) : by_thread[0];
}
