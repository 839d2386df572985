// Packs ghosts. For each entry of the send list, a thread gathers the atom's packed position or search position and
// adds the periodic shift of its region, or copies 16 bytes of its row of a table. Stores are contiguous: the block's
// own periodic images go straight behind its atoms, and all other ghosts go to its send buffer.

enum GhostPayload : unsigned { PACKED_POSITIONS, SEARCH_POSITIONS, TABLE_ROWS };

struct GhostPacking {
    void* records;
    void* send_buffer;
    uint64 pitch, send_pitch;
    const uint2* send_list;
    const SendRegion* regions;
    const double (*resident_edges)[3];
    double edges[3][3], per_unit;
    unsigned owned, images, count;
    GhostPayload payload;
    unsigned chunks;
};

extern "C" __global__ void kernel(const __grid_constant__ GhostPacking packing) {
    wait_without_early_release();
    const unsigned number = thread_number() / packing.chunks, chunk = thread_number() % packing.chunks;
    if (number >= packing.count) return;
    const uint2 entry = packing.send_list[number];  // A row and a region.
    const bool is_image = number < packing.images;
    void* target = is_image ? packing.records : packing.send_buffer;
    const unsigned row = is_image ? packing.owned + number : number - packing.images;
    if (packing.payload == TABLE_ROWS) {
        const uint64 chunks = packing.chunks;
        static_cast<uint4*>(target)[row * chunks + chunk] = static_cast<const uint4*>(packing.records)[entry.x * chunks + chunk];
        return;
    }
    double shift[3] = {};
    const double (*edges)[3] = packing.resident_edges ? packing.resident_edges : packing.edges;
    for (int edge = 0; edge < 3; ++edge) {
        const double multiple = packing.regions[entry.y].shift[edge];
        for (int axis = 0; axis < 3; ++axis) shift[axis] += multiple * edges[edge][axis];
    }
    if (packing.payload == SEARCH_POSITIONS) {
        const float4 position = static_cast<const float4*>(packing.records)[entry.x];
        static_cast<float4*>(target)[row] = {float(position.x + shift[0]), float(position.y + shift[1]), float(position.z + shift[2]), position.w};
    } else {
        const PackedPosition position = PackedPosition::load(packing.records, packing.pitch, entry.x);
        position.moved(shift, packing.per_unit).store(target, is_image ? packing.pitch : packing.send_pitch, row);
    }
}
