// What the kernels of particle-mesh Ewald share. src/particles/forces/mesh/kernels.rs defines `real` and `FixedPoint`.

#define EACH(index, count) _Pragma("unroll") for (int index = 0; index < (count); ++index)

// It mirrors `Cancellation` in src/fft/mod.rs, and always has an address.
struct Cancellation {
    const uint64* number;
    uint64 limit;

    INLINE bool is_raised() const { return *number <= limit; }
};

