// Builds the send list for migration or for ghosts. A thread reads one atom's position, and tests it against all
// regions unless its whole warp lies in the inner box. The kernel runs twice: without a send list, to count the atoms
// for each destination, and then with the cursors at the destinations' starts, to write the entries. A warp reserves
// its entries with one atomic addition.

struct RegionSelection {
    const double* columns;
    uint64 pitch;
    const SendRegion* regions;
    double origin[3], reciprocal[3][3];
    double inner[2][3], margins[3];
    unsigned rows, region_count;
};

extern "C" __global__ void kernel(const __grid_constant__ RegionSelection selection, unsigned* cursors, uint2* send_list) {
    wait_without_early_release();
    const unsigned row = thread_number(), lane = threadIdx.x % WARP;
    double fraction[3] = {};
    for (int axis = 0; axis < 3 && row < selection.rows; ++axis) {
        const double x = selection.columns[(POSITION + axis) * selection.pitch + row] - selection.origin[axis];
        for (int edge = 0; edge < 3; ++edge) fraction[edge] += selection.reciprocal[edge][axis] * x;
    }
    const auto lies_in = [&](const double (&low)[3], const double (&high)[3], const double (&margins)[3]) {
        bool inside = true;
        for (int a = 0; a < 3; ++a) inside &= low[a] <= fraction[a] + margins[a] & fraction[a] - margins[a] < high[a];
        return inside;
    };
    const double no_margins[3] = {};
    const bool outer = row < selection.rows && !lies_in(selection.inner[0], selection.inner[1], no_margins);
    if (!__any_sync(ALL_LANES, outer)) return;
    for (unsigned number = 0; number < selection.region_count; ++number) {
        const SendRegion& region = selection.regions[number];
        const bool is_sent = outer && lies_in(region.low, region.high, selection.margins);
        const unsigned lanes = __ballot_sync(ALL_LANES, is_sent);
        if (lanes == 0) continue;
        unsigned first = 0;
        if (lane == 0) first = atomicAdd(cursors + region.destination, __popc(lanes));
        first = __shfl_sync(ALL_LANES, first, 0);
        if (is_sent && send_list) send_list[first + __popc(lanes & (1u << lane) - 1)] = {row, number};
    }
}
