// What all particle kernels share: packed positions, the layout of neighbour lists, bins, and a block's status.
//
// platform.cuh and generated constants come before this file: MIXED, TYPE_BITS, LINKS, THREADS, the numbers of the
// columns, and PRUNED_LISTS. A list entry has an atom's row, and a bonded partner's label in its top bits.
//
// The argument structures of all these kernels are those of the same name in src/particles/backend.rs or gpu/mod.rs,
// where their members are described. Tests assert that the two layouts agree.

constexpr unsigned ROW_MASK = (1u << LABEL_SHIFT) - 1;

// Each member is all ones until a kernel lowers it with atomicMin.
struct BlockStatus {
    uint64 rebuild_step, fault, list_overflow, missing_partner, pruned_overflow[PRUNED_LISTS];
};

INLINE unsigned thread_number() { return blockIdx.x * THREADS + threadIdx.x; }

// x * factor, rounded to an integer modulo 2^32. Adding 1.5 * 2^52 leaves that in the low word.
INLINE unsigned wrapped_integer(double x, double factor) { return __double2loint(fma(x, factor, 6755399441055744.0)); }

// Adjacent entries that one instruction loads or stores. The compiler does not join them by itself.
template <class Element, int COUNT>
struct alignas(COUNT * sizeof(Element)) Piece {
    Element part[COUNT];
};

// The number of entries in the largest aligned piece, of at most 16 bytes, that divides a row of WIDTH entries.
template <class Element, int WIDTH>
constexpr int IN_PIECE = ((WIDTH * sizeof(Element) | 16) & -(WIDTH * sizeof(Element) | 16)) / sizeof(Element);

// What an atom reads of a neighbour: its position, its type and one scalar. src/particles/cpu/positions.rs describes
// the bits of both forms.
template <bool FIXED_POINT>
struct PackedPositionOf;

// The form in f64. Two planes of 16-byte records conflict less in the banks of L1 than one of 32 bytes.
template <>
struct PackedPositionOf<false> {
    static constexpr int64 TYPE_MASK = (1 << TYPE_BITS) - 1;
    double2 xy, zw;

    INLINE static PackedPositionOf load(const void* array, uint64 pitch, unsigned row) {
        const double2* first = static_cast<const double2*>(array);
        return {first[row], first[pitch + row]};
    }
    INLINE void store(void* array, uint64 pitch, unsigned row) const {
        static_cast<double2*>(array)[row] = xy;
        static_cast<double2*>(array)[pitch + row] = zw;
    }
    INLINE static PackedPositionOf of(const double (&part)[5], double) {
        const int64 typed = __double_as_longlong(part[3]) & ~TYPE_MASK | int64(part[4]);
        return {{part[0], part[1]}, {part[2], __longlong_as_double(typed)}};
    }
    INLINE PackedPositionOf moved(const double (&by)[3], double) const { return {{xy.x + by[0], xy.y + by[1]}, {zw.x + by[2], zw.y}}; }
    INLINE int type() const { return __double2loint(zw.y) & TYPE_MASK; }
    INLINE double scalar() const { return __longlong_as_double(__double_as_longlong(zw.y) & ~TYPE_MASK); }
    template <class real>
    INLINE void offset_to(const PackedPositionOf& other, real, real (&offset)[3]) const {
        offset[0] = other.xy.x - xy.x;
        offset[1] = other.xy.y - xy.y;
        offset[2] = other.zw.x - zw.x;
    }
};

// The form in fixed point, for mixed precision.
template <>
struct PackedPositionOf<true> {
    static constexpr int AXIS_BITS = (TYPE_BITS + 2) / 3;
    static constexpr unsigned AXIS_MASK = (1 << AXIS_BITS) - 1;
    uint4 bits;

    INLINE static PackedPositionOf load(const void* array, uint64, unsigned row) {
        return {static_cast<const uint4*>(array)[row]};
    }
    INLINE void store(void* array, uint64, unsigned row) const { static_cast<uint4*>(array)[row] = bits; }
    INLINE static unsigned to_units(double x, double per_unit) {
        return wrapped_integer(x, per_unit * (1.0 / (1 << AXIS_BITS))) << AXIS_BITS;
    }
    INLINE static PackedPositionOf of(const double (&part)[5], double per_unit) {
        const auto axis = [&](int a) { return to_units(part[a], per_unit) | unsigned(part[4]) >> a * AXIS_BITS & AXIS_MASK; };
        return {{axis(0), axis(1), axis(2), __float_as_uint(float(part[3]))}};
    }
    INLINE PackedPositionOf moved(const double (&by)[3], double per_unit) const {
        return {{bits.x + to_units(by[0], per_unit), bits.y + to_units(by[1], per_unit), bits.z + to_units(by[2], per_unit), bits.w}};
    }
    INLINE int type() const {
        return bits.x & AXIS_MASK | (bits.y & AXIS_MASK) << AXIS_BITS | (bits.z & AXIS_MASK) << 2 * AXIS_BITS;
    }
    INLINE float scalar() const { return __uint_as_float(bits.w); }
    template <class real>
    INLINE void offset_to(const PackedPositionOf& other, real unit, real (&offset)[3]) const {
        offset[0] = real(int(other.bits.x - bits.x)) * unit;
        offset[1] = real(int(other.bits.y - bits.y)) * unit;
        offset[2] = real(int(other.bits.z - bits.z)) * unit;
    }
};

using PackedPosition = PackedPositionOf<MIXED>;

// The index of the first group of an atom's list. The lists of a warp's atoms are interleaved in groups of four
// entries, so that the warp reads 512 contiguous bytes at a time.
INLINE uint64 first_group(unsigned row, unsigned groups) { return uint64(row / WARP) * groups * WARP + row % WARP; }

struct SendRegion {
    double low[3], high[3], shift[3];
    uint64 destination;
};

// Bins are numbered with x fastest. Along y and z the lattice indices wrap around the table.
struct Bins {
    float per_length[3];
    int first[3], count[3];

    INLINE int along(int axis, float x) const { return __float2int_rd(x * per_length[axis]); }
    INLINE int column(float x) const { return min(max(along(0, x) - first[0], 0), count[0] - 1); }
    INLINE int wrapped(int axis, int index) const {
        const int rest = (index - first[axis]) % count[axis];
        return rest < 0 ? rest + count[axis] : rest;
    }
    INLINE unsigned of(float4 position) const {
        return (wrapped(2, along(2, position.z)) * count[1] + wrapped(1, along(1, position.y))) * count[0] + column(position.x);
    }
};
