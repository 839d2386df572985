// What the generated code of a pass calls: its inputs and its outputs.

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

// The entries of an atom's kept list lie in a row, and so do their notes.
struct Kept {
    unsigned* entries;
    void* notes;
    unsigned* lengths;
    uint64 room;
};

// It mirrors `Listed` in src/particles/gpu/mod.rs.
struct Listed {
    const uint4* lists;
    const unsigned* lengths;
    const unsigned* partners;
    double* partial_sums;
    Kept kept[KEPT_LISTS];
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
    bool is_own;  // Threads beyond the last row repeat its loops, so that whole warps can vote.
    double gathered[GATHERED];

    INLINE double& column(int number) const { return launch.columns[number * launch.pitch + row]; }
    INLINE Site site(unsigned of) const { return Site::load(launch.sites, launch.site_pitch, of); }
    INLINE bool member(int group) const { return unsigned(column(GROUPS)) >> group & 1; }
    INLINE double random(double seed, double offset, uint64 stream) const {
        const uint64 counter = launch.step + uint64(offset);
        const uint64 key = key_with(key_with(key_with(key_with(0, uint64(seed)), stream), counter), uint64(column(ID)));
        return double(key >> 11) * 0x1p-53;
    }

    // An entry of a table with WIDTH side by side, or with 1 in each of its columns. No index can leave the table.
    template <class Element, int WIDTH>
    INLINE Element* entry(int table, unsigned index, int number) const {
        const Table& own = launch.tables[table];
        const uint64 first = uint64(min(index, own.rows - 1)) * WIDTH;
        return static_cast<Element*>(own.first) + first + number * (WIDTH == 1 ? uint64(own.pitch) : 1);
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
        if (is_own && value != 0) atomicAdd(reinterpret_cast<uint64*>(sum), llrint(value));
    }
    INLINE void deposit(int* sum, double value) const {
        if (is_own && value != 0) atomicAdd(sum, __double2int_rn(value));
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
