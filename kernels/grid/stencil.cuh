// What every stencil kernel does with a point's results: it stores the fields and their periodic images,
// and updates the two status words of src/grid/status.rs. The results start with STORES fields, from FIRST_STORED on.

// A value's top 32 bits as a float, for a cheap test: that float is finite unless the value is huge or not finite.
INLINE float leading_bits(double value) { return __int_as_float(__double2hiint(value)); }
INLINE float leading_bits(float value) { return value; }

INLINE void store_fields(const Launch& launch, int64 offset, const real (&result)[RESULTS]) {
#pragma unroll
    for (int field = 0; field < STORES; ++field) __stcs(launch.target + offset + (FIRST_STORED + field) * launch.field_stride(), result[field]);
}

// Returns `1 << axis` if a point at `index` is also a periodic ghost along that axis, and otherwise 0.
INLINE unsigned image_bit(const Launch& launch, int axis, int index) {
    return (index < launch.image_depth[axis] || index >= launch.size[axis] - launch.image_depth[axis]) << axis;
}

// Stores the periodic ghosts of a point: one for each non-empty subset of the bit mask `axes`.
INLINE void store_images(const Launch& launch, const int (&at)[3], unsigned axes, const real (&result)[RESULTS]) {
    for (unsigned subset = axes; subset != 0; subset = (subset - 1) & axes) {
        int image[3];
        for (int axis = 0; axis < 3; ++axis) {
            const int period = at[axis] < launch.image_depth[axis] ? launch.size[axis] : -launch.size[axis];
            image[axis] = at[axis] + (subset >> axis & 1 ? period : 0);
        }
        store_fields(launch, launch.offset(image), result);
    }
}

// Reports the first stored field that is not finite. The usual case costs one fused multiply-add per field.
INLINE void check_finite(const Launch& launch, const int (&at)[3], const real (&result)[RESULTS]) {
    float zero_if_finite = 0;
#pragma unroll
    for (int field = 0; field < STORES; ++field) zero_if_finite = fmaf(leading_bits(result[field]), 0, zero_if_finite);
    if (zero_if_finite == 0) return;
    int first = STORES;
#pragma unroll
    for (int field = STORES - 1; field >= 0; --field) first = isfinite(result[field]) ? first : field;
    if (first < STORES) report_fault(launch, at, FIRST_STORED + first);
}

// The largest signal speed that a thread has met. The speed follows the fields among the results.
struct LargestSpeed {
    int64 word = 0;

    INLINE void offer(const real (&result)[RESULTS]) {
        if constexpr (HAS_SPEED) word = max(word, __double_as_longlong(result[HAS_SPEED * STORES]) & LARGEST_WORD);
    }

    // Every thread of a warp calls this.
    INLINE void report(const Launch& launch) const {
        if constexpr (HAS_SPEED) {
            const int64 most = warp_max(word);
            if (threadIdx.x % WARP == 0) raise(launch, SPEED_WORD, most);
        }
    }
};
