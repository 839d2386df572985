
// The loops over an atom's neighbours and terms. Each calls `turn` with an item and the running sums.
//
// A thread has one atom. It adds up all that acts on that atom, so no force is ever sent back or added atomically.
// Where there are too few atoms to fill the GPU, or a turn reads much of a neighbour, LANES threads share the turns.

template <class real>
using Notes = Piece<real, NOTES>;

// One turn of a loop: a neighbour, a term, or just a number.
template <class real, int MEMBERS>
struct Item {
    static constexpr int ROOM = MEMBERS > 0 ? MEMBERS : 1;
    real offset[ROOM][3];
    unsigned row[ROOM];
    Site other;
    int label, role;
    Notes<real> notes;
    bool keeps[KEPT_LISTS];
};

template <class real>
INLINE void add_up(Atom& atom, const real (&running)[GATHERED], unsigned used) {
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
INLINE Item<real, 1> neighbor(const Atom& atom, const Site& own, const Site& other, unsigned entry) {
    Item<real, 1> item = {{}, {row_of(entry)}, other, LINKS > 0 ? int(entry >> LABEL_SHIFT) : 0};
    own.offset_to(other, real(atom.launch.unit), item.offset[0]);
    return item;
}

// The next four entries are fetched while the present ones are worked on. A list is filled up with the atom itself.
template <class real, unsigned USED, class Turn>
INLINE void over_neighbors(Atom& atom, const Site& own, Turn turn) {
    real running[GATHERED] = {};
    const real far = atom.launch.far;
    const uint4* group = atom.listed.lists + first_group(atom.row, atom.listed.groups) + atom.lane * WARP;
    uint4 next = __ldcs(group);
    for (int left = atom.listed.lengths[atom.row] - atom.lane; left > 0; left -= LANES) {
        const unsigned entries[4] = {next.x, next.y, next.z, next.w};
        group += LANES * WARP;
        if (left > LANES) next = __ldcs(group);
        Site others[4];
#pragma unroll
        for (int n = 0; n < 4; ++n) others[n] = atom.site(row_of(entries[n]));
#pragma unroll
        for (int n = 0; n < 4; ++n) {
            auto item = neighbor<real>(atom, own, others[n], entries[n]);
            if (entries[n] == atom.row) item.offset[0][0] = far;
            turn(item, running);
        }
    }
    add_up(atom, running, USED);
}

// The same for a loop that makes the kept lists with a bit in KEEPS. The lanes take consecutive entries, whose rows
// are mostly consecutive too, and vote on the places of those that are kept.
template <class real, unsigned USED, unsigned KEEPS, class Turn>
INLINE void sift_neighbors(Atom& atom, const Site& own, Turn turn) {
    constexpr int AT_ONCE = 4;
    real running[GATHERED] = {};
    const real far = atom.launch.far;
    const unsigned* list = reinterpret_cast<const unsigned*>(atom.listed.lists + first_group(atom.row, atom.listed.groups));
    const unsigned length = 4 * atom.listed.lengths[atom.row], earlier = (1u << threadIdx.x % WARP) - 1;
    const unsigned sharers = ALL_LANES >> (WARP - LANES) << (threadIdx.x % WARP - atom.lane);
    unsigned counts[KEPT_LISTS] = {}, next[AT_ONCE];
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
            items[n] = neighbor<real>(atom, own, atom.site(row_of(entries[n])), entries[n]);
            if (entries[n] == atom.row) items[n].offset[0][0] = far;
            turn(items[n], running);
        }
#pragma unroll
        for (int number = 0; number < KEPT_LISTS; ++number) {
            if (!(KEEPS >> number & 1)) continue;
            const Kept& kept = atom.listed.kept[number];
#pragma unroll
            for (int n = 0; n < AT_ONCE; ++n) {
                const unsigned votes = __ballot_sync(ALL_LANES, items[n].keeps[number]) & sharers;
                const unsigned place = counts[number] + __popc(votes & earlier);
                if (items[n].keeps[number] && place < unsigned(kept.room)) kept.entries[atom.row * kept.room + place] = entries[n];
                counts[number] += __popc(votes);
            }
        }
    }
#pragma unroll
    for (int number = 0; number < KEPT_LISTS; ++number) {
        if (!(KEEPS >> number & 1) || atom.lane != 0) continue;
        const Kept& kept = atom.listed.kept[number];
        kept.lengths[atom.row] = min(counts[number], unsigned(kept.room));
        if (counts[number] > kept.room) atomicMin(&atom.launch.status->overflow[number], ~uint64(counts[number]));
    }
    add_up(atom, running, USED);
}

// The next entry is fetched while the present one is worked on.
template <class real, unsigned USED, int LIST, bool WRITES_NOTES, class Turn>
INLINE void over_kept(Atom& atom, const Site& own, Turn turn) {
    real running[GATHERED] = {};
    const Kept& kept = atom.listed.kept[LIST];
    const unsigned* entries = kept.entries + atom.row * kept.room;
    Notes<real>* notes = static_cast<Notes<real>*>(kept.notes) + atom.row * kept.room;
    const unsigned length = kept.lengths[atom.row];
    unsigned next = entries[atom.lane];
#pragma unroll 1
    for (unsigned place = atom.lane; place < length; place += LANES) {
        auto item = neighbor<real>(atom, own, atom.site(row_of(next)), next);
        if (place + LANES < length) next = entries[place + LANES];
        turn(item, running);
        if (WRITES_NOTES) notes[place] = item.notes;
    }
    add_up(atom, running, USED);
}

// The same for a short loop that reads notes, which needs several neighbours under way. Those past the end have notes of 0.
template <class real, unsigned USED, int LIST, class Turn>
INLINE void over_noted(Atom& atom, const Site& own, Turn turn) {
    constexpr int UNDER_WAY = 8 / sizeof(real);
    real running[GATHERED] = {};
    const Kept& kept = atom.listed.kept[LIST];
    const unsigned* entries = kept.entries + atom.row * kept.room;
    const Notes<real>* notes = static_cast<const Notes<real>*>(kept.notes) + atom.row * kept.room;
    const unsigned length = kept.lengths[atom.row];
    unsigned next[UNDER_WAY];
    Notes<real> next_notes[UNDER_WAY];
    const auto fetch = [&](unsigned first) {
#pragma unroll
        for (int n = 0; n < UNDER_WAY; ++n) {
            const unsigned place = first + n * LANES;
            next[n] = atom.row, next_notes[n] = {};
            if (place < length) next[n] = entries[place], next_notes[n] = notes[place];
        }
    };
    fetch(atom.lane);
#pragma unroll 1
    for (unsigned first = atom.lane; first < length; first += UNDER_WAY * LANES) {
        Item<real, 1> items[UNDER_WAY];
#pragma unroll
        for (int n = 0; n < UNDER_WAY; ++n) {
            items[n] = neighbor<real>(atom, own, atom.site(row_of(next[n])), next[n]);
            items[n].notes = next_notes[n];
        }
        fetch(first + UNDER_WAY * LANES);
#pragma unroll
        for (int n = 0; n < UNDER_WAY; ++n) turn(items[n], running);
    }
    add_up(atom, running, USED);
}

// A term is its type and each member's link, as src/particles/topology.rs packs them.
template <class real, unsigned USED, int MEMBERS, int FIRST_COLUMN, int COLUMNS, class Turn>
INLINE void over_terms(Atom& atom, const Site& own, Turn turn) {
    real running[GATHERED] = {};
#pragma unroll 1
    for (int column = FIRST_COLUMN + atom.lane; column < FIRST_COLUMN + COLUMNS; column += LANES) {
        const uint64 code = atom.column(column);
        if (code == 0) break;
        Item<real, MEMBERS> item = {{}, {}, own, int(code >> LINK_BITS * MEMBERS) - 1};
#pragma unroll
        for (int member = 0; member < MEMBERS; ++member) {
            const int link = code >> LINK_BITS * member & OWN_LINK;
            if (link == OWN_LINK) item.role = member;
            item.row[member] = link == OWN_LINK ? atom.row : atom.listed.partners[link * atom.launch.pitch + atom.row];
            own.offset_to(atom.site(item.row[member]), real(atom.launch.unit), item.offset[member]);
        }
        turn(item, running);
    }
    add_up(atom, running, USED);
}

template <class real, unsigned USED, class Turn>
INLINE void over_turns(Atom& atom, int turns, Turn turn) {
    real running[GATHERED] = {};
    Item<real, 1> item = {};
#pragma unroll 1
    for (item.label = atom.lane; item.label < turns; item.label += LANES) turn(item, running);
    add_up(atom, running, USED);
}
