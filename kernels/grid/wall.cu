// Fills a wall, or two that lie opposite each other (src/grid/boundary/walls.rs), with one thread per point of each plane.
//
// A thread reads and writes only the line through its point across the wall, in one array, and reads all before it
// writes. The generated `Wall<n>` has `evaluate`, and the target of each result: a field and a distance along AXIS.

// The first thread blocks fill the first plane, and the rest the second.
struct Planes {
    Launch launch[2];
    unsigned first_tiles;
};

INLINE bool is_in_block(const Launch& launch, const int (&at)[3]) {
    bool is_inside = true;
    for (int axis = 0; axis < 3; ++axis) is_inside &= at[axis] >= 0 && at[axis] < launch.size[axis];
    return is_inside;
}

template <int NUMBER>
INLINE void fill(const Launch& launch, unsigned tile, const Parameters& parameters) {
    constexpr int RESULTS = Wall<NUMBER>::RESULTS;
    constexpr auto targets = typename Wall<NUMBER>::Targets();
    const CachedPoint point(launch, tile);
    wait_for_previous_kernel();
    if (!point.exists()) return;
    real result[RESULTS];
    Wall<NUMBER>().evaluate(point, parameters, result);
    real* const here = launch.target + launch.offset(point.at);
#pragma unroll
    for (int n = 0; n < RESULTS; ++n) {
        const int field = targets.field[n], distance = targets.distance[n];
        here[distance * launch.stride[AXIS] + field * launch.field_stride()] = result[n];
        if (distance == 0 && !isfinite(result[n]) && is_in_block(launch, point.at)) report_fault(launch, point.at, field);
    }
}

extern "C" __global__ void __launch_bounds__(THREADS)
    kernel(const __grid_constant__ Planes planes, const __grid_constant__ Parameters parameters) {
    if (WALLS == 1 || blockIdx.x < planes.first_tiles) {
        fill<0>(planes.launch[0], blockIdx.x, parameters);
    } else {
        fill<WALLS - 1>(planes.launch[1], blockIdx.x - planes.first_tiles, parameters);
    }
}
