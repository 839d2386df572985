/* Streams and events, and the order that they give to work.

   An operation has ended for a host only once the host has waited for it, or has asked an event that follows it. So a
   wait that is missing shows in every run, however fast the real work would have been. */

#include "stand_in.h"

typedef struct {
    Context *context;
    Clock clock;
    bool was_queried;
} Event;

/* This process's streams, by their numbers in the job. One that is destroyed stays, since its work may go on. */
static Stream streams[MOST_STREAMS];

void merge(Clock *into, const Clock *other) {
    for (int n = 0; n < MOST_STREAMS; ++n) {
        if (into->ended[n] < other->ended[n]) into->ended[n] = other->ended[n];
    }
}

static void require_own(const Stream *stream) {
    if (!stream) give_up("work goes to the default stream");
    require_current(stream->context, "a stream");
    if (!job->is_stream_alive[stream->number]) violation("a stream is used after it was destroyed");
}

void queue_operation(Stream *stream) {
    require_own(stream);
    stream->clock.ended[stream->number] = ++job->queued[stream->number];
}

API int cuStreamCreateWithPriority(Stream **stream, unsigned flags, int priority) {
    CALL;
    int number = 0;
    while (job->is_stream_alive[number] || job->hosts.ended[number] < job->queued[number]) {
        if (++number == MOST_STREAMS) give_up("too many streams");
    }
    job->is_stream_alive[number] = true;
    streams[number] = (Stream){.context = current, .number = number};
    *stream = &streams[number];
    long *most = counter("most streams in a context");
    if (++current->streams > *most) *most = current->streams;
    return SUCCESS;
}

API int cuStreamDestroy_v2(Stream *stream) {
    CALL;
    require_own(stream);
    job->is_stream_alive[stream->number] = false;
    --stream->context->streams;
    return SUCCESS;
}

API int cuStreamSynchronize(Stream *stream) {
    CALL;
    require_no_capture(call);
    require_own(stream);
    merge(&job->hosts, &stream->clock);
    return SUCCESS;
}

API int cuCtxSynchronize(void) {
    CALL;
    require_no_capture(call);
    for (int n = 0; n < MOST_STREAMS; ++n) {
        if (streams[n].context == current) merge(&job->hosts, &streams[n].clock);
    }
    return SUCCESS;
}

/* The event may be of any context. */
API int cuStreamWaitEvent(Stream *stream, Event *event, unsigned flags) {
    CALL;
    require_own(stream);
    if (!is_set_to("IGNORE", "waits")) merge(&stream->clock, &event->clock);
    return SUCCESS;
}

/* The solver's host functions only sleep, so they are not called. */
API int cuLaunchHostFunc(Stream *stream, void (*function)(void *), void *argument) {
    CALL;
    queue_operation(stream);
    return SUCCESS;
}

API int cuEventCreate(Event **event, unsigned flags) {
    CALL;
    *event = calloc(1, sizeof **event);
    **event = (Event){.context = current, .was_queried = true};
    return SUCCESS;
}

API int cuEventDestroy_v2(Event *event) {
    CALL;
    require_current(event->context, "an event");
    free(event);
    return SUCCESS;
}

API int cuEventRecord(Event *event, Stream *stream) {
    CALL;
    require_own(stream);
    require_current(event->context, "an event");
    event->clock = stream->clock;
    event->was_queried = false;
    return SUCCESS;
}

/* The first query of a recording finds it unfinished, so that the solver has to poll. */
API int cuEventQuery(Event *event) {
    CALL;
    require_no_capture(call);
    if (!event->was_queried) {
        event->was_queried = true;
        return NOT_READY;
    }
    if (!is_set_to("IGNORE", "queries")) merge(&job->hosts, &event->clock);
    return SUCCESS;
}

API int cuEventSynchronize(Event *event) {
    CALL;
    require_no_capture(call);
    merge(&job->hosts, &event->clock);
    event->was_queried = true;
    return SUCCESS;
}

API int cuEventElapsedTime(float *milliseconds, Event *start, Event *end) {
    CALL;
    if (start->context != end->context) violation("events of two contexts are compared");
    *milliseconds = 1;
    return SUCCESS;
}
