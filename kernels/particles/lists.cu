// Builds each atom's neighbour list, and finds the rows of its bonded partners.
//
// A thread walks the rows of bins around its atom. The probes of a row lie in one run, of which it reads only the part
// within the sphere. Distances are f32, and are taken again from the sites wherever rounding or the types could decide.
// For long lists, BY_WARP, a whole warp walks for one atom and votes on the places of the entries, which stay the same.

constexpr int SHARERS = BY_WARP ? WARP : 1;
// Probes that a thread fetches together.
constexpr int AT_ONCE = BY_WARP ? 1 : 8;
constexpr unsigned NO_ENTRY = ~0u;

// It mirrors `Search` in src/particles/backend.rs.
struct Search {
    const double* columns;
    uint64 pitch;
    const void* sites;
    const float4* marks;
    uint64 site_pitch;
    const float4* probes;
    const double* reaches;  // Squared, by pair of types.
    Status* status;
    double unit;
    Bins bins;
    float radius, surely_listed, surely_not;  // The last two are squared.
    float half_cell[3];                       // A partner further than this is another image.
    unsigned rows, types, dropped;            // The last has a bit for each label that stays out of the lists.
};

// A lone thread collects four entries for one store. Those that do not fit are only counted.
struct Writer {
    uint4* group;
    unsigned room, length;
    uint4 waiting;

    INLINE void push(unsigned entry) {
        if constexpr (BY_WARP) {
            const unsigned votes = __ballot_sync(ALL_LANES, entry != NO_ENTRY);
            const unsigned place = length + __popc(votes & (1u << threadIdx.x % WARP) - 1);
            if (entry != NO_ENTRY && place < room) reinterpret_cast<unsigned*>(group + place / 4 * WARP)[place % 4] = entry;
            length += __popc(votes);
        } else {
            waiting = {waiting.y, waiting.z, waiting.w, entry};
            if (++length % 4 == 0 && length <= room) {
                *group = waiting;
                group += WARP;
            }
        }
    }
};

// A link holds the partner's id, NEEDED if a term has the partner, and its label. Needed ones come first.
// The partners of an atom mostly have ids near its own, so that their range rules out nearly all others.
struct Links {
    unsigned lowest = ~0u, highest = 0;
    uint64 wanted = 0;

    INLINE uint64 link(const Search& search, unsigned row, int number) const {
        return search.columns[(FIRST_LINK + number) * search.pitch + row];
    }
    INLINE Links(const Search& search, unsigned row) {
        for (int n = 0; n < LINKS; ++n) {
            const uint64 code = link(search, row, n);
            if (code == 0) break;
            lowest = min(lowest, unsigned(code >> ID_SHIFT));
            highest = max(highest, unsigned(code >> ID_SHIFT));
            if (code & NEEDED) wanted |= uint64(1) << n;
        }
    }
    INLINE unsigned label(const Search& search, unsigned row, unsigned other, unsigned* partners) {
        const unsigned id = __float_as_uint(search.marks[other].w);
        if (id < lowest || id > highest) return 0;
        for (int n = 0; n < LINKS; ++n) {
            const uint64 code = link(search, row, n);
            if (code == 0) break;
            if (code >> ID_SHIFT != id) continue;
            if (code & NEEDED) {
                partners[n * search.pitch + row] = other;
                wanted &= ~(uint64(1) << n);
            }
            return code % NEEDED;
        }
        return 0;
    }
};

extern "C" __global__ void __launch_bounds__(THREADS)
    kernel(const __grid_constant__ Search search, const unsigned* starts, uint4* lists, unsigned* lengths, unsigned* partners, unsigned groups) {
    await_turn();
    const unsigned row = blockIdx.x * (THREADS / SHARERS) + threadIdx.x / SHARERS, lane = threadIdx.x % SHARERS;
    if (row >= search.rows) return;
    const Bins& bins = search.bins;
    const float4 own = search.marks[row];
    const float radius = search.radius, squared_radius = radius * radius;
    Writer writer = {lists + first_group(row, groups), 4 * groups};
    Links links(search, row);

    const auto is_listed = [&](unsigned other) {
        const Site a = Site::load(search.sites, search.site_pitch, row), b = Site::load(search.sites, search.site_pitch, other);
        double d[3];
        a.offset_to(b, search.unit, d);
        return d[0] * d[0] + d[1] * d[1] + d[2] * d[2] <= search.reaches[a.type() * search.types + b.type()];
    };
    const auto consider = [&](float4 probe, bool counts, auto take) {
        const float dx = probe.x - own.x, dy = probe.y - own.y, dz = probe.z - own.z;
        const float squared = fmaf(dz, dz, fmaf(dy, dy, dx * dx));
        const unsigned other = __float_as_uint(probe.w);
        if (!counts || squared >= squared_radius || other == row) return;
        unsigned label = 0;
        if (LINKS > 0 && fabsf(dx) <= search.half_cell[0] && fabsf(dy) <= search.half_cell[1] && fabsf(dz) <= search.half_cell[2]) {
            label = links.label(search, row, other, partners);
            if (search.dropped >> label & 1) return;
        }
        if (squared < search.surely_listed || (squared < search.surely_not && is_listed(other))) take(other | label << LABEL_SHIFT);
    };
    // The distance to the nearest point of a layer of bins.
    const auto gap = [&](float x, int layer, float size) { return fmaxf(fmaxf(fmaf(layer, size, -x), fmaf(-(layer + 1), size, x)), 0); };
    const float size_y = 1 / bins.per_length[1], size_z = 1 / bins.per_length[2];
    const int first_y = bins.along(1, own.y - radius), last_y = bins.along(1, own.y + radius), first_line = bins.folded(1, first_y);
    const int first_z = bins.along(2, own.z - radius), last_z = bins.along(2, own.z + radius);

    for (int z = first_z, layer = bins.folded(2, z); z <= last_z && writer.length <= MOST_NEIGHBORS; ++z, layer = layer + 1 < bins.count[2] ? layer + 1 : 0) {
        const float gap_z = gap(own.z, z, size_z), in_layer = fmaf(-gap_z, gap_z, squared_radius);
        for (int y = first_y, line = first_line; y <= last_y; ++y, line = line + 1 < bins.count[1] ? line + 1 : 0) {
            const float gap_y = gap(own.y, y, size_y), in_line = fmaf(-gap_y, gap_y, in_layer);
            if (in_line <= 0) continue;
            const float half = in_line * rsqrtf(in_line);
            const unsigned* run = starts + (layer * bins.count[1] + line) * bins.count[0];
            const unsigned end = run[bins.column(own.x + half) + 1];
            for (unsigned first = run[bins.column(own.x - half)]; first < end; first += AT_ONCE * SHARERS) {
                float4 probes[AT_ONCE];
#pragma unroll
                for (int n = 0; n < AT_ONCE; ++n) probes[n] = search.probes[min(first + lane + n, end - 1)];
                if constexpr (BY_WARP) {
                    unsigned found = NO_ENTRY;
                    consider(probes[0], first + lane < end, [&](unsigned entry) { found = entry; });
                    writer.push(found);
                } else {
#pragma unroll
                    for (int n = 0; n < AT_ONCE; ++n) consider(probes[n], first + n < end, [&](unsigned entry) { writer.push(entry); });
                }
            }
        }
    }
    for (int distance = SHARERS / 2; distance > 0; distance /= 2) links.wanted &= __shfl_xor_sync(ALL_LANES, links.wanted, distance);
    if (writer.length > writer.room) atomicMin(&search.status->longest, ~(uint64(writer.length) << 32 | row));
    if (links.wanted != 0) atomicMin(&search.status->missing, uint64(row) << 8 | __ffsll(links.wanted) - 1);
    while (writer.length % 4 != 0) writer.push(lane == 0 ? row : NO_ENTRY);
    lengths[row] = min(writer.length, writer.room) / 4;
}
