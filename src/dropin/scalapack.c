/* The p?gemm of ScaLAPACK.
 *
 * The library takes one box of a matrix from each rank. ScaLAPACK's own p?geadd copies the operands
 * from their block-cyclic layouts into such boxes, and the result back. So the caller's blocks have
 * no effect on the product. */
#include <stdlib.h>
#include <string.h>

#include "dropin/driver.h"
#include "dropin/grids.h"
#include "dropin/host.h"
#include "dropin/offload.h"
#include "dropin/originals.h"

/* Bytes a second at which a rank copies its share by p?geadd. */
static const double GEADD_RATE = 0.5e9;

/* ScaLAPACK counts the bytes of its buffers in 32 bits. */
enum { MOST_GEADD_BYTES = 1 << 30 };

/* The two types of descriptor. The second gives the first block a size of its own. */
enum { PLAIN_BLOCKS = 1, OWN_FIRST_BLOCK = 2 };

/* A submatrix as the caller gives it. */
typedef struct {
    const int *corner[2]; /* from 1 */
    const int *descriptor;
} submatrix;

typedef struct {
    ts_gemm gemm; /* its pitches are not set */
    submatrix of[TS_MATRICES];
    ts_grid grid;
    void (*geadd)(const char *form, const int *m, const int *n, const void *alpha, const void *a,
                  const int *row_a, const int *column_a, const int *descriptor_a, const void *beta,
                  void *c, const int *row_c, const int *column_c, const int *descriptor_c);
} distributed_gemm;

/* ---- Descriptors */

typedef struct {
    int64_t size, first_block, block;
    int source; /* the place of the first block in the grid, or -1 if all places have everything */
} axis_layout;

static axis_layout layout_of(const int *descriptor, int axis) {
    const int *from = descriptor + 2 + axis;
    return descriptor[0] == OWN_FIRST_BLOCK ? (axis_layout){from[0], from[2], from[4], from[6]}
                                            : (axis_layout){from[0], from[2], from[2], from[4]};
}

static int pitch_of(const int *descriptor) {
    return descriptor[descriptor[0] == OWN_FIRST_BLOCK ? 10 : 8];
}

/* The rows that this rank holds. */
static int64_t count_local_rows(const ts_grid *grid, axis_layout rows) {
    if (rows.source < 0)
        return rows.size;
    int places = grid->size[0], distance = (grid->place[0] - rows.source + places) % places;
    int64_t first = ts_min(rows.first_block, rows.size), rest = rows.size - first;
    int64_t round = rows.block * places, before = (distance + places - 1) % places * rows.block;
    return (distance == 0) * first + rest / round * rows.block +
           ts_min(ts_max(rest % round - before, 0), rows.block);
}

static bool is_valid(const distributed_gemm *call, int matrix) {
    const submatrix *own = &call->of[matrix];
    const int *descriptor = own->descriptor;
    if ((descriptor[0] != PLAIN_BLOCKS && descriptor[0] != OWN_FIRST_BLOCK) ||
        descriptor[1] != call->grid.handle)
        return false;
    for (int axis = 0; axis < 2; axis++) {
        axis_layout layout = layout_of(descriptor, axis);
        int64_t start = (int64_t)*own->corner[axis] - 1;
        if (start < 0 || start + ts_gemm_shape(&call->gemm, matrix).size[axis] > layout.size ||
            layout.first_block < 1 || layout.block < 1 || layout.source < -1 ||
            layout.source >= call->grid.size[axis])
            return false;
    }
    return pitch_of(descriptor) >=
           ts_max(count_local_rows(&call->grid, layout_of(descriptor, 0)), 1);
}

/* Whether A and B are the same submatrix, as for a Gram matrix. */
static bool has_one_factor(const distributed_gemm *call) {
    const submatrix *a = &call->of[TS_A], *b = &call->of[TS_B];
    ts_shape of_a = ts_gemm_shape(&call->gemm, TS_A), of_b = ts_gemm_shape(&call->gemm, TS_B);
    size_t bytes = (a->descriptor[0] == OWN_FIRST_BLOCK ? 11 : 9) * sizeof(int);
    return call->gemm.matrices[TS_A].data == call->gemm.matrices[TS_B].data &&
           *a->corner[0] == *b->corner[0] && *a->corner[1] == *b->corner[1] &&
           of_a.size[0] == of_b.size[0] && of_a.size[1] == of_b.size[1] &&
           a->descriptor[0] == b->descriptor[0] && memcmp(a->descriptor, b->descriptor, bytes) == 0;
}

/* ---- Boxes */

/* A submatrix with one block on each rank. */
typedef struct {
    int descriptor[9];
    ts_box box;
    int64_t bytes;
} boxed;

static boxed boxed_layout(const distributed_gemm *call, int matrix) {
    ts_shape shape = ts_gemm_shape(&call->gemm, matrix);
    boxed made = {{PLAIN_BLOCKS, call->grid.handle}, {.axes = 2}, ts_dtype_size(call->gemm.dtype)};
    for (int axis = 0; axis < 2; axis++) {
        int64_t size = shape.size[axis], block = ts_ceil_div(size, call->grid.size[axis]);
        int64_t start = ts_min(call->grid.place[axis] * block, size);
        made.box.range[axis] = ts_range_between(start, ts_min(start + block, size));
        made.descriptor[2 + axis] = (int)size;
        made.descriptor[4 + axis] = (int)block;
        made.bytes *= made.box.range[axis].count;
    }
    made.descriptor[8] = (int)ts_max(made.box.range[0].count, 1);
    return made;
}

/* Collective. Copies a submatrix into its boxes at `data`, or back. */
static void redistribute(const distributed_gemm *call, int matrix, const boxed *layout, void *data,
                         bool is_back) {
    static const float single_one[2] = {1};
    static const double double_one[2] = {1}, zero[2] = {0};
    const void *one = ts_real_is_single(call->gemm.dtype) ? (const void *)single_one : double_one;
    const submatrix *own = &call->of[matrix];
    void *given = (void *)call->gemm.matrices[matrix].data;
    const int rows = layout->descriptor[2], columns = layout->descriptor[3], top = 1;
    int64_t widest = MOST_GEADD_BYTES / ts_dtype_size(call->gemm.dtype) / layout->descriptor[4];
    widest = widest >= layout->descriptor[5] ? columns : ts_max(widest, 1);
    for (int64_t done = 0; done < columns; done += widest) {
        int width = (int)ts_min(widest, columns - done);
        int left = 1 + (int)done, given_left = *own->corner[1] + (int)done;
        if (is_back)
            call->geadd("N", &rows, &width, one, data, &top, &left, layout->descriptor, zero, given,
                        own->corner[0], &given_left, own->descriptor);
        else
            call->geadd("N", &rows, &width, one, given, own->corner[0], &given_left,
                        own->descriptor, zero, data, &top, &left, layout->descriptor);
    }
}

/* Collective. `memory` has room for the three boxes. */
static ts_call_fate multiply_boxes(const distributed_gemm *call, ts_context *context, int method,
                                   const boxed layouts[TS_MATRICES], char *memory) {
    bool is_gram = !ts_grid_greatest(&call->grid, !has_one_factor(call));
    ts_gemm gemm = call->gemm;
    ts_box boxes[TS_MATRICES];
    for (int matrix = 0; matrix < TS_MATRICES; memory += layouts[matrix++].bytes) {
        bool is_shared = matrix == TS_B && is_gram;
        boxes[matrix] = layouts[matrix].box;
        gemm.matrices[matrix].data = is_shared ? gemm.matrices[TS_A].data : memory;
        gemm.matrices[matrix].pitch = layouts[matrix].descriptor[8];
        if (!is_shared && (matrix != TS_C || ts_gemm_reads_c(&gemm)))
            redistribute(call, matrix, &layouts[matrix], memory, false);
    }
    ts_call_fate fate = ts_gemm_multiply(context, &gemm, TS_HOST, method, boxes);
    if (fate == TS_CALL_TAKEN)
        redistribute(call, TS_C, &layouts[TS_C], (void *)gemm.matrices[TS_C].data, true);
    return fate;
}

/* ---- Deciding. Every rank must come to the same end, or the others would wait for ever. */

/* Collective. */
static ts_call_fate multiply_on_grid(const distributed_gemm *call, const ts_loan *loan,
                                     ts_host_work work) {
    ts_context *context = ts_grid_context(&call->grid, &loan->options);
    if (!context)
        return ts_call_refuse(ts_library.last_error());
    int method;
    ts_call_fate fate = ts_offload_decide(context, &call->gemm, work, &method);
    boxed layouts[TS_MATRICES];
    int64_t bytes = 1;
    for (int matrix = 0; matrix < TS_MATRICES; matrix++)
        bytes += (layouts[matrix] = boxed_layout(call, matrix)).bytes;
    /* p?geadd and the library each need as much again. */
    bool has_room = bytes <= ts_library.context_free_host_bytes(context) / 3;
    char *memory = fate == TS_CALL_TAKEN && has_room ? malloc(bytes) : NULL;
    if (fate == TS_CALL_TAKEN && !memory)
        fate = ts_call_refuse("the host has no memory for copies of the matrices");
    fate = ts_grid_greatest(&call->grid, (int)fate);
    if (ts_grid_greatest(&call->grid, method == TS_MATMUL_BLAS)) /* the ranks' cards may differ */
        method = TS_MATMUL_BLAS;
    if (fate == TS_CALL_TAKEN)
        fate = multiply_boxes(call, context, method, layouts, memory);
    free(memory);
    return fate;
}

static ts_call_fate serve_alone(const distributed_gemm *call) {
    ts_gemm gemm = call->gemm;
    for (int matrix = 0; matrix < TS_MATRICES; matrix++) {
        const submatrix *own = &call->of[matrix];
        ts_matrix *local = &gemm.matrices[matrix];
        local->pitch = pitch_of(own->descriptor);
        int64_t offset = *own->corner[0] - 1 + (*own->corner[1] - 1) * local->pitch;
        local->data = (const char *)local->data + offset * ts_dtype_size(gemm.dtype);
    }
    return ts_host_gemm(&gemm);
}

static ts_call_fate serve(distributed_gemm *call, const void *original, const char *geadd) {
    ts_dropin_mode mode = ts_dropin_mode_now();
    const ts_gemm *gemm = &call->gemm;
    if (mode == TS_DROPIN_OFF)
        return TS_CALL_OFF;
    if (!ts_gemm_has_product(gemm) || !ts_gemm_has_usual_scalars(gemm))
        return TS_CALL_NO_PRODUCT;
    /* Up to the first agreement, only what all ranks know alike may decide. */
    if (mode == TS_DROPIN_AUTO && !ts_offload_may_gain(gemm, ts_offload_work(gemm, 1), 1))
        return TS_CALL_NO_GAIN;
    if (!ts_grid_find(call->of[TS_A].descriptor[1], original, &call->grid))
        return TS_CALL_NO_PRODUCT;
    bool are_valid = is_valid(call, TS_A) && is_valid(call, TS_B) && is_valid(call, TS_C);
    int ranks = call->grid.size[0] * call->grid.size[1];
    if (ranks == 1)
        return are_valid ? serve_alone(call) : TS_CALL_NO_PRODUCT;
    ts_host_work work = ts_offload_work(gemm, ranks);
    work.extra_seconds = work.copied_bytes / GEADD_RATE;
    if (mode == TS_DROPIN_AUTO && !ts_offload_may_gain(gemm, work, 1))
        return TS_CALL_NO_GAIN;

    ts_loan loan;
    int gpu = ts_device_for_host();
    ts_call_fate own = !are_valid                                   ? TS_CALL_NO_PRODUCT
                       : mode == TS_DROPIN_AUTO && gpu == TS_ON_CPU ? TS_CALL_NO_GPU
                                                                    : ts_device_borrow(gpu, &loan);
    bool is_unable = own == TS_CALL_TAKEN && (!TS_FIND_BESIDE(call->geadd, geadd, original) ||
                                              !ts_grid_is_reachable(&call->grid) ||
                                              (gpu != TS_ON_CPU && !ts_driver_settle(NULL)));
    ts_call_fate fate = ts_grid_greatest(&call->grid, is_unable ? TS_CALL_UNSUPPORTED : (int)own);
    if (fate == TS_CALL_TAKEN)
        fate = multiply_on_grid(call, &loan, work);
    if (own == TS_CALL_TAKEN)
        ts_device_return(&loan);
    return fate;
}

#define PARAMETERS                                                                                 \
    const char *form_a, const char *form_b, const int *m, const int *n, const int *k,              \
        const void *alpha, const void *a, const int *ia, const int *ja, const int *desc_a,         \
        const void *b, const int *ib, const int *jb, const int *desc_b, const void *beta, void *c, \
        const int *ic, const int *jc, const int *desc_c

#define PGEMM(name, geadd, dtype)                                                                  \
    TS_INTERCEPTS void name(PARAMETERS) {                                                          \
        TS_DECLARE_ORIGINAL(name);                                                                 \
        ts_matrix of_a = {a, .form = ts_form_of_letter(form_a)};                                   \
        ts_matrix of_b = {b, .form = ts_form_of_letter(form_b)};                                   \
        distributed_gemm call = {                                                                  \
            {dtype, *m, *n, *k, alpha, beta, {of_a, of_b, {.data = c}}},                           \
            .of = {{{ia, ja}, desc_a}, {{ib, jb}, desc_b}, {{ic, jc}, desc_c}}};                   \
        if (!ts_call_is_taken(serve(&call, original.function, geadd)))                             \
            ((void (*)(PARAMETERS, size_t, size_t))original.function)(                             \
                form_a, form_b, m, n, k, alpha, a, ia, ja, desc_a, b, ib, jb, desc_b, beta, c, ic, \
                jc, desc_c, 1, 1);                                                                 \
    }

PGEMM(psgemm_, "psgeadd_", TS_F32)
PGEMM(pdgemm_, "pdgeadd_", TS_F64)
PGEMM(pcgemm_, "pcgeadd_", TS_C64)
PGEMM(pzgemm_, "pzgeadd_", TS_C128)
