// Copies the sites or marks of picked atoms, moved by their zones' shifts, or their rows of a table, 16 bytes a thread.
// The first picks are the block's own periodic images and go straight behind its atoms; the others go to its outbox.

enum Cargo : unsigned { SITES, MARKS, ROWS };

// It mirrors `Packing` in src/particles/backend.rs.
struct Packing {
    void* records;
    void* outbox;
    uint64 pitch, outbox_pitch;
    const uint2* picks;
    const Zone* zones;
    double edges[3][3], per_unit;
    unsigned owned, images, count;
    Cargo cargo;
    unsigned chunks;
};

extern "C" __global__ void kernel(const __grid_constant__ Packing packing) {
    await_turn();
    const unsigned number = thread_number() / packing.chunks, chunk = thread_number() % packing.chunks;
    if (number >= packing.count) return;
    const uint2 pick = packing.picks[number];
    const bool own = number < packing.images;
    void* target = own ? packing.records : packing.outbox;
    const unsigned row = own ? packing.owned + number : number - packing.images;
    if (packing.cargo == ROWS) {
        const uint64 chunks = packing.chunks;
        static_cast<uint4*>(target)[row * chunks + chunk] = static_cast<const uint4*>(packing.records)[pick.x * chunks + chunk];
        return;
    }
    double shift[3] = {};
    for (int edge = 0; edge < 3; ++edge) {
        const double multiple = packing.zones[pick.y].shift[edge];
        for (int axis = 0; axis < 3; ++axis) shift[axis] += multiple * packing.edges[edge][axis];
    }
    if (packing.cargo == MARKS) {
        const float4 mark = static_cast<const float4*>(packing.records)[pick.x];
        static_cast<float4*>(target)[row] = {float(mark.x + shift[0]), float(mark.y + shift[1]), float(mark.z + shift[2]), mark.w};
    } else {
        const Site site = Site::load(packing.records, packing.pitch, pick.x);
        site.moved(shift, packing.per_unit).store(target, own ? packing.pitch : packing.outbox_pitch, row);
    }
}
