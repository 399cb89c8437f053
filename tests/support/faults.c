/* Linked around the functions that tests.mk lists as WRAPPED, in tessera-faulty, so that the
 * product needs no hooks for tests. On the rank $FAULT_RANK (default: all), $FAULT selects:
 *
 *   allocation   device allocations fail
 *   poison       new device buffers hold NaN
 *   offset=X     X is added to the last number of the first tile of a product
 *   copy         what the first download carries loses its last two bytes
 *   spoiled-solution   the first element that solve writes is 0
 *   blind        Jacobi reports no residual, the general Poisson solver sees no source, and the
 *                last bodies pull on no other
 *   slow=S       each panel's product takes S seconds longer (CPU only)
 *   lag=S        each message to or from the rank is posted S seconds late
 *   death=N      the rank gets SIGKILL at its download number N, from 0
 *   nudge=N      likewise SIGUSR1
 *   early        the rank gets SIGTERM before MPI has started
 *   unpublished  the rank gets SIGKILL once its output is synced, unless that is a .ckpt
 *   nccl         the CPU gets a stand-in for NCCL; see faults_nccl.c
 *   score        each alignment's score is 1 too low
 *   cigar        the last run of each CIGAR is X for =, and = for any other
 *   weak-tree    the tree's accelerations are 0.2% too small
 *   detour       each alignment is one I and one D, with the score that has by default
 *
 * These strike at a product, a Jacobi pass, a descent, a sum over bodies, a stencil of an image, an
 * aligned pair or a box of scores: the first, or number $FAULT_AT, from 0. $FAULT_ON=write counts
 * the writes and syncs of temporary files instead, and $FAULT_ON=joint the pairs that all ranks
 * align together.
 *
 *   signal=N     the rank gets signal N
 *   full-disk    writes past 16 KiB fail from then on
 *   no-space     all writes and syncs do
 *   read-only    the working folder becomes so, even for root
 *   rival=PATH   another program makes PATH
 *   shrink=PATH  another program cuts PATH short
 *   pause=PATH   the rank makes PATH, and waits until it is gone
 *
 * faults_system.c has those, and more. faults_site.c poses as other machines. */
#include "faults.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "align/aligner.h"
#include "core/narrow.h"
#include "data/generator.h"
#include "image/kernels.h"
#include "io/output_state.h"
#include "io/sequences/cigar.h"
#include "linalg/modular.h"
#include "linalg/solve/kernels.h"
#include "nbody/kernels.h"
#include "nbody/tree/kernels.h"
#include "poisson/general/kernels.h"
#include "probe/kernels.h"
#include "runtime/channel.h"
#include "runtime/comm.h"
#include "runtime/cpu/cpu.h"
#include "runtime/device.h"

static const ts_backend *real;
static ts_backend faulty;
static ts_product_kernels faulty_product;
static ts_modular_kernels faulty_modular;
static ts_jacobi_kernels faulty_jacobi;
static ts_multigrid_kernels faulty_multigrid;
static ts_elliptic_kernels faulty_elliptic;
static ts_dense_kernels faulty_dense;
static ts_gravity_kernels faulty_gravity;
static ts_hermite_kernels faulty_hermite;
static ts_tree_kernels faulty_tree;
static ts_image_kernels faulty_image;
static ts_device *opened;

const char *fault(const char *name) {
    const char *selected = getenv("FAULT"), *rank = getenv("FAULT_RANK");
    const char *own = getenv(getenv("PMI_RANK") ? "PMI_RANK" : "OMPI_COMM_WORLD_RANK");
    size_t length = strlen(name);
    if (!selected || strncmp(selected, name, length) != 0 ||
        (rank && strcmp(rank, own ? own : "0") != 0))
        return NULL;
    return selected + length + (selected[length] == '=');
}

static void end_by_default(int number) {
    signal(number, SIG_DFL);
    raise(number);
}

/* As some of MPI's network libraries do when they load. SIGTERM keeps its default, to try both. */
__attribute__((constructor)) static void handle_interrupts_first(void) {
    signal(SIGINT, end_by_default);
}

static void finish_queue(ts_queue *queue) {
    ts_event *event = ts_device_event(opened);
    real->event_record(event, queue);
    while (!real->event_wait(event, 1))
        continue;
}

static void *allocate(ts_memory kind, int64_t bytes) {
    if ((kind == TS_MEMORY_DEVICE && fault("allocation")) || fault_denies("buffer"))
        return NULL;
    void *buffer = real->allocate(kind, bytes);
    if (buffer && kind == TS_MEMORY_DEVICE && fault("poison")) {
        ts_shape shape = {1, {bytes}}; /* all ones is NaN in f32 and in f64 */
        ts_generator ones = {TS_GENERATE_CONSTANT, shape, TS_U8, .value = {255, 0}};
        real->generator->generate(
            opened->compute, &(ts_generation){ones, ts_box_whole(&shape), TS_U8, .to = buffer});
        finish_queue(opened->compute);
    }
    return buffer;
}

static void copy(ts_queue *queue, const ts_copy *request) {
    static bool spoiled;
    static long downloads;
    const char *number = fault("death") ? fault("death") : fault("nudge");
    if (queue == opened->download && number && downloads++ == strtol(number, NULL, 10))
        raise(fault("death") ? SIGKILL : SIGUSR1);
    real->copy(queue, request);
    if (queue == opened->download && fault("copy") && !spoiled) {
        spoiled = true;
        finish_queue(queue);
        memset((char *)request->to + request->width - 2, 0, 2);
    }
}

static void sleep_for(const void *seconds) {
    usleep((useconds_t)(*(const double *)seconds * 1e6));
}

static void count_kernel(void) {
    fault_count("kernel");
}

static void accumulate(ts_queue *queue, ts_accumulator *sum, const ts_view *a, const ts_view *b) {
    const char *seconds = fault("slow");
    count_kernel();
    if (seconds)
        ts_cpu_submit(queue, sleep_for, &(double){strtod(seconds, NULL)}, sizeof(double));
    real->product->blas.accumulate(queue, sum, a, b);
}

static void accumulate_modular(ts_queue *queue, ts_accumulator *sum, const ts_view *a,
                               const ts_view *b) {
    count_kernel();
    real->modular->passes[TS_PASS_RESIDUES].accumulate(queue, sum, a, b);
}

static void sweep(ts_queue *queue, const ts_jacobi_pass *pass) {
    ts_jacobi_pass altered = *pass;
    altered.residual = fault("blind") ? NULL : pass->residual;
    count_kernel();
    real->jacobi->pass(queue, &altered);
}

static void descend(ts_queue *queue, const ts_multigrid_leg *leg) {
    count_kernel();
    real->multigrid->descend(queue, leg);
}

static void apply_stencil(ts_queue *queue, const ts_stencil_job *stencil) {
    ts_stencil_job altered = *stencil;
    if (stencil->kind == TS_STENCIL_ADVANCE)
        count_kernel();
    altered.load = fault("blind") ? NULL : stencil->load;
    real->elliptic->stencil(queue, &altered);
}

static void factor_lu(const ts_dense_work *work, const ts_dense *panel, int32_t *pivots,
                      int64_t first) {
    count_kernel();
    real->dense->factor_lu(work, panel, pivots, first);
}

static void factor_cholesky(const ts_dense_work *work, const ts_dense *square) {
    count_kernel();
    real->dense->factor_cholesky(work, square);
}

static void factor_qr(const ts_dense_work *work, const ts_dense *panel, void *taus) {
    count_kernel();
    real->dense->factor_qr(work, panel, taus);
}

/* Only the solution is copied into rows. */
static void copy_matrix(ts_queue *queue, const ts_matrix_copy *copy) {
    real->product->copy(queue, copy);
    if (fault("spoiled-solution") && copy->to.strides[0] > 1)
        real->clear(queue, copy->to.data, ts_dtype_size(copy->to.dtype));
}

static void pairs(ts_queue *queue, const ts_field *field, ts_pair_block block) {
    count_kernel();
    if (fault("blind") && field->sums.quantities == 3)
        block.rows.count = block.columns.count -= real->gravity->tile(field->count, field->dtype);
    real->gravity->pairs(queue, field, block);
}

static void walk(ts_queue *queue, const ts_tree *tree) {
    count_kernel();
    ts_tree altered = *tree;
    altered.units.acceleration *= fault("weak-tree") ? 0.998 : 1;
    real->tree->walk(queue, &altered);
}

static void sum_forces(ts_queue *queue, const ts_hermite_block *block, ts_range slots) {
    count_kernel();
    ts_hermite_block altered = *block;
    altered.own.count -= fault("blind") ? TS_GROUP : 0;
    real->hermite->sum_forces(queue, &altered, slots);
}

static void pass_stencil(ts_queue *queue, const ts_image_pass *pass) {
    count_kernel();
    real->image->pass(queue, pass);
}

static void spoil(ts_queue *queue, const ts_accumulator *sum) {
    static bool spoiled;
    const char *offset = fault("offset");
    if (!offset || spoiled)
        return;
    spoiled = true;
    int64_t size = ts_dtype_size(sum->dtype);
    ts_status status = TS_OK;
    void *element = ts_device_alloc(opened, TS_MEMORY_STAGING, size, &status);
    if (status)
        abort();
    char *last = (char *)sum->c + (sum->m * sum->n - 1) * size;
    ts_device_copy(opened, queue, element, last, size);
    finish_queue(queue);
    ts_dtype part = ts_dtype_part(sum->dtype);
    int which = ts_dtype_is_complex(sum->dtype);
    ts_element_set_real(element, part, which,
                        ts_element_real(element, part, which) + strtod(offset, NULL));
    ts_device_copy(opened, queue, last, element, size);
}

static void finish(ts_queue *queue, ts_accumulator *sum) {
    real->product->blas.finish(queue, sum);
    spoil(queue, sum);
}

static void finish_modular(ts_queue *queue, ts_accumulator *sum) {
    real->modular->passes[TS_PASS_RESIDUES].finish(queue, sum);
    spoil(queue, sum);
}

static void put_pair(void *context, const ts_alignment *pair) {
    const ts_alignment_sink *sink = context;
    ts_alignment altered = *pair;
    char *cigar = NULL;
    count_kernel();
    altered.score -= fault("score") != NULL;
    if (fault("cigar")) {
        int last = (int)pair->cigar_bytes - 1;
        cigar = ts_sprintf("%.*s%c", last, pair->cigar, pair->cigar[last] == '=' ? 'X' : '=');
    } else if (fault("detour")) {
        long rows = 0, columns = 0;
        ts_cigar_reader run = {.next = pair->cigar, .end = pair->cigar + pair->cigar_bytes};
        while (ts_cigar_next(&run)) {
            rows += run.operation == 'D' ? 0 : run.length;
            columns += run.operation == 'I' ? 0 : run.length;
        }
        cigar = ts_sprintf("%ldI%ldD", rows, columns);
        altered.score = (double)-(rows + columns);
    }
    altered.cigar = cigar ? cigar : pair->cigar;
    altered.cigar_bytes = cigar ? (int64_t)strlen(cigar) : pair->cigar_bytes;
    sink->put_pair(sink->context, &altered);
    free(cigar);
}

static void put_scores(void *context, ts_range queries, ts_range targets, const double *scores) {
    const ts_alignment_sink *sink = context;
    count_kernel();
    double *altered = ts_calloc(queries.count * targets.count, sizeof *altered);
    for (int64_t at = 0; at < queries.count * targets.count; at++)
        altered[at] = scores[at] - (fault("score") != NULL);
    sink->put_scores(sink->context, queries, targets, altered);
    free(altered);
}

static void pass_pause(void *context, ts_aligner_pause pause) {
    const ts_alignment_sink *sink = context;
    if (sink->pause)
        sink->pause(sink->context, pause);
    if (pause == TS_PAUSE_BEFORE_JOINT && getenv("FAULT_ON")) {
        fault_count("joint");
        sleep_for(&(double){0.03}); /* so that the next poll for signals is due */
    }
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names. */
ts_status __real_ts_device_open(ts_device *device, const ts_backend *backend, int number,
                                int threads);

int __real_ts_process_start(int *argc, char ***argv);

void __real_ts_aligner_run(ts_aligner *aligner, const ts_alignment_sink *sink);

int64_t __real_ts_channel_post(ts_channel *channel, void *buffer, int64_t bytes);

int64_t __wrap_ts_channel_post(ts_channel *channel, void *buffer, int64_t bytes) {
    const char *seconds = fault("lag");
    if (seconds)
        sleep_for(&(double){strtod(seconds, NULL)});
    return __real_ts_channel_post(channel, buffer, bytes);
}

ts_status __real_ts_output_sync(ts_output *output);

ts_status __wrap_ts_output_sync(ts_output *output) {
    ts_status status = __real_ts_output_sync(output);
    if (fault("unpublished") && !strstr(output->file.name, ".ckpt"))
        raise(SIGKILL);
    return status;
}

void __wrap_ts_aligner_run(ts_aligner *aligner, const ts_alignment_sink *sink) {
    ts_alignment_sink spoiling = {(void *)sink, put_pair, put_scores, pass_pause};
    __real_ts_aligner_run(aligner, sink ? &spoiling : NULL);
}

int __wrap_ts_process_start(int *argc, char ***argv) {
    if (fault("early"))
        raise(SIGTERM);
    return __real_ts_process_start(argc, argv);
}

ts_status __wrap_ts_device_open(ts_device *device, const ts_backend *backend, int number,
                                int threads) {
    ts_status status = __real_ts_device_open(device, backend, number, threads);
    if (status)
        return status;
    opened = device;
    real = backend;
    faulty_product = *real->product;
    faulty_product.blas.accumulate = accumulate;
    faulty_product.blas.finish = finish;
    faulty_modular = *real->modular;
    faulty_modular.passes[TS_PASS_RESIDUES].accumulate = accumulate_modular;
    faulty_modular.passes[TS_PASS_RESIDUES].finish = finish_modular;
    faulty_jacobi = *real->jacobi;
    faulty_jacobi.pass = sweep;
    faulty_multigrid = *real->multigrid;
    faulty_multigrid.descend = descend;
    faulty_product.copy = copy_matrix;
    faulty_dense = *real->dense;
    faulty_dense.factor_lu = factor_lu;
    faulty_dense.factor_cholesky = factor_cholesky;
    faulty_dense.factor_qr = factor_qr;
    faulty_elliptic = *real->elliptic;
    faulty_elliptic.stencil = apply_stencil;
    faulty_gravity = *real->gravity;
    faulty_gravity.pairs = pairs;
    faulty_tree = *real->tree;
    faulty_tree.walk = walk;
    faulty_hermite = *real->hermite;
    faulty_hermite.sum_forces = sum_forces;
    faulty_image = *real->image;
    faulty_image.pass = pass_stencil;
    faulty = *real;
    faulty.image = &faulty_image;
    faulty.gravity = &faulty_gravity;
    faulty.tree = &faulty_tree;
    faulty.hermite = &faulty_hermite;
    faulty.jacobi = &faulty_jacobi;
    faulty.multigrid = &faulty_multigrid;
    faulty.elliptic = &faulty_elliptic;
    faulty.dense = &faulty_dense;
    faulty.allocate = allocate;
    faulty.copy = copy;
    if (fault("nccl") && real->is_host)
        fault_add_nccl(&faulty, &device->identity);
    faulty.product = &faulty_product;
    faulty.modular = &faulty_modular;
    device->backend = device->pool.backend = &faulty;
    return TS_OK;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
