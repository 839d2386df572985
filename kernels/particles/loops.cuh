
// The loops over an atom's neighbours and bonded terms. Each iteration calls the generated `body` with an item and the
// running sums.
//
// A thread adds up all that acts on one atom, in registers, so no force is ever sent back or added atomically. It
// streams its list past the caches and gathers the neighbours' packed positions through them. If there are too few
// atoms to fill the GPU, or the body reads much of each neighbour, LANES threads share the iterations of an atom.

template <class real>
using PairCache = Piece<real, CACHED_PER_PAIR>;

// The inputs and the outputs of one iteration: those of a neighbour, of a bonded term, or just the iteration's index.
template <class real, int MEMBERS>
struct Item {
    static constexpr int SLOTS = MEMBERS > 0 ? MEMBERS : 1;
    real offset[SLOTS][3];
    unsigned row[SLOTS];
    PackedPosition other;
    int label, role;
    PairCache<real> cache;
    bool keeps[PRUNED_LISTS];
};

// Adds the `used` running sums of all lanes to the accumulators of the first.
template <class real>
INLINE void reduce_lanes(Atom& atom, const real (&running)[GATHERED], unsigned used) {
#pragma unroll
    for (int n = 0; n < GATHERED; ++n) {
        if (!(used >> n & 1)) continue;
        real sum = running[n];
        for (int distance = LANES / 2; distance > 0; distance /= 2) sum += __shfl_down_sync(ALL_LANES, sum, distance, LANES);
        atom.gathered[n] += sum;
    }
}

INLINE unsigned row_of(unsigned entry) { return LINKS > 0 ? entry & ROW_MASK : entry; }

template <class real>
INLINE Item<real, 1> neighbor(const Atom& atom, const PackedPosition& self, const PackedPosition& other, unsigned entry) {
    Item<real, 1> item = {{}, {row_of(entry)}, other, LINKS > 0 ? int(entry >> LABEL_SHIFT) : 0};
    self.offset_to(other, real(atom.launch.unit), item.offset[0]);
    return item;
}

// The loop over the full list, which is padded with the atom itself. The next four entries are fetched while the
// current ones are worked on.
template <class real, unsigned USED, class Body>
INLINE void over_neighbors(Atom& atom, const PackedPosition& self, Body body) {
    real running[GATHERED] = {};
    const real far = atom.launch.far;
    const uint4* group = atom.lists.entries + first_group(atom.row, atom.lists.groups) + atom.lane * WARP;
    uint4 next = __ldcs(group);
    for (int left = atom.lists.lengths[atom.row] - atom.lane; left > 0; left -= LANES) {
        const unsigned entries[4] = {next.x, next.y, next.z, next.w};
        group += LANES * WARP;
        if (left > LANES) next = __ldcs(group);
        PackedPosition others[4];
#pragma unroll
        for (int n = 0; n < 4; ++n) others[n] = atom.position(row_of(entries[n]));
#pragma unroll
        for (int n = 0; n < 4; ++n) {
            auto item = neighbor<real>(atom, self, others[n], entries[n]);
            if (entries[n] == atom.row) item.offset[0][0] = far;
            body(item, running);
        }
    }
    reduce_lanes(atom, running, USED);
}

// The loop over the full list that also writes the pruned lists with a bit in KEEPS. The lanes take consecutive
// entries, whose rows are mostly consecutive too, and vote to find where the kept ones go.
template <class real, unsigned USED, unsigned KEEPS, class Body>
INLINE void prune_neighbors(Atom& atom, const PackedPosition& self, Body body) {
    constexpr int AT_ONCE = 4;
    real running[GATHERED] = {};
    const real far = atom.launch.far;
    const unsigned* list = reinterpret_cast<const unsigned*>(atom.lists.entries + first_group(atom.row, atom.lists.groups));
    const unsigned length = 4 * atom.lists.lengths[atom.row], earlier = (1u << threadIdx.x % WARP) - 1;
    const unsigned same_atom = ALL_LANES >> (WARP - LANES) << (threadIdx.x % WARP - atom.lane);
    unsigned counts[PRUNED_LISTS] = {}, next[AT_ONCE];
    const auto fetch = [&](unsigned first) {
#pragma unroll
        for (int n = 0; n < AT_ONCE; ++n) {
            const unsigned place = first + n * LANES + atom.lane;
            next[n] = place < length ? __ldcs(list + place / 4 * 4 * WARP + place % 4) : atom.row;
        }
    };
    fetch(0);
    for (unsigned first = 0; __any_sync(ALL_LANES, first < length); first += AT_ONCE * LANES) {
        unsigned entries[AT_ONCE];
        Item<real, 1> items[AT_ONCE];
#pragma unroll
        for (int n = 0; n < AT_ONCE; ++n) entries[n] = next[n];
        fetch(first + AT_ONCE * LANES);
#pragma unroll
        for (int n = 0; n < AT_ONCE; ++n) {
            items[n] = neighbor<real>(atom, self, atom.position(row_of(entries[n])), entries[n]);
            if (entries[n] == atom.row) items[n].offset[0][0] = far;
            body(items[n], running);
        }
#pragma unroll
        for (int number = 0; number < PRUNED_LISTS; ++number) {
            if (!(KEEPS >> number & 1)) continue;
            const PrunedLists& pruned = atom.lists.pruned[number];
#pragma unroll
            for (int n = 0; n < AT_ONCE; ++n) {
                const unsigned votes = __ballot_sync(ALL_LANES, items[n].keeps[number]) & same_atom;
                const unsigned place = counts[number] + __popc(votes & earlier);
                if (items[n].keeps[number] && place < unsigned(pruned.capacity)) pruned.entries[atom.row * pruned.capacity + place] = entries[n];
                counts[number] += __popc(votes);
            }
        }
    }
#pragma unroll
    for (int number = 0; number < PRUNED_LISTS; ++number) {
        if (!(KEEPS >> number & 1) || atom.lane != 0) continue;
        const PrunedLists& pruned = atom.lists.pruned[number];
        pruned.lengths[atom.row] = min(counts[number], unsigned(pruned.capacity));
        if (counts[number] > pruned.capacity) atomicMin(&atom.launch.status->pruned_overflow[number], ~uint64(counts[number]));
    }
    reduce_lanes(atom, running, USED);
}

// The loop over a pruned list. The next entry is fetched while the current one is worked on.
template <class real, unsigned USED, int LIST, bool WRITES_CACHE, class Body>
INLINE void over_pruned(Atom& atom, const PackedPosition& self, Body body) {
    real running[GATHERED] = {};
    const PrunedLists& pruned = atom.lists.pruned[LIST];
    const unsigned* entries = pruned.entries + atom.row * pruned.capacity;
    PairCache<real>* cache = static_cast<PairCache<real>*>(pruned.cache) + atom.row * pruned.capacity;
    const unsigned length = pruned.lengths[atom.row];
    unsigned next = entries[atom.lane];
#pragma unroll 1
    for (unsigned place = atom.lane; place < length; place += LANES) {
        auto item = neighbor<real>(atom, self, atom.position(row_of(next)), next);
        if (place + LANES < length) next = entries[place + LANES];
        body(item, running);
        if (WRITES_CACHE) cache[place] = item.cache;
    }
    reduce_lanes(atom, running, USED);
}

// The loop over a pruned list that reads the cached values. Its body is short, so it keeps several neighbours in
// flight. Entries past the end have cached values of 0.
template <class real, unsigned USED, int LIST, class Body>
INLINE void over_cached(Atom& atom, const PackedPosition& self, Body body) {
    constexpr int IN_FLIGHT = 8 / sizeof(real);
    real running[GATHERED] = {};
    const PrunedLists& pruned = atom.lists.pruned[LIST];
    const unsigned* entries = pruned.entries + atom.row * pruned.capacity;
    const PairCache<real>* cache = static_cast<const PairCache<real>*>(pruned.cache) + atom.row * pruned.capacity;
    const unsigned length = pruned.lengths[atom.row];
    unsigned next[IN_FLIGHT];
    PairCache<real> next_cache[IN_FLIGHT];
    const auto fetch = [&](unsigned first) {
#pragma unroll
        for (int n = 0; n < IN_FLIGHT; ++n) {
            const unsigned place = first + n * LANES;
            next[n] = atom.row, next_cache[n] = {};
            if (place < length) next[n] = entries[place], next_cache[n] = cache[place];
        }
    };
    fetch(atom.lane);
#pragma unroll 1
    for (unsigned first = atom.lane; first < length; first += IN_FLIGHT * LANES) {
        Item<real, 1> items[IN_FLIGHT];
#pragma unroll
        for (int n = 0; n < IN_FLIGHT; ++n) {
            items[n] = neighbor<real>(atom, self, atom.position(row_of(next[n])), next[n]);
            items[n].cache = next_cache[n];
        }
        fetch(first + IN_FLIGHT * LANES);
#pragma unroll
        for (int n = 0; n < IN_FLIGHT; ++n) body(items[n], running);
    }
    reduce_lanes(atom, running, USED);
}

// The loop over bonded terms. A column holds a term's type and the link of each member, as bonded_columns.rs packs them.
template <class real, unsigned USED, int MEMBERS, int FIRST_COLUMN, int COLUMNS, class Body>
INLINE void over_terms(Atom& atom, const PackedPosition& self, Body body) {
    real running[GATHERED] = {};
#pragma unroll 1
    for (int column = FIRST_COLUMN + atom.lane; column < FIRST_COLUMN + COLUMNS; column += LANES) {
        const uint64 code = atom.column(column);
        if (code == 0) break;
        Item<real, MEMBERS> item = {{}, {}, self, int(code >> LINK_BITS * MEMBERS) - 1};
#pragma unroll
        for (int member = 0; member < MEMBERS; ++member) {
            const int link = code >> LINK_BITS * member & OWN_LINK;
            if (link == OWN_LINK) item.role = member;
            item.row[member] = link == OWN_LINK ? atom.row : atom.lists.partners[link * atom.launch.pitch + atom.row];
            self.offset_to(atom.position(item.row[member]), real(atom.launch.unit), item.offset[member]);
        }
        body(item, running);
    }
    reduce_lanes(atom, running, USED);
}

// The loop with a given `count` of iterations, such as one over the wave vectors of an Ewald sum.
template <class real, unsigned USED, class Body>
INLINE void over_count(Atom& atom, int count, Body body) {
    real running[GATHERED] = {};
    Item<real, 1> item = {};
#pragma unroll 1
    for (item.label = atom.lane; item.label < count; item.label += LANES) body(item, running);
    reduce_lanes(atom, running, USED);
}
