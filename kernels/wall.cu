// Fills a wall (src/grid/walls.rs), with one thread per point of its plane.
//
// A thread reads and writes only the line through its point across the wall, in one array, and
// reads all before it writes. Result n goes to the field and the distance along AXIS that TARGETS gives.

struct Target {
    int field, distance;
};

INLINE bool is_own(const Launch& launch, const int (&at)[3]) {
    bool own = true;
    for (int axis = 0; axis < 3; ++axis) own &= at[axis] >= 0 && at[axis] < launch.size[axis];
    return own;
}

extern "C" __global__ void __launch_bounds__(THREADS)
    kernel(const __grid_constant__ Launch launch, const __grid_constant__ Parameters parameters) {
    constexpr Target targets[RESULTS] = TARGETS;
    const CachedPoint point(launch, blockIdx.x);
    take_turn();
    if (!point.exists()) return;
    real result[RESULTS];
    evaluate(point, parameters, result);
    real* const here = launch.target + launch.offset(point.at);
#pragma unroll
    for (int n = 0; n < RESULTS; ++n) {
        const Target target = targets[n];
        here[target.distance * launch.stride[AXIS] + target.field * launch.field_stride()] = result[n];
        if (target.distance == 0 && !isfinite(result[n]) && is_own(launch, point.at)) report_fault(launch, point.at, target.field);
    }
}
