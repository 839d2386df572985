// Reduces the step that needs new lists, and some totals, over the blocks of a node, in two launches of one warp.
//
// With POSTS, a block copies its values to its record in pinned host memory and then raises the record's counter. Once
// all counters are raised, the second launch reads every record. All blocks combine them in the same order, and so get
// the same bits. Lane n takes total n.

struct alignas(RECORD_BYTES) Record {
    unsigned counter;
    uint64 rebuild_step;
    double totals[WARP];
};

struct BlockReduction {
    BlockStatus* status;
    double* totals;
    Record* records;  // The block's own for a post, and else the first.
    unsigned record_count, total_count, largest, round;
};

extern "C" __global__ void kernel(const __grid_constant__ BlockReduction reduction) {
    wait_without_early_release();
    const unsigned lane = threadIdx.x;
    if constexpr (POSTS) {
        Record& own = *reduction.records;
        if (lane < reduction.total_count) own.totals[lane] = reduction.totals[lane];
        if (lane == 0) own.rebuild_step = reduction.status->rebuild_step;
        __threadfence_system();
        __syncwarp();
        if (lane == 0) *static_cast<volatile unsigned*>(&own.counter) = reduction.round;
    } else {
        // The loads are independent, so that several cross the link to the host at once.
        constexpr unsigned AT_ONCE = 8;
        uint64 rebuild_step = ~uint64(0);
        double total = 0;
        for (unsigned first = 0; first < reduction.record_count; first += AT_ONCE) {
            uint64 steps[AT_ONCE];
            double parts[AT_ONCE];
#pragma unroll
            for (unsigned n = 0; n < AT_ONCE; ++n) {
                const bool exists = first + n < reduction.record_count;
                const Record* record = reduction.records + first + n;
                steps[n] = exists ? __ldcv(&record->rebuild_step) : ~uint64(0);
                parts[n] = exists && lane < reduction.total_count ? __ldcv(record->totals + lane) : 0;
            }
#pragma unroll
            for (unsigned n = 0; n < AT_ONCE; ++n) {
                rebuild_step = min(rebuild_step, steps[n]);
                total = reduction.largest >> lane & 1 ? fmax(total, parts[n]) : total + parts[n];
            }
        }
        if (lane < reduction.total_count) reduction.totals[lane] = total;
        // A block with a fault keeps its step, which the error message names.
        if (lane == 0 && reduction.status->fault == ~uint64(0)) reduction.status->rebuild_step = rebuild_step;
    }
}
