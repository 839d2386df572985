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

struct alignas(64) TensorMap {
    uint64 opaque[16];
};

INLINE unsigned shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

// PTX's `mbarrier`. It opens once per round, and `wait` names a round by its parity.
struct Barrier {
    uint64 state;

    INLINE void initialize(int arrivals) {
        asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared_address(this)), "r"(arrivals) : "memory");
    }

    INLINE void arrive() { asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(shared_address(this)) : "memory"); }

    // A whole warp calls this. Its vote tells the compiler that the warp stays together, which keeps
    // loop counters and addresses in the uniform registers.
    INLINE void wait(unsigned round) {
        unsigned open;
        do {
            asm volatile(
#if __CUDA_ARCH__ >= 900
                "{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
#else
                "{ .reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
#endif
                : "=r"(open)
                : "r"(shared_address(this)), "r"(round & 1)
                : "memory");
        } while (!__all_sync(ALL_LANES, open));
    }
};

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
#if __CUDA_ARCH__ >= 900
        asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
#endif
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
        if (BULK_COPY && __all_sync(ALL_LANES, threadIdx.x >= WARP)) return;
        const unsigned slot = number % SLOTS;
        if (number >= SLOTS) drained[slot].wait(number / SLOTS - 1);
        const int z = corner[2] - REACH + int(number);
        if constexpr (BULK_COPY) {
            if (threadIdx.x == 0) copy_in_bulk(slot, map, corner[0], corner[1], z + REACH);
        } else {
            copy_by_threads(slot, launch, corner[0] - MARGIN_X, corner[1] - REACH, z);
        }
    }

    // One instruction of the tensor memory accelerator. Its indices count from the array's margins.
    INLINE void copy_in_bulk(unsigned slot, const TensorMap& map, int x, int y, int z) {
#if __CUDA_ARCH__ >= 900
        const unsigned barrier = shared_address(&filled[slot]);
        asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(barrier), "n"(PLANE_BYTES) : "memory");
        asm volatile(
            "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, 0, %3, %4}], [%5];" ::"r"(
                shared_address(&slots[slot])),
            "l"(&map), "r"(x), "r"(y), "r"(z), "r"(barrier)
            : "memory");
#endif
    }

    // 16 bytes per thread at a time. Rows past the array repeat its last, and no stored point reads them.
    INLINE void copy_by_threads(unsigned slot, const Launch& launch, int x, int y, int z) {
        constexpr int PIECE = 16 / sizeof(real);
        for (int element = threadIdx.x * PIECE; element < HEIGHT * ROW; element += THREADS * PIECE) {
            const int at[3] = {x + element % WIDTH, min(y + element / ROW, launch.size[1] + REACH - 1), z};
            const real* from = launch.source + launch.offset(at) + element % ROW / WIDTH * launch.field_stride();
            asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(slots[slot].value + element)), "l"(from)
                         : "memory");
        }
        asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(shared_address(&filled[slot])) : "memory");
    }
};
