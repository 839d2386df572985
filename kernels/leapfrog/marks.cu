// One thread per mark within the launch's region. It adds its value in the row to `u` in the array being written,
// or else copies `u` into the row.

extern "C" __global__ void __launch_bounds__(THREADS)
    kernel(const __grid_constant__ Launch launch, const Mark* marks, const unsigned count, real* row, const int drives) {
    const unsigned number = blockIdx.x * THREADS + threadIdx.x;
    if (number >= count) return;
    const Mark mark = marks[number];
    for (int axis = 0; axis < 3; ++axis) {
        if (mark.at[axis] < launch.start[axis] || mark.at[axis] >= launch.end[axis]) return;
    }
    real& u = launch.target[launch.offset(mark.at)];
    if (drives) u += row[mark.slot]; else row[mark.slot] = u;
}
