// Builds each atom's neighbour list, and finds the rows of its bonded partners.
//
// A thread walks the lines of bins around its atom. The binned positions of a line are contiguous, and it reads only
// those within the sphere. Distances are in f32, and are computed again from the packed positions wherever rounding or
// the types could decide. For long lists (BY_WARP) a whole warp walks for one atom and votes on where the entries go,
// which gives the same list.

constexpr int LANES = BY_WARP ? WARP : 1;
// The candidates that a thread fetches together.
constexpr int AT_ONCE = BY_WARP ? 1 : 8;
constexpr unsigned NO_ENTRY = ~0u;

struct NeighborSearch {
    const double* columns;
    uint64 pitch;
    const void* packed_positions;
    const float4* search_positions;
    uint64 packed_pitch;
    const float4* binned_positions;
    const double* list_cutoffs;
    BlockStatus* status;
    double unit;
    Bins bins;
    float radius, always_listed, never_listed;
    float half_cell[3];
    unsigned first_row, end_row, types, dropped;
};

// Appends to one list. A single thread collects four entries for each store. Entries that do not fit are only counted.
struct ListWriter {
    uint4* group;
    unsigned capacity, length;
    uint4 pending;

    INLINE void push(unsigned entry) {
        if constexpr (BY_WARP) {
            const unsigned votes = __ballot_sync(ALL_LANES, entry != NO_ENTRY);
            const unsigned place = length + __popc(votes & (1u << threadIdx.x % WARP) - 1);
            if (entry != NO_ENTRY && place < capacity) reinterpret_cast<unsigned*>(group + place / 4 * WARP)[place % 4] = entry;
            length += __popc(votes);
        } else {
            pending = {pending.y, pending.z, pending.w, entry};
            if (++length % 4 == 0 && length <= capacity) {
                *group = pending;
                group += WARP;
            }
        }
    }
};

// Recognises an atom's bonded partners among its neighbours. A link holds the partner's id, the bit NEEDED if a bonded
// term has the partner, and its label. Needed links come first, and `missing` has a bit for each that is not yet found.
// Partners mostly have ids near the atom's own, so the range of their ids rules out nearly all other neighbours.
struct Links {
    unsigned lowest = ~0u, highest = 0;
    uint64 missing = 0;

    INLINE uint64 link(const NeighborSearch& search, unsigned row, int number) const {
        return search.columns[(FIRST_LINK + number) * search.pitch + row];
    }
    INLINE Links(const NeighborSearch& search, unsigned row) {
        for (int n = 0; n < LINKS; ++n) {
            const uint64 code = link(search, row, n);
            if (code == 0) break;
            lowest = min(lowest, unsigned(code >> ID_SHIFT));
            highest = max(highest, unsigned(code >> ID_SHIFT));
            if (code & NEEDED) missing |= uint64(1) << n;
        }
    }
    INLINE unsigned label(const NeighborSearch& search, unsigned row, unsigned other, unsigned* partners) {
        const unsigned id = __float_as_uint(search.search_positions[other].w);
        if (id < lowest || id > highest) return 0;
        for (int n = 0; n < LINKS; ++n) {
            const uint64 code = link(search, row, n);
            if (code == 0) break;
            if (code >> ID_SHIFT != id) continue;
            if (code & NEEDED) {
                partners[n * search.pitch + row] = other;
                missing &= ~(uint64(1) << n);
            }
            return code % NEEDED;
        }
        return 0;
    }
};

extern "C" __global__ void __launch_bounds__(THREADS)
    kernel(const __grid_constant__ NeighborSearch search, const unsigned* starts, uint4* lists, unsigned* lengths, unsigned* partners, unsigned groups) {
    wait_without_early_release();
    const unsigned row = search.first_row + blockIdx.x * (THREADS / LANES) + threadIdx.x / LANES, lane = threadIdx.x % LANES;
    if (row >= search.end_row) return;
    const Bins& bins = search.bins;
    const float4 self = search.search_positions[row];
    const float radius = search.radius, squared_radius = radius * radius;
    ListWriter writer = {lists + first_group(row, groups), 4 * groups};
    Links links(search, row);

    const auto is_listed = [&](unsigned other) {
        const PackedPosition a = PackedPosition::load(search.packed_positions, search.packed_pitch, row), b = PackedPosition::load(search.packed_positions, search.packed_pitch, other);
        double d[3];
        a.offset_to(b, search.unit, d);
        return d[0] * d[0] + d[1] * d[1] + d[2] * d[2] <= search.list_cutoffs[a.type() * search.types + b.type()];
    };
    const auto consider = [&](float4 candidate, bool counts, auto take) {
        const float dx = candidate.x - self.x, dy = candidate.y - self.y, dz = candidate.z - self.z;
        const float squared = fmaf(dz, dz, fmaf(dy, dy, dx * dx));
        const unsigned other = __float_as_uint(candidate.w);
        if (!counts || squared >= squared_radius || other == row) return;
        unsigned label = 0;
        if (LINKS > 0 && fabsf(dx) <= search.half_cell[0] && fabsf(dy) <= search.half_cell[1] && fabsf(dz) <= search.half_cell[2]) {
            label = links.label(search, row, other, partners);
            if (search.dropped >> label & 1) return;
        }
        if (squared < search.always_listed || (squared < search.never_listed && is_listed(other))) take(other | label << LABEL_SHIFT);
    };
    // The distance to the nearest point of a layer of bins.
    const auto gap = [&](float x, int layer, float size) { return fmaxf(fmaxf(fmaf(layer, size, -x), fmaf(-(layer + 1), size, x)), 0); };
    const float size_y = 1 / bins.per_length[1], size_z = 1 / bins.per_length[2];
    const int first_y = bins.along(1, self.y - radius), last_y = bins.along(1, self.y + radius), first_line = bins.wrapped(1, first_y);
    const int first_z = bins.along(2, self.z - radius), last_z = bins.along(2, self.z + radius);

    for (int z = first_z, layer = bins.wrapped(2, z); z <= last_z && writer.length <= MOST_NEIGHBORS; ++z, layer = layer + 1 < bins.count[2] ? layer + 1 : 0) {
        const float gap_z = gap(self.z, z, size_z), in_layer = fmaf(-gap_z, gap_z, squared_radius);
        for (int y = first_y, line = first_line; y <= last_y; ++y, line = line + 1 < bins.count[1] ? line + 1 : 0) {
            const float gap_y = gap(self.y, y, size_y), in_line = fmaf(-gap_y, gap_y, in_layer);
            if (in_line <= 0) continue;
            const float half = in_line * rsqrtf(in_line);
            const unsigned* run = starts + (layer * bins.count[1] + line) * bins.count[0];
            const unsigned end = run[bins.column(self.x + half) + 1];
            for (unsigned first = run[bins.column(self.x - half)]; first < end; first += AT_ONCE * LANES) {
                float4 candidates[AT_ONCE];
#pragma unroll
                for (int n = 0; n < AT_ONCE; ++n) candidates[n] = search.binned_positions[min(first + lane + n, end - 1)];
                if constexpr (BY_WARP) {
                    unsigned found = NO_ENTRY;
                    consider(candidates[0], first + lane < end, [&](unsigned entry) { found = entry; });
                    writer.push(found);
                } else {
#pragma unroll
                    for (int n = 0; n < AT_ONCE; ++n) consider(candidates[n], first + n < end, [&](unsigned entry) { writer.push(entry); });
                }
            }
        }
    }
    for (int distance = LANES / 2; distance > 0; distance /= 2) links.missing &= shuffle_xor(links.missing, distance);
    if (writer.length > writer.capacity) atomicMin(&search.status->list_overflow, ~(uint64(writer.length) << 32 | row));
    if (links.missing != 0) atomicMin(&search.status->missing_partner, uint64(row) << 8 | __ffsll(links.missing) - 1);
    while (writer.length % 4 != 0) writer.push(lane == 0 ? row : NO_ENTRY);
    lengths[row] = min(writer.length, writer.capacity) / 4;
}
