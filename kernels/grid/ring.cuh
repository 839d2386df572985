// The marching kernel's ring buffer of x-y planes in shared memory, which is filled asynchronously.
//
// A plane holds a tile and its halo, ordered y, field, x like the array. Planes are numbered from the first that a thread
// block reads, and plane n is in slot n % SLOTS. Each slot has two barriers: `filled` opens when its copy has arrived, and
// `drained` when every warp has read it. Warps need no other synchronization, so some load while others do arithmetic.

constexpr int WIDTH = TILE_X + 2 * MARGIN_X;
constexpr int HEIGHT = TILE_Y + 2 * REACH;
constexpr int ROW = FIELDS * WIDTH;
constexpr int PLANE_BYTES = HEIGHT * ROW * sizeof(real);

struct Ring {
    struct alignas(128) Slot {
        real value[HEIGHT * ROW];
    } slots[SLOTS];
    Barrier filled[SLOTS], drained[SLOTS];

    // Every thread calls this.
    INLINE void initialize() {
        if (threadIdx.x < SLOTS) {
            filled[threadIdx.x].initialize(BULK_COPY ? 1 : THREADS);
            drained[threadIdx.x].initialize(THREADS / WARP);
        }
        publish_barriers();
        __syncthreads();
    }

    INLINE const real* plane(unsigned number) const { return slots[number % SLOTS].value; }

    INLINE void wait_for(unsigned number) { filled[number % SLOTS].wait(number / SLOTS); }

    // Signals that this warp has finished reading a plane.
    INLINE void release(unsigned number) {
        __syncwarp();
        if (threadIdx.x % WARP == 0) drained[number % SLOTS].arrive();
    }

    // Starts to copy a plane, once its slot is free. Every thread calls this.
    INLINE void fetch(unsigned number, const Launch& launch, const TensorMap& map, const int (&corner)[3]) {
        if (BULK_COPY && in_all_lanes(threadIdx.x >= WARP)) return;
        const unsigned slot = number % SLOTS;
        if (number >= SLOTS) drained[slot].wait(number / SLOTS - 1);
        const int z = corner[2] - REACH + int(number);
        if constexpr (BULK_COPY) {
            // The tensor map's indices count from the array's first ghost, so the tile's corner addresses its halo.
            if (threadIdx.x == 0) copy_box<PLANE_BYTES>(&slots[slot], map, corner[0], corner[1], z + REACH, filled[slot]);
        } else {
            copy_by_threads(slot, launch, corner[0] - MARGIN_X, corner[1] - REACH, z);
        }
    }

    // Each thread copies 16 bytes at a time. Rows beyond the array are read from its last row, and are never used.
    INLINE void copy_by_threads(unsigned slot, const Launch& launch, int x, int y, int z) {
        constexpr int PIECE = 16 / sizeof(real);
        for (int element = threadIdx.x * PIECE; element < HEIGHT * ROW; element += THREADS * PIECE) {
            const int at[3] = {x + element % WIDTH, min(y + element / ROW, launch.size[1] + REACH - 1), z};
            const real* from = launch.source + launch.offset(at) + element % ROW / WIDTH * launch.field_stride();
            copy_16_bytes(slots[slot].value + element, from);
        }
        filled[slot].arrive_after_copies();
    }
};
