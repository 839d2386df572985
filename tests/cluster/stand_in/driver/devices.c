/* The GPUs, their contexts, and peer access. */

#include "stand_in.h"

typedef struct {
    const char *name;
    int architecture, multiprocessors, shared_kib;
} Model;

static const Model MODELS[] = {
    {"H100", 90, 132, 227}, {"V100", 70, 80, 96}, {"A100", 80, 108, 163}, {"L40", 89, 142, 99},
};

/* The primary contexts come first, in the order of their GPUs. */
static Context contexts[MOST_CONTEXTS];
static int context_count = MOST_GPUS;

__thread Context *current;

static const Model *model(void) {
    for (int n = 0; n < LENGTH(MODELS); ++n) {
        if (is_set_to("MODEL", MODELS[n].name)) return &MODELS[n];
    }
    return &MODELS[0];
}

int shared_memory(void) { return model()->shared_kib << 10; }

void require_current(const Context *owner, const char *what) {
    if (!owner || owner != current) violation("%s is used under another context than its own", what);
    else if (!owner->users) violation("%s is used after its context was destroyed", what);
}

static uint64_t bit_of(const Context *context) { return (uint64_t)1 << (context - contexts); }

bool has_peer_access(const Context *from, const Context *to) { return from->peers & bit_of(to); }

API int cuInit(unsigned flags) {
    CALL;
    return setting("GPUS", 0) ? setting("INIT_STATUS", SUCCESS) : NO_DEVICE;
}

API int cuDriverGetVersion(int *version) {
    *version = setting("DRIVER", 13000);
    return SUCCESS;
}

API int cuGetErrorString(int status, const char **text) {
    *text = "the stand-in refuses";
    return SUCCESS;
}

API int cuDeviceGetCount(int *count) {
    *count = setting("GPUS", 0);
    return SUCCESS;
}

API int cuDeviceGet(int *gpu, int ordinal) {
    *gpu = ordinal;
    return ordinal < setting("GPUS", 0) ? SUCCESS : INVALID_VALUE;
}

API int cuDeviceGetName(char *name, int bytes, int gpu) {
    snprintf(name, bytes, "Stand-in %s", model()->name);
    return SUCCESS;
}

API int cuDeviceGetUuid_v2(char uuid[16], int gpu) {
    memset(uuid, gpu + 1, 16);
    return SUCCESS;
}

/* No real device has this address, so no processor is near these GPUs. */
API int cuDeviceGetPCIBusId(char *address, int bytes, int gpu) {
    snprintf(address, bytes, "FFFF:%02X:00.0", gpu);
    return SUCCESS;
}

API int cuDeviceGetAttribute(int *value, int attribute, int gpu) {
    enum { MULTIPROCESSORS = 16, COMPUTE_MODE = 20, THREADS = 39, MAJOR = 75, MINOR = 76, SHARED_MEMORY = 97 };
    enum { MPS = 133, EXCLUSIVE_PROCESS = 3 };
    switch (attribute) {
        case MULTIPROCESSORS: *value = model()->multiprocessors; break;
        case COMPUTE_MODE: *value = setting("EXCLUSIVE", 0) ? EXCLUSIVE_PROCESS : 0; break;
        case MPS: *value = setting("MPS", 0); break;
        case THREADS: *value = 2048; break;
        case MAJOR: *value = model()->architecture / 10; break;
        case MINOR: *value = model()->architecture % 10; break;
        case SHARED_MEMORY: *value = shared_memory(); break;
        default: give_up("an attribute is not known");
    }
    return SUCCESS;
}

static int retain(Context **result, Context *context, int gpu) {
    int *process = &job->process_on_gpu[gpu];
    if (setting("EXCLUSIVE", 0) && *process && *process != getpid()) return DEVICE_UNAVAILABLE;
    *process = getpid();
    context->gpu = gpu;
    if (context->users++ == 0) ++*counter(*counter("MPI_Init_thread") ? "contexts after MPI" : "contexts before MPI");
    *result = context;
    return SUCCESS;
}

static int release(Context *context) {
    if (--context->users > 0) return SUCCESS;
    if (context->is_used_by_mpi && !*counter("MPI_Finalize")) violation("a context that MPI has used is destroyed");
    context->peers = 0;
    return SUCCESS;
}

API int cuDevicePrimaryCtxRetain(Context **context, int gpu) {
    CALL;
    return retain(context, &contexts[gpu], gpu);
}

API int cuDevicePrimaryCtxRelease_v2(int gpu) {
    CALL;
    return release(&contexts[gpu]);
}

API int cuCtxCreate_v2(Context **context, unsigned flags, int gpu) {
    CALL;
    if (context_count == MOST_CONTEXTS) give_up("too many contexts");
    current = &contexts[context_count++];
    return retain(context, current, gpu);
}

API int cuCtxDestroy_v2(Context *context) {
    CALL;
    return release(context);
}

/* This comes before almost every other call, and is not counted. */
API int cuCtxSetCurrent(Context *context) {
    current = context;
    return SUCCESS;
}

API int cuCtxEnablePeerAccess(Context *peer, unsigned flags) {
    CALL;
    if (peer->gpu == current->gpu || is_set_to("PEERS", "refused")) return PEER_ACCESS_UNSUPPORTED;
    if (has_peer_access(current, peer)) return PEER_ACCESS_ALREADY_ENABLED;
    current->peers |= bit_of(peer);
    return SUCCESS;
}

API int cuCtxDisablePeerAccess(Context *peer) {
    CALL;
    if (!has_peer_access(current, peer)) return PEER_ACCESS_NOT_ENABLED;
    current->peers &= ~bit_of(peer);
    return SUCCESS;
}
