/* A strict stand-in for the CUDA driver and NVRTC, with which the solver runs on several GPUs where there is none.

   It moves data for real, at the moment when the work is queued, but computes no physics. It reports as a violation
   whatever a real driver would refuse, or would let go wrong only now and then. Preloaded, it also watches MPI.

   These variables set it up. Each has the prefix STAND_IN_.

   FOLDER        An empty folder for the job. It gets the file `violations`, and a file of counts from each process.
   GPUS          The number of GPUs, which all ranks see. The default is none.
   MODEL         V100, A100, L40 or, by default, H100.
   DRIVER        The driver's version of CUDA, by default 13000.
   NVRTC         NVRTC's major version, by default 13.
   INIT_STATUS   What cuInit returns.
   EXCLUSIVE     If 1, a GPU serves one process only.
   MPS           If 1, the GPUs say that they run under MPS.
   PEERS         What goes wrong when a GPU reaches another's memory: `refused`, `dropped`,
                 `corrupted-by-engines` or `corrupted-by-kernels`.
   IPC           The same for the memory of another process, or `refused-on-gpu-0`.
   KERNELS       If `dropped`, the kernel of `solver doctor` does nothing.
   BAD_SOURCE    NVRTC fails on a source that holds this text.
   INTERIOR      The number of each block's atoms that count as interior ones, by default none.
   CUDA_AWARE    If 1, MPI takes a GPU's addresses.
   SIGNALS       If `refused`, streams cannot write to counters.
   IGNORE        `waits` of streams, their waits for `signals`, or `queries` of events then order nothing, so that
                 races must be reported. */

#define _GNU_SOURCE
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define API __attribute__((visibility("default")))
#define LENGTH(array) (int)(sizeof(array) / sizeof *(array))

/* The values of CUresult. */
enum {
    SUCCESS = 0,
    INVALID_VALUE = 1,
    DEVICE_UNAVAILABLE = 46,
    NO_DEVICE = 100,
    INVALID_CONTEXT = 201,
    PEER_ACCESS_UNSUPPORTED = 217,
    NOT_READY = 600,
    PEER_ACCESS_ALREADY_ENABLED = 704,
    PEER_ACCESS_NOT_ENABLED = 705,
    NOT_SUPPORTED = 801,
};

enum { MOST_GPUS = 16, MOST_CONTEXTS = 64, MOST_STREAMS = 512, MOST_ALLOCATIONS = 2048, MOST_ACCESSES = 4096 };
enum { MOST_SIGNALS = 4096 };

typedef struct {
    int gpu, users;
    uint64_t peers; /* A bit for each context whose memory this one may reach. */
    int streams;
    bool is_used_by_mpi;
} Context;

/* A vector clock: for each stream of the job, how many of its operations are known to have ended. */
typedef struct {
    uint32_t ended[MOST_STREAMS];
} Clock;

typedef struct Kernel Kernel;

typedef struct {
    Context *context;
    int number;  /* Its place in a clock. */
    Clock clock; /* What will have ended when its latest operation has. */
    const Kernel *latest_kernel;
} Stream;

/* Layers of rows of bytes. */
typedef struct {
    size_t first, bytes, rows, row_pitch, layers, layer_pitch;
} Box;

/* Atomic operations do not conflict with each other. USE stands for an access whose bytes are not known, so it
   conflicts only with freeing the memory. */
typedef enum { READ, WRITE, ATOMIC, USE } Kind;

/* An access to memory that no host has yet seen end. */
typedef struct {
    Box box; /* `first` counts from the start of the allocation. */
    Kind kind;
    int process;
    int stream;         /* A stream's number, or BY_MPI. */
    uint32_t operation; /* The number of the stream's operation, or of MPI's request. */
    char name[24];
} Access;

enum { BY_MPI = -1 };

/* Memory that one or more processes have mapped. */
typedef struct {
    int mappings, access_count;
    Access accesses[MOST_ACCESSES];
} Allocation;

/* IMPORTED is another process's GPU memory, and REGISTERED is host memory that the solver has mapped itself. */
typedef enum { ON_GPU, IMPORTED, PINNED, REGISTERED } Origin;

/* An allocation as this process sees it. */
typedef struct {
    size_t address, bytes;
    Origin origin;
    Context *context;
    Allocation *allocation;
    int file;
} Mapping;

/* A value that a stream has written to a counter, and what had ended by then. */
typedef struct {
    size_t allocation, offset;
    uint32_t value;
    Clock clock;
} Signal;

/* What all processes of a job share. It starts as zeros. */
typedef struct {
    char lock;
    /* What any host has seen end. The stand-in cannot see what ranks tell each other, so it assumes the best. */
    Clock hosts;
    uint32_t queued[MOST_STREAMS];
    bool is_stream_alive[MOST_STREAMS];
    int process_on_gpu[MOST_GPUS];
    uint64_t inodes[MOST_ALLOCATIONS]; /* Each allocation is a file in memory. An unused one has the inode 0. */
    Allocation allocations[MOST_ALLOCATIONS];
    size_t signal_count;
    Signal signals[MOST_SIGNALS]; /* A ring of the latest ones. */
} Job;

/* One launch of a kernel. */
typedef struct {
    const char *name, *source;
    Stream *stream;
    size_t threads;
    void **arguments;
} Launch;

/* A kind of kernel is known by a `mark` in its source. `run` does what the stand-in does in its place. */
struct Kernel {
    const char *name, *mark;
    void (*run)(const Launch *);
};

/* job.c */
extern Job *job;
int setting(const char *name, int fallback);
const char *text_setting(const char *name);
bool is_set_to(const char *name, const char *value);
void violation(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void give_up(const char *reason);
long *counter(const char *name);
const char *enter(const char *call);
void leave(const char **call);

/* Counts the call that it stands in, and holds the job's lock until that returns. */
#define CALL const char *call __attribute__((cleanup(leave))) = enter(__func__)

/* devices.c */
extern __thread Context *current;
void require_current(const Context *owner, const char *what);
bool has_peer_access(const Context *from, const Context *to);
int shared_memory(void);

/* streams.c */
void queue_operation(Stream *stream);
void merge(Clock *into, const Clock *other);

/* signals.c */
void raise_signal(const Stream *stream, uint32_t *counter, uint32_t value);

/* graphs.c */
void require_no_capture(const char *call);

/* memory.c */
Mapping *mapping_of(size_t address);
bool is_on_gpu(const Mapping *mapping);

/* accesses.c */
Box contiguous(size_t first, size_t bytes);
size_t row_address(Box box, size_t number);
void touch(const Stream *stream, Box box, Kind kind, const char *name);
void touch_from_kernel(const Launch *launch, Box box, Kind kind);
void begin_mpi_access(Box box, Kind kind, uint32_t request);
void end_mpi_access(size_t address, uint32_t request);
void require_unused(const Mapping *mapping);

/* copies.c */
void run_box_copies(const Launch *launch);

/* kernels.c */
long constant(const char *source, const char *name);
void use_addresses(const Launch *launch, int argument, int count);
void touch_allocation(const Launch *launch, size_t address, Kind kind);

/* grid_kernels.c and particle_kernels.c. Each list ends with a kernel without a name. */
extern const Kernel GRID_KERNELS[], PARTICLE_KERNELS[];
