/* Counters in pinned memory, by which the streams of different processes wait for each other.

   The stand-in does all work when it is queued, so here it is the host that waits for a counter. A process that queues
   a wait before the signal that it depends on therefore hangs, as it may with a real driver. */

#include "stand_in.h"
#include <sched.h>

enum { WAIT_FOR_32_BITS = 1 };

/* A CUstreamBatchMemOpParams. */
typedef struct {
    int operation;
    uint32_t *counter;
    uint32_t value, unused[7];
} MemoryOperation;

static Signal signal_at(const uint32_t *counter, uint32_t value) {
    const Mapping *mapping = mapping_of((size_t)counter);
    if (!mapping || is_on_gpu(mapping)) give_up("a counter is not in pinned memory");
    return (Signal){mapping->allocation - job->allocations, (size_t)counter - mapping->address, value};
}

void raise_signal(const Stream *stream, uint32_t *counter, uint32_t value) {
    Signal *signal = &job->signals[job->signal_count++ % MOST_SIGNALS];
    *signal = signal_at(counter, value);
    signal->clock = stream->clock;
    touch(stream, contiguous((size_t)counter, sizeof *counter), USE, "a signal");
    __atomic_store_n(counter, value, __ATOMIC_RELEASE);
}

API int cuStreamWriteValue32_v2(Stream *stream, uint32_t *counter, uint32_t value, unsigned flags) {
    CALL;
    if (is_set_to("SIGNALS", "refused")) return NOT_SUPPORTED;
    if (flags != 0) violation("a signal without a memory barrier may overtake earlier work");
    queue_operation(stream);
    raise_signal(stream, counter, value);
    return SUCCESS;
}

static const Clock *clock_of(Signal wanted) {
    for (size_t age = 1; age <= MOST_SIGNALS && age <= job->signal_count; ++age) {
        const Signal *signal = &job->signals[(job->signal_count - age) % MOST_SIGNALS];
        if (signal->allocation == wanted.allocation && signal->offset == wanted.offset && signal->value == wanted.value) {
            return &signal->clock;
        }
    }
    give_up("a signal is awaited that no stream has raised lately");
}

API int cuStreamBatchMemOp_v2(Stream *stream, unsigned count, const MemoryOperation *waits, unsigned flags) {
    for (const MemoryOperation *wait = waits; wait < waits + count; ++wait) {
        if (wait->operation != WAIT_FOR_32_BITS) give_up("a batch has an operation that is not a wait");
        while ((int32_t)(__atomic_load_n(wait->counter, __ATOMIC_ACQUIRE) - wait->value) < 0) sched_yield();
    }
    CALL;
    queue_operation(stream);
    for (const MemoryOperation *wait = waits; wait < waits + count && !is_set_to("IGNORE", "signals"); ++wait) {
        merge(&stream->clock, clock_of(signal_at(wait->counter, wait->value)));
    }
    return SUCCESS;
}
