// Fills one field's ghosts at the walls of the array being written, with one thread per ghost.
// The boxes are the faces, two for each axis.

extern "C" __global__ void __launch_bounds__(THREADS)
    kernel(const __grid_constant__ Launch launch, const __grid_constant__ Boxes boxes, const GhostSource* ghost_map, const int field) {
    int at[3], from[3], sign = 1;
    const int face = boxes.locate(at);
    if (face < 0) return;
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) {
        const GhostSource source = axis == face / 2 ? ghost_source(launch, ghost_map, axis, at[axis]) : GhostSource{at[axis], 1};
        from[axis] = source.index;
        sign *= source.sign;
    }
    real* values = launch.target + field * launch.field_stride();
    values[launch.offset(at)] = with_sign(values[launch.offset(from)], sign);
}
