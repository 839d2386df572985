// Each thread block combines the parts of one sum, or of one maximum, in a fixed order.

extern "C" __global__ void kernel(const double* parts, unsigned count, unsigned largest, double* totals) {
    await_turn();
    __shared__ double by_thread[THREADS];
    const auto combine = [&](double a, double b) { return largest >> blockIdx.x & 1 ? fmax(a, b) : a + b; };
    double total = 0;
    for (unsigned n = threadIdx.x; n < count; n += THREADS) total = combine(total, parts[uint64(blockIdx.x) * count + n]);
    by_thread[threadIdx.x] = total;
    for (int distance = THREADS / 2; distance > 0; distance /= 2) {
        __syncthreads();
        if (threadIdx.x < distance) by_thread[threadIdx.x] = combine(by_thread[threadIdx.x], by_thread[threadIdx.x + distance]);
    }
    if (threadIdx.x == 0) totals[blockIdx.x] = by_thread[0];
}
