// Injects sources or samples receivers, with one thread per point. Points outside the launch's region are skipped.
// `row` has a value for each point. A source adds it to `u` in the array being written, and a receiver copies `u` to it.

extern "C" __global__ void __launch_bounds__(THREADS)
    kernel(const __grid_constant__ Launch launch, const SignalPoint* points, const unsigned count, real* row, const int injects) {
    const unsigned number = blockIdx.x * THREADS + threadIdx.x;
    if (number >= count) return;
    const SignalPoint point = points[number];
    for (int axis = 0; axis < 3; ++axis) {
        if (point.at[axis] < launch.start[axis] || point.at[axis] >= launch.end[axis]) return;
    }
    real& u = launch.target[launch.offset(point.at)];
    if (injects) u += row[point.column]; else row[point.column] = u;
}
