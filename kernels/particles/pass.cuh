// What the generated code of a pass calls: its inputs, its outputs, and the loops over an atom's neighbours and terms.
//
// A thread has one atom. It adds up all that acts on that atom, so no force is ever sent back or added atomically.
// Where there are too few atoms to fill the GPU, LANES threads share the turns of each one's loops.

struct Table {
    void* first;
    unsigned rows, pitch;
};

// It mirrors `Launch` in src/particles/backend.rs.
struct Launch {
    double* columns;
    uint64 pitch;
    const void* sites;
    void* next_sites;
    float4* marks;
    uint64 site_pitch;
    Status* status;
    uint64 step;
    double unit, per_unit, far;
    unsigned rows;
    Table tables[TABLE_SLOTS];
};

// It mirrors `Listed` in src/particles/gpu/mod.rs.
struct Listed {
    const uint4* lists;
    const unsigned* lengths;
    const unsigned* partners;
    double* partial_sums;
    unsigned groups;
};

struct Parameters {
    double wide[PARAMETERS];
    float narrow[PARAMETERS];
};

INLINE double shift_to_exponent(double x) { return __longlong_as_double(__double_as_longlong(x) << 52); }
INLINE float shift_to_exponent(float x) { return __int_as_float(__float_as_int(x) << 23); }
INLINE double shift_from_exponent(double x, double onto) {
    return __longlong_as_double(uint64(__double_as_longlong(x)) >> 52 | __double_as_longlong(onto));
}
INLINE float shift_from_exponent(float x, float onto) {
    return __uint_as_float(__float_as_uint(x) >> 23 | __float_as_uint(onto));
}

// These four are right to a unit or two in the last place, and have no slow path to branch to.
INLINE float reciprocal(float x) {
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}
INLINE float inverse_root(float x) {
    asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}
INLINE double reciprocal(double x) {
    double guess;
    asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(guess) : "d"(x));
    const double error = fma(-x, guess, 1.0);
    return fma(fma(error, error, error), guess, guess);
}
INLINE double inverse_root(double x) {
    double guess;
    asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(guess) : "d"(x));
    const double error = fma(-x * guess, guess, 1.0);
    return fma(fma(error, 0.375, 0.5) * error, guess, guess);
}

// As `Key::with` in src/math/random.rs.
INLINE uint64 key_with(uint64 key, uint64 counter) {
    uint64 z = key + (counter + 1) * 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

struct Atom {
    const Launch& launch;
    const Listed& listed;
    const Parameters& parameters;
    unsigned row, lane;
    double gathered[GATHERED];

    INLINE double& column(int number) const { return launch.columns[number * launch.pitch + row]; }
    INLINE Site site(unsigned of) const { return Site::load(launch.sites, launch.site_pitch, of); }
    INLINE bool member(int group) const { return unsigned(column(GROUPS)) >> group & 1; }
    INLINE double random(double seed, uint64 stream) const {
        const uint64 key = key_with(key_with(key_with(key_with(0, uint64(seed)), stream), launch.step), uint64(column(ID)));
        return double(key >> 11) * 0x1p-53;
    }

    // A row of a table with WIDTH entries side by side, or with 1 in each of its columns. No index can leave the table.
    template <class Element, int WIDTH, class real>
    INLINE Element* line(int table, real index) const {
        constexpr int BYTES = WIDTH * sizeof(Element), ALIGNMENT = (BYTES | 16) & -(BYTES | 16);
        const uint64 first = uint64(min(unsigned(index), launch.tables[table].rows - 1)) * WIDTH;
        return static_cast<Element*>(__builtin_assume_aligned(static_cast<Element*>(launch.tables[table].first) + first, ALIGNMENT));
    }

    INLINE void publish(const double (&part)[5]) const {
        Site::of(part, launch.per_unit).store(launch.next_sites, launch.site_pitch, row);
    }
    // Only an atom that has left has the mark 0.
    INLINE void mark(const double (&part)[4]) const {
        const unsigned id = part[3] == 0 ? 0 : (uint64(part[3]) - 1) % 0xffffffff + 1;
        launch.marks[row] = {float(part[0]), float(part[1]), float(part[2]), __uint_as_float(id)};
    }
    INLINE void halt() const { atomicMin(&launch.status->halt, launch.step + 1); }
    INLINE void fault(double cause) const {
        halt();
        atomicMin(&launch.status->fault, uint64(row) << 8 | uint64(cause));
    }
};

// One turn of a loop: a neighbour, a term, or just a number.
template <class real, int MEMBERS>
struct Item {
    real offset[MEMBERS][3];
    Site own, other;
    int label, role;
};

template <class real>
INLINE void add_up(Atom& atom, const real (&running)[GATHERED], unsigned used) {
#pragma unroll
    for (int n = 0; n < GATHERED; ++n) {
        if (!(used >> n & 1)) continue;
        real sum = running[n];
        const unsigned sharing = ((1u << LANES) - 1) << (threadIdx.x % WARP - atom.lane);
        for (int distance = LANES / 2; distance > 0; distance /= 2) sum += __shfl_down_sync(sharing, sum, distance, LANES);
        atom.gathered[n] += sum;
    }
}

// The next four entries are fetched while the present ones are worked on. A list is filled up with the atom itself.
template <class Loop>
INLINE void over_neighbors(Atom& atom) {
    using real = typename Loop::real;
    real running[GATHERED] = {};
    const real unit = atom.launch.unit, far = atom.launch.far;
    const Site own = atom.site(atom.row);
    const uint4* group = atom.listed.lists + first_group(atom.row, atom.listed.groups) + atom.lane * WARP;
    uint4 next = __ldcs(group);
    for (int left = atom.listed.lengths[atom.row] - atom.lane; left > 0; left -= LANES) {
        const unsigned entries[4] = {next.x, next.y, next.z, next.w};
        group += LANES * WARP;
        if (left > LANES) next = __ldcs(group);
        Site others[4];
#pragma unroll
        for (int n = 0; n < 4; ++n) others[n] = atom.site(LINKS > 0 ? entries[n] & ROW_MASK : entries[n]);
#pragma unroll
        for (int n = 0; n < 4; ++n) {
            Item<real, 1> item = {{}, own, others[n], LINKS > 0 ? int(entries[n] >> RANK_SHIFT) : 0};
            own.offset_to(others[n], unit, item.offset[0]);
            if (entries[n] == atom.row) item.offset[0][0] = far;
            Loop::turn(atom, item, running);
        }
    }
    add_up(atom, running, Loop::USED);
}

// A term is its type and each member's link, as src/particles/topology.rs packs them.
template <class Loop, int MEMBERS, int FIRST_COLUMN, int COLUMNS>
INLINE void over_terms(Atom& atom) {
    using real = typename Loop::real;
    real running[GATHERED] = {};
    const Site own = atom.site(atom.row);
#pragma unroll 1
    for (int column = FIRST_COLUMN + atom.lane; column < FIRST_COLUMN + COLUMNS; column += LANES) {
        const uint64 code = atom.column(column);
        if (code == 0) break;
        Item<real, MEMBERS> item = {{}, own, own, int(code >> LINK_BITS * MEMBERS) - 1};
#pragma unroll
        for (int member = 0; member < MEMBERS; ++member) {
            const int link = code >> LINK_BITS * member & OWN_LINK;
            if (link == OWN_LINK) item.role = member;
            const unsigned row = link == OWN_LINK ? atom.row : atom.listed.partners[link * atom.launch.pitch + atom.row];
            own.offset_to(atom.site(row), real(atom.launch.unit), item.offset[member]);
        }
        Loop::turn(atom, item, running);
    }
    add_up(atom, running, Loop::USED);
}

template <class Loop>
INLINE void over_turns(Atom& atom, int turns) {
    typename Loop::real running[GATHERED] = {};
    Item<typename Loop::real, 1> item = {};
#pragma unroll 1
    for (item.label = atom.lane; item.label < turns; item.label += LANES) Loop::turn(atom, item, running);
    add_up(atom, running, Loop::USED);
}
