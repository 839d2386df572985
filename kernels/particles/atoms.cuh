// What every particle kernel knows: the records that neighbours read of each other, and a block's status.
//
// Generated constants come before this file: MIXED, TYPE_BITS, LINKS, THREADS and the numbers of columns.
// Rows are numbered in 32 bits, and a list entry keeps the highest four for the label of a bonded partner.

#define INLINE __device__ __forceinline__

using int64 = long long;
using uint64 = unsigned long long;

constexpr int WARP = 32;
constexpr unsigned ALL_LANES = 0xffffffff;
constexpr unsigned ROW_MASK = (1u << LABEL_SHIFT) - 1;

// Each is all ones until a kernel lowers it. It mirrors `Status` in src/particles/backend.rs.
struct Status {
    uint64 halt;     // The first step whose kernels must do nothing.
    uint64 fault;    // A row, and what is wrong with it.
    uint64 longest;  // The complement of the length of a list that did not fit, and its row.
    uint64 missing;  // A row, and its link to a partner that was not found.
    uint64 overflow[KEPT_LISTS];  // The complement of the length of a kept list that did not fit.
};

// Every kernel starts with this. A small one takes microseconds, so its launch overlaps the end of the one before it.
INLINE void await_turn() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

INLINE unsigned thread_number() { return blockIdx.x * THREADS + threadIdx.x; }

// The nearest integer, modulo 2^32.
INLINE unsigned wrapped_integer(double x, double factor) { return __double2loint(fma(x, factor, 6755399441055744.0)); }

// Neighbouring entries that one instruction moves. The compiler does not join them by itself.
template <class Element, int COUNT>
struct alignas(COUNT * sizeof(Element)) Piece {
    Element part[COUNT];
};

// The most entries that the pieces of a row can have.
template <class Element, int WIDTH>
constexpr int IN_PIECE = ((WIDTH * sizeof(Element) | 16) & -(WIDTH * sizeof(Element) | 16)) / sizeof(Element);

// A position, one scalar and a type, as src/particles/cpu/sites.rs describes them.
template <bool FIXED_POINT>
struct SiteOf;

// Two arrays of 16 bytes conflict less in the banks of L1 than one of 32.
template <>
struct SiteOf<false> {
    static constexpr int64 TYPE_MASK = (1 << TYPE_BITS) - 1;
    double2 xy, zw;

    INLINE static SiteOf load(const void* sites, uint64 pitch, unsigned row) {
        const double2* first = static_cast<const double2*>(sites);
        return {first[row], first[pitch + row]};
    }
    INLINE void store(void* sites, uint64 pitch, unsigned row) const {
        static_cast<double2*>(sites)[row] = xy;
        static_cast<double2*>(sites)[pitch + row] = zw;
    }
    INLINE static SiteOf of(const double (&part)[5], double) {
        const int64 typed = __double_as_longlong(part[3]) & ~TYPE_MASK | int64(part[4]);
        return {{part[0], part[1]}, {part[2], __longlong_as_double(typed)}};
    }
    INLINE SiteOf moved(const double (&by)[3], double) const { return {{xy.x + by[0], xy.y + by[1]}, {zw.x + by[2], zw.y}}; }
    INLINE int type() const { return __double2loint(zw.y) & TYPE_MASK; }
    INLINE double scalar() const { return __longlong_as_double(__double_as_longlong(zw.y) & ~TYPE_MASK); }
    template <class real>
    INLINE void offset_to(const SiteOf& other, real, real (&offset)[3]) const {
        offset[0] = other.xy.x - xy.x;
        offset[1] = other.xy.y - xy.y;
        offset[2] = other.zw.x - zw.x;
    }
};

template <>
struct SiteOf<true> {
    static constexpr int AXIS_BITS = (TYPE_BITS + 2) / 3;
    static constexpr unsigned AXIS_MASK = (1 << AXIS_BITS) - 1;
    uint4 bits;

    INLINE static SiteOf load(const void* sites, uint64, unsigned row) {
        return {static_cast<const uint4*>(sites)[row]};
    }
    INLINE void store(void* sites, uint64, unsigned row) const { static_cast<uint4*>(sites)[row] = bits; }
    INLINE static unsigned whole(double x, double per_unit) {
        return wrapped_integer(x, per_unit * (1.0 / (1 << AXIS_BITS))) << AXIS_BITS;
    }
    INLINE static SiteOf of(const double (&part)[5], double per_unit) {
        const auto axis = [&](int a) { return whole(part[a], per_unit) | unsigned(part[4]) >> a * AXIS_BITS & AXIS_MASK; };
        return {{axis(0), axis(1), axis(2), __float_as_uint(float(part[3]))}};
    }
    INLINE SiteOf moved(const double (&by)[3], double per_unit) const {
        return {{bits.x + whole(by[0], per_unit), bits.y + whole(by[1], per_unit), bits.z + whole(by[2], per_unit), bits.w}};
    }
    INLINE int type() const {
        return bits.x & AXIS_MASK | (bits.y & AXIS_MASK) << AXIS_BITS | (bits.z & AXIS_MASK) << 2 * AXIS_BITS;
    }
    INLINE float scalar() const { return __uint_as_float(bits.w); }
    template <class real>
    INLINE void offset_to(const SiteOf& other, real unit, real (&offset)[3]) const {
        offset[0] = real(int(other.bits.x - bits.x)) * unit;
        offset[1] = real(int(other.bits.y - bits.y)) * unit;
        offset[2] = real(int(other.bits.z - bits.z)) * unit;
    }
};

using Site = SiteOf<MIXED>;

// The lists of a warp's atoms are interleaved in groups of four entries, so that it reads 512 bytes in a row.
INLINE uint64 first_group(unsigned row, unsigned groups) { return uint64(row / WARP) * groups * WARP + row % WARP; }

// It mirrors `Zone` in src/particles/backend.rs.
struct Zone {
    double low[3], high[3], shift[3];
    uint64 destination;
};

// It mirrors `Bins` there.
struct Bins {
    float per_length[3];
    int first[3], count[3];

    INLINE int along(int axis, float x) const { return __float2int_rd(x * per_length[axis]); }
    INLINE int column(float x) const { return min(max(along(0, x) - first[0], 0), count[0] - 1); }
    INLINE int folded(int axis, int index) const {
        const int rest = (index - first[axis]) % count[axis];
        return rest < 0 ? rest + count[axis] : rest;
    }
    INLINE unsigned of(float4 mark) const {
        return (folded(2, along(2, mark.z)) * count[1] + folded(1, along(1, mark.y))) * count[0] + column(mark.x);
    }
};
