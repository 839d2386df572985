// A ring of planes in shared memory, filled asynchronously.
//
// A plane holds a tile and its margins, ordered y, field, x like the array. Planes are numbered from
// the first that a thread block reads, and plane n lives in slot n % SLOTS. Each slot has two
// barriers: `filled` opens when its copy has landed, and `drained` when every warp is done with it.
// Warps therefore drift apart, and some load while others do arithmetic.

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

    // Says that this warp reads a plane no more.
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
            // The map's indices count from the array's margins.
            if (threadIdx.x == 0) copy_box<PLANE_BYTES>(&slots[slot], map, corner[0], corner[1], z + REACH, filled[slot]);
        } else {
            copy_by_threads(slot, launch, corner[0] - MARGIN_X, corner[1] - REACH, z);
        }
    }

    // Each thread copies 16 bytes at a time. Rows past the array repeat its last, and no stored point reads them.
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
