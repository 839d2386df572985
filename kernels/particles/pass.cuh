// The inputs and the outputs of a pass, as its generated code reaches them through `Atom`.
//
// Columns lie one after another, so the threads of a warp read and write adjacent rows. Neighbours' packed positions
// and rows of tables are gathered through the caches, in pieces of up to 16 bytes.

struct TableView {
    void* first;
    unsigned rows, pitch;
};

struct PassLaunch {
    double* columns;
    uint64 pitch;
    const void* packed_positions;
    void* next_packed_positions;
    float4* search_positions;
    uint64 packed_pitch;
    BlockStatus* status;
    double *resident, *totals;
    uint64 step;
    double unit, per_unit, far;
    unsigned first_row, end_row;
    TableView tables[TABLE_SLOTS];
};

// Each atom has `capacity` adjacent entries, and as many adjacent pieces of cached values.
struct PrunedLists {
    unsigned* entries;
    void* cache;
    unsigned* lengths;
    uint64 capacity;
};

struct PassLists {
    const uint4* entries;
    const unsigned* lengths;
    const unsigned* partners;
    double* partial_sums;
    PrunedLists pruned[PRUNED_LISTS];
    unsigned groups;
};

struct Parameters {
    double doubles[PARAMETERS];
    float floats[PARAMETERS];
};

INLINE double shift_to_exponent(double x) { return __longlong_as_double(__double_as_longlong(x) << 52); }
INLINE float shift_to_exponent(float x) { return __int_as_float(__float_as_int(x) << 23); }
INLINE double shift_from_exponent(double x, double onto) {
    return __longlong_as_double(uint64(__double_as_longlong(x)) >> 52 | __double_as_longlong(onto));
}
INLINE float shift_from_exponent(float x, float onto) {
    return __uint_as_float(__float_as_uint(x) >> 23 | __float_as_uint(onto));
}

// The counter-based generator of src/math/random.rs: `RandomKey::with`.
INLINE uint64 key_with(uint64 key, uint64 counter) {
    uint64 z = key + (counter + 1) * 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

struct Atom {
    const PassLaunch& launch;
    const PassLists& lists;
    const Parameters& parameters;
    unsigned row, lane;
    bool is_active;  // Threads beyond the last row are inactive, but repeat its loops so that whole warps can vote.
    double gathered[GATHERED];

    INLINE double& column(int number) const { return launch.columns[number * launch.pitch + row]; }
    INLINE PackedPosition position(unsigned of) const { return PackedPosition::load(launch.packed_positions, launch.packed_pitch, of); }
    INLINE bool member(int group) const { return unsigned(column(GROUPS)) >> group & 1; }
    INLINE double random(double seed, double offset, uint64 stream) const {
        const uint64 counter = launch.step + uint64(offset);
        const uint64 key = key_with(key_with(key_with(key_with(0, uint64(seed)), stream), counter), uint64(column(ID)));
        return double(key >> 11) * 0x1p-53;
    }

    // An entry of a table whose rows have WIDTH adjacent entries, or one in each column if WIDTH is 1. The index is
    // clamped to the table.
    template <class Element, int WIDTH>
    INLINE Element* entry(int table, unsigned index, int number) const {
        const TableView& view = launch.tables[table];
        const uint64 first = uint64(min(index, view.rows - 1)) * WIDTH;
        return static_cast<Element*>(view.first) + first + number * (WIDTH == 1 ? uint64(view.pitch) : 1);
    }
    template <class Element, int WIDTH>
    INLINE auto load(int table, unsigned index, int first) const {
        return *reinterpret_cast<const Piece<Element, IN_PIECE<Element, WIDTH>>*>(entry<Element, WIDTH>(table, index, first));
    }
    template <class Element, int WIDTH, class... Value>
    INLINE void store(int table, unsigned index, int first, Value... values) const {
        *reinterpret_cast<Piece<Element, sizeof...(Value)>*>(entry<Element, WIDTH>(table, index, first)) = {{Element(values)...}};
    }
    INLINE void deposit(int64* sum, double value) const {
        if (is_active && value != 0) atomicAdd(reinterpret_cast<uint64*>(sum), llrint(value));
    }
    INLINE void deposit(int* sum, double value) const {
        if (is_active && value != 0) atomicAdd(sum, __double2int_rn(value));
    }

    INLINE void put_packed_position(const double (&part)[5]) const {
        PackedPosition::of(part, launch.per_unit).store(launch.next_packed_positions, launch.packed_pitch, row);
    }
    // Ids are mapped into 1..2^32, so that only an atom that has migrated has 0.
    INLINE void put_search_position(const double (&part)[4]) const {
        const unsigned id = part[3] == 0 ? 0 : (uint64(part[3]) - 1) % 0xffffffff + 1;
        launch.search_positions[row] = {float(part[0]), float(part[1]), float(part[2]), __uint_as_float(id)};
    }
    INLINE void request_rebuild() const { atomicMin(&launch.status->rebuild_step, launch.step + 1); }
    INLINE void fault(double cause) const {
        request_rebuild();
        atomicMin(&launch.status->fault, uint64(row) << 8 | uint64(cause));
    }
};
