/* Modules and launches. A module has one kernel, whose kind is told from its source. */

#include "stand_in.h"

typedef struct {
    Context *context;
    const Kernel *kernel;
    char *source;
    unsigned shared_bytes;
} Module;

/* The start of a CUlaunchConfig. */
typedef struct {
    unsigned grid[3], block[3], shared_bytes;
    Stream *stream;
} LaunchConfig;

/* The value of a `constexpr int` in a kernel's source, or 0 if it has none of that name. */
long constant(const char *source, const char *name) {
    char text[64];
    const int length = snprintf(text, sizeof text, " %s = ", name);
    const char *found = strstr(source, text);
    return found ? strtol(found + length, NULL, 10) : 0;
}

/* Notes that a kernel uses the memory of each address among the first `count` words of an argument. */
void use_addresses(const Launch *launch, int argument, int count) {
    const size_t *words = launch->arguments[argument];
    for (int n = 0; n < count; ++n) {
        const Mapping *mapping = mapping_of(words[n]);
        if (mapping) touch_from_kernel(launch, contiguous(mapping->address, mapping->bytes), USE);
    }
}

/* kernels/check.cu */
static void run_check(const Launch *launch) {
    double *results = *(double **)launch->arguments[0];
    touch_from_kernel(launch, contiguous((size_t)results, launch->threads * sizeof *results), WRITE);
    if (is_set_to("KERNELS", "dropped")) return;
    for (size_t n = 0; n < launch->threads; ++n) results[n] = n * n + 0.5;
}

/* Notes an access to the whole allocation that holds an address, if there is one. */
void touch_allocation(const Launch *launch, size_t address, Kind kind) {
    const Mapping *mapping = mapping_of(address);
    if (mapping) touch_from_kernel(launch, contiguous(mapping->address, mapping->bytes), kind);
}

/* kernels/fft.cu transforms whole allocations: the complex values, and the reals if it is compiled for those. */
static void run_transform(const Launch *launch) {
    const size_t *words = launch->arguments[0];
    use_addresses(launch, 0, 5);
    for (int n = 0; n <= constant(launch->source, "IS_REAL"); ++n) touch_allocation(launch, words[n], WRITE);
}

static const Kernel OTHER_KERNELS[] = {
    {"the box copy", "copy_piece", run_box_copies},
    {"the test kernel", "kernel(double* results)", run_check},
    {"a transform", "Complex* twiddles", run_transform},
    {0},
};

static const Kernel *kind_of(const char *source) {
    const Kernel *lists[] = {GRID_KERNELS, PARTICLE_KERNELS, OTHER_KERNELS};
    for (int n = 0; n < LENGTH(lists); ++n) {
        for (const Kernel *kernel = lists[n]; kernel->name; ++kernel) {
            if (strstr(source, kernel->mark)) return kernel;
        }
    }
    give_up("a kernel is in none of its lists");
}

API int cuModuleLoadData(Module **module, const char *image) {
    CALL;
    *module = malloc(sizeof **module);
    **module = (Module){.context = current, .kernel = kind_of(image), .source = strdup(image)};
    return SUCCESS;
}

API int cuModuleUnload(Module *module) {
    CALL;
    require_current(module->context, "a module");
    free(module->source);
    free(module);
    return SUCCESS;
}

API int cuModuleGetFunction(Module **function, Module *module, const char *name) {
    *function = module;
    return SUCCESS;
}

/* The only attribute that the solver sets is the most dynamic shared memory. */
API int cuFuncSetAttribute(Module *module, int attribute, int bytes) {
    CALL;
    require_current(module->context, "a kernel");
    module->shared_bytes = bytes;
    return bytes <= shared_memory() ? SUCCESS : INVALID_VALUE;
}

API int cuFuncGetAttribute(int *value, int attribute, Module *module) {
    *value = 0;
    return SUCCESS;
}

API int cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, Module *module, int threads, size_t shared_bytes) {
    CALL;
    require_current(module->context, "a kernel");
    *blocks = 1;
    return SUCCESS;
}

/* A tensor map holds only the address of its array. The call's further arguments are left out. */
API int cuTensorMapEncodeTiled(size_t *map, int element, unsigned rank, size_t address) {
    CALL;
    const Mapping *array = mapping_of(address);
    require_current(array ? array->context : NULL, "the array of a tensor map");
    *map = address;
    return SUCCESS;
}

static int launch(Module *module, size_t threads, unsigned shared_bytes, Stream *stream, void **arguments) {
    if (threads == 0 || shared_bytes > module->shared_bytes) return INVALID_VALUE;
    queue_operation(stream);
    require_current(module->context, "a kernel");
    ++*counter(module->kernel->name);
    module->kernel->run(&(Launch){module->kernel->name, module->source, stream, threads, arguments});
    stream->latest_kernel = module->kernel;
    return SUCCESS;
}

API int cuLaunchKernel(Module *module, unsigned blocks_x, unsigned blocks_y, unsigned blocks_z, unsigned threads_x,
                       unsigned threads_y, unsigned threads_z, unsigned shared_bytes, Stream *stream, void **arguments,
                       void **extra) {
    CALL;
    return launch(module, (size_t)blocks_x * threads_x, shared_bytes, stream, arguments);
}

/* A kernel that may start early waits for the one before it by itself, so it counts as an ordinary one. */
API int cuLaunchKernelEx(const LaunchConfig *config, Module *module, void **arguments, void **extra) {
    CALL;
    return launch(module, (size_t)config->grid[0] * config->block[0], config->shared_bytes, config->stream, arguments);
}
