// Evaluates one or two terms at each point of a block, as the real and imaginary parts of an array without ghosts.
//
// Each thread has one point, and reads its neighbours through the L1 cache. The array is at `launch.report`.

extern "C" __global__ void __launch_bounds__(THREADS)
    kernel(const __grid_constant__ Launch launch, const __grid_constant__ Parameters parameters) {
    const CachedPoint point(launch, blockIdx.x);
    if (!point.exists()) return;
    real result[RESULTS];
    evaluate(point, parameters, result);
    const int64 index = point.at[0] + launch.size[0] * (point.at[1] + int64(launch.size[1]) * point.at[2]);
    real* const pair = reinterpret_cast<real*>(launch.report) + 2 * index;
    pair[0] = result[0];
    pair[1] = RESULTS > 1 ? result[RESULTS - 1] : 0;
}
