// Finds the atoms that lie in zones, for migration or as ghosts. It runs twice: to count those of each destination,
// and, once the cursors are at the destinations' starts, to note them. A warp takes its places with one atomic.

// It mirrors `Selection` in src/particles/backend.rs.
struct Selection {
    const double* columns;
    uint64 pitch;
    const Zone* zones;
    double origin[3], reciprocal[3][3];
    double inner[2][3];  // No zone reaches into this box.
    unsigned rows, zone_count;
};

extern "C" __global__ void kernel(const __grid_constant__ Selection selection, unsigned* cursors, uint2* picks) {
    await_turn();
    const unsigned row = thread_number(), lane = threadIdx.x % WARP;
    double fraction[3] = {};
    for (int axis = 0; axis < 3 && row < selection.rows; ++axis) {
        const double x = selection.columns[(POSITION + axis) * selection.pitch + row] - selection.origin[axis];
        for (int edge = 0; edge < 3; ++edge) fraction[edge] += selection.reciprocal[edge][axis] * x;
    }
    const auto lies_in = [&](const double (&low)[3], const double (&high)[3]) {
        bool inside = true;
        for (int axis = 0; axis < 3; ++axis) inside &= low[axis] <= fraction[axis] & fraction[axis] < high[axis];
        return inside;
    };
    const bool outer = row < selection.rows && !lies_in(selection.inner[0], selection.inner[1]);
    if (!__any_sync(ALL_LANES, outer)) return;
    for (unsigned number = 0; number < selection.zone_count; ++number) {
        const Zone& zone = selection.zones[number];
        const bool picked = outer && lies_in(zone.low, zone.high);
        const unsigned lanes = __ballot_sync(ALL_LANES, picked);
        if (lanes == 0) continue;
        unsigned first = 0;
        if (lane == 0) first = atomicAdd(cursors + zone.destination, __popc(lanes));
        first = __shfl_sync(ALL_LANES, first, 0);
        if (picked && picks) picks[first + __popc(lanes & (1u << lane) - 1)] = {row, number};
    }
}
