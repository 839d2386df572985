/* The kernels of kernels/particles. Most are checked only for the owners of their addresses.

   No force is computed, so atoms stay where they are. But they survive each sort, and the right ones are counted as
   ghosts, so that the messages of a job have their real sizes. */

#include "stand_in.h"
#include <math.h>

enum { TABLE_SLOTS = 20 };

/* These mirror the structs of src/particles/backend.rs. */
typedef struct {
    double *first;
    uint32_t rows, pitch;
} TableView;

typedef struct {
    double *columns;
    size_t pitch, other_words[11];
    uint32_t first_row, end_row;
    TableView tables[TABLE_SLOTS];
} PassLaunch;

typedef struct {
    double low[3], high[3], shift[3];
    uint64_t destination;
} SendRegion;

typedef struct {
    const double *columns;
    size_t pitch;
    const SendRegion *regions;
    double origin[3], reciprocal[3][3], inner[2][3], margins[3];
    uint32_t rows, region_count;
} RegionSelection;

typedef struct {
    void *status;
    double *totals;
    size_t records;
    uint32_t record_count, total_count, largest, round;
} BlockReduction;

static void run_bin_sort(const Launch *launch) { use_addresses(launch, 0, 6); }

static size_t column_count(const double *first, size_t pitch) {
    return mapping_of((size_t)first)->bytes / sizeof *first / pitch;
}

/* The pass that follows a sort brings the atoms back from the spare columns. Here they keep their order. */
static void run_pass(const Launch *launch) {
    const PassLaunch *pass = launch->arguments[0];
    const Kernel *latest = launch->stream->latest_kernel;
    use_addresses(launch, 0, sizeof *pass / sizeof(size_t));
    if (!latest || latest->run != run_bin_sort) return;
    const size_t columns = column_count(pass->columns, pass->pitch), bytes = pass->end_row * sizeof(double);
    for (const TableView *table = pass->tables; table < pass->tables + TABLE_SLOTS; ++table) {
        if (table->pitch == 0 || column_count(table->first, table->pitch) != columns) continue;
        for (size_t column = 0; column < columns; ++column) {
            memcpy(pass->columns + column * pass->pitch, table->first + column * table->pitch, bytes);
        }
    }
}

static bool lies_in(const SendRegion *region, const double fraction[3], const double margins[3]) {
    for (int axis = 0; axis < 3; ++axis) {
        if (fraction[axis] + margins[axis] < region->low[axis]) return false;
        if (fraction[axis] - margins[axis] >= region->high[axis]) return false;
    }
    return true;
}

/* Counts the ghosts for each destination. The first three columns hold the atoms' positions. No atom migrates: that
   selection is known by its regions, which have no margins. */
static void run_selection(const Launch *launch) {
    const RegionSelection *selection = launch->arguments[0];
    uint32_t *cursors = *(uint32_t **)launch->arguments[1];
    use_addresses(launch, 0, 3);
    use_addresses(launch, 2, 1);
    touch_from_kernel(launch, contiguous((size_t)cursors, sizeof *cursors), WRITE);
    if (selection->margins[0] == 0) return;
    for (size_t row = 0; row < selection->rows; ++row) {
        double fraction[3] = {0};
        for (int axis = 0; axis < 3; ++axis) {
            const double x = selection->columns[axis * selection->pitch + row] - selection->origin[axis];
            for (int edge = 0; edge < 3; ++edge) fraction[edge] += selection->reciprocal[edge][axis] * x;
        }
        for (uint32_t n = 0; n < selection->region_count; ++n) {
            cursors[selection->regions[n].destination] += lies_in(&selection->regions[n], fraction, selection->margins);
        }
    }
}

/* The second word of the argument is the send buffer, which is taken to be written whole. */
static void run_ghost_packing(const Launch *launch) {
    const Mapping *buffer = mapping_of(((const size_t *)launch->arguments[0])[1]);
    use_addresses(launch, 0, 7);
    if (buffer) touch_from_kernel(launch, contiguous(buffer->address, buffer->bytes), WRITE);
}

static void run_search(const Launch *launch) {
    use_addresses(launch, 0, 8);
    for (int argument = 1; argument <= 4; ++argument) use_addresses(launch, argument, 1);
}

/* A block writes its record and raises the counter at its start, or it reads all records. */
static void run_reduction(const Launch *launch) {
    const BlockReduction *reduction = launch->arguments[0];
    const bool posts = constant(launch->source, "POSTS");
    const size_t bytes = reduction->record_count * constant(launch->source, "RECORD_BYTES");
    use_addresses(launch, 0, 2);
    touch_from_kernel(launch, contiguous(reduction->records, bytes), posts ? WRITE : READ);
    if (posts) raise_signal(launch->stream, (uint32_t *)reduction->records, reduction->round);
}

/* Each thread block finishes one total. All are 0, so induced dipoles converge at once. But the pass with a
   single total is the one that counts the interior atoms. */
static void run_totals(const Launch *launch) {
    double *totals = *(double **)launch->arguments[4];
    const size_t bytes = launch->threads / constant(launch->source, "THREADS") * sizeof *totals;
    use_addresses(launch, 0, 1);
    touch_from_kernel(launch, contiguous((size_t)totals, bytes), WRITE);
    memset(totals, 0, bytes);
    if (bytes == sizeof *totals) *totals = setting("INTERIOR", 0);
}

/* A spread adds to the sources. A gather clears them, and reads the potentials. */
static void run_mesh_transfer(const Launch *launch) {
    enum { SOURCES = 2, POTENTIALS = 4 };
    const size_t *words = launch->arguments[0];
    use_addresses(launch, 0, 6);
    touch_allocation(launch, words[SOURCES], WRITE);
    if (!constant(launch->source, "SPREADS")) touch_allocation(launch, words[POTENTIALS], READ);
}

/* These mirror the structs of src/particles/forces/mesh/sum.rs. */
typedef struct {
    size_t sources;
    uint32_t first[2], size[2];
} Patch;

typedef struct {
    const Patch *patches;
    const uint32_t *starts;
    size_t mesh, other_words[3];
    uint32_t size[3];
} SumLaunch;

static void run_brick_sum(const Launch *launch) {
    const SumLaunch *sum = launch->arguments[0];
    use_addresses(launch, 0, 4);
    touch_allocation(launch, sum->mesh, WRITE);
    for (uint32_t n = 0; n < sum->starts[sum->size[2]]; ++n) touch_allocation(launch, sum->patches[n].sources, READ);
}

const Kernel PARTICLE_KERNELS[] = {
    {"a pass", "__grid_constant__ PassLaunch", run_pass},
    {"a sort", "__grid_constant__ BinSort", run_bin_sort},
    {"a selection", "__grid_constant__ RegionSelection", run_selection},
    {"a packing of ghosts", "__grid_constant__ GhostPacking", run_ghost_packing},
    {"a search", "__grid_constant__ NeighborSearch", run_search},
    {"a spread or a gather", "__grid_constant__ StencilLaunch", run_mesh_transfer},
    {"a sum of bricks", "__grid_constant__ SumLaunch", run_brick_sum},
    {"a reduction", "__grid_constant__ BlockReduction", run_reduction},
    {"a total", "kernel(const double* parts", run_totals},
    {0},
};
