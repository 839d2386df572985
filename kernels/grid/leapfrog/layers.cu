// Corrects the step of a grid that has a z axis in its absorbing layers, with one thread per point.

struct Point {
    const real* source;
    const Launch& launch;
    real index[3];
    real next;

    INLINE real load(int field, int dx, int dy, int dz) const {
        return __ldg(source + dz * launch.stride[2] + (dy * FIELDS + field) * int64(PITCH) + dx);
    }
    INLINE real previous(int) const { return next; }
};

extern "C" __global__ void __launch_bounds__(THREADS)
    kernel(const __grid_constant__ Launch launch, const __grid_constant__ Parameters parameters, const __grid_constant__ Boxes boxes) {
    int at[3];
    if (boxes.locate(at) < 0) return;
    real* target = launch.target + launch.offset(at);
    Point point = {launch.source + launch.offset(at), launch, {}, *target};
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) {
        if (!in_layer(launch, axis, at[axis])) continue;
        point.index[axis] = launch.origin[axis] + at[axis];
        real absorbed[1 + MEMORIES];
        absorb(axis, point, parameters, absorbed);
        point.next = absorbed[0];
#pragma unroll
        for (int n = 0; n < MEMORIES; ++n) __stcs(target + (memory(axis) + n) * PITCH, absorbed[1 + n]);
    }
    *target = point.next;
}
