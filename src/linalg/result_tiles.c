#include "linalg/result_tiles.h"

#include "arrays/kernels.h"
#include "linalg/resumption.h"
#include "runtime/comm.h"
#include "runtime/halt.h"

bool ts_result_is_mirrored_at_end(const ts_panels *product) {
    return product->plan.problem.is_gram && !product->plan.resident && !product->writes_mirrors;
}

static void put_mirror(const void *context, ts_queue *queue, const ts_view *to,
                       const ts_view *from) {
    const ts_result_tiles *tiles = context;
    const ts_panels_plan *plan = &tiles->product->plan;
    const ts_backend *backend = queue ? tiles->engine->device->backend : &ts_cpu_backend;
    ts_matrix_copy copy = {
        *to,
        *from,
        ts_panels_is_hermitian(tiles->product),
        {.period = plan->resident ? ts_panels_period(plan) : (int)plan->problem.extent[0]}};
    if (!ts_halted())
        backend->product->copy(queue, &copy);
}

static bool mirrors_over_ranks(const ts_panels_plan *plan) {
    return plan->problem.is_gram && plan->resident && plan->layers < plan->problem.ranks;
}

static ts_status fetch_addend(ts_result_tiles *tiles, const ts_box *block) {
    const ts_source *addend = tiles->product->addend;
    ts_box mirror = ts_box_matrix(block->range[1], block->range[0]);
    ts_source_init(&tiles->mirrored_addend, addend->array, addend->text);
    ts_status status = ts_fetch_operand(tiles->engine, tiles->product->addend, block);
    if (!status && tiles->product->writes_mirrors)
        status = ts_fetch_operand(tiles->engine, &tiles->mirrored_addend, &mirror);
    return status;
}

static ts_status open_mirroring_at_end(ts_result_tiles *tiles) {
    ts_engine *engine = tiles->engine;
    const ts_local_array *local = &engine->drain.local;
    bool is_reachable = ts_local_array_is_reachable(local);
    ts_source_init(&tiles->kept, engine->result, "the result");
    tiles->kept.local.view = local->view;
    ts_status status = TS_OK;
    if (!is_reachable && !engine->loader.slots[0].staging)
        status = ts_loader_init(&engine->loader, engine->device, engine->transport, true);
    status = ts_comm_agree(status);
    return status ? status : ts_mover_open(&tiles->mover, engine, is_reachable);
}

ts_status ts_result_open(ts_result_tiles *tiles, ts_engine *engine, const ts_panels *product) {
    const ts_panels_plan *plan = &product->plan;
    *tiles = (ts_result_tiles){engine, product, .spare = ts_device_event(engine->device)};
    ts_box block = ts_panels_result(plan, ts_comm_rank());
    ts_status status = ts_claim_result(engine, &block);
    if (!status && product->addend)
        status = fetch_addend(tiles, &block);
    if (!status && mirrors_over_ranks(plan))
        status = ts_mover_open(&tiles->mover, engine, true);
    if (!status && ts_result_is_mirrored_at_end(product))
        status = open_mirroring_at_end(tiles);
    if (status)
        return status;
    tiles->mover.put = put_mirror;
    tiles->mover.context = tiles;
    int64_t bytes = plan->tile[TS_SIDE_A] * plan->tile[TS_SIDE_B] * plan->problem.element_size;
    const ts_box *only_box = plan->resident ? &block : NULL;
    tiles->c = ts_drain_buffer(&engine->drain, only_box, bytes, &status);
    if (product->addend)
        tiles->addend = ts_loader_buffer(&engine->loader, product->addend, only_box, product->dtype,
                                         bytes, &status);
    if (product->writes_mirrors)
        tiles->piece = ts_device_alloc(engine->device, TS_MEMORY_DEVICE, bytes, &status);
    return ts_comm_agree(status);
}

/* The rows and columns of a resumed run's tile are not contiguous, so all of it is computed. */
ts_triangle ts_result_triangle(const ts_panels *product, const ts_range outer[TS_SIDES]) {
    const ts_panels_plan *plan = &product->plan;
    if (!plan->problem.is_gram || product->factors->chosen)
        return (ts_triangle){0};
    return (ts_triangle){plan->resident ? ts_panels_period(plan) : (int)plan->problem.extent[0],
                         (int)outer[TS_SIDE_A].start, (int)outer[TS_SIDE_B].start};
}

/* Where an index that the plan numbers lies in the result. */
static int64_t index_of(const ts_panels *product, int side, int64_t number) {
    return ts_ranges_select(product->factors[side].chosen, (ts_range){number, 1}).start;
}

bool ts_result_wants(const ts_panels *product, const ts_range outer[TS_SIDES]) {
    if (outer[TS_SIDE_A].count == 0 || outer[TS_SIDE_B].count == 0)
        return false;
    return !product->plan.problem.is_gram || product->plan.resident ||
           index_of(product, TS_SIDE_A, outer[TS_SIDE_A].start) <=
               index_of(product, TS_SIDE_B, ts_range_end(outer[TS_SIDE_B]) - 1);
}

/* Applies alpha and beta to a buffer that holds the same elements as the addend's. */
static void combine(const ts_result_tiles *tiles, void *buffer, int64_t count) {
    const ts_panels *product = tiles->product;
    const ts_device *device = tiles->engine->device;
    if (ts_halted() || (!product->addend && product->alpha.real == 1 && product->alpha.imag == 0))
        return;
    device->backend->elementwise->linear(
        device->compute,
        &(ts_linear){product->addend ? TS_LINEAR_AXPBY : TS_LINEAR_SCALE, product->dtype,
                     product->alpha, product->beta, count, buffer, tiles->addend, buffer});
}

void ts_result_load_block(const ts_result_tiles *tiles) {
    const ts_panels *product = tiles->product;
    ts_box block = ts_panels_result(&product->plan, ts_comm_rank());
    if (product->addend && ts_box_elements(&block) > 0)
        ts_loader_fill(&tiles->engine->loader, product->addend, &block, product->dtype,
                       tiles->addend);
}

void ts_result_complete_block(const ts_result_tiles *tiles) {
    const ts_panels_plan *plan = &tiles->product->plan;
    ts_box block = ts_panels_result(plan, ts_comm_rank());
    ts_view c = ts_view_dense(tiles->c, tiles->product->dtype, &block),
            mirror = ts_view_transpose(&c);
    if (mirrors_over_ranks(plan)) {
        ts_engine_await(tiles->engine, tiles->engine->device->compute, TS_PHASE_COMPUTE);
        ts_mover_move(&tiles->mover, &c, &mirror);
    } else if (plan->problem.is_gram) {
        put_mirror(tiles, tiles->engine->device->compute, &c, &mirror);
    }
    combine(tiles, tiles->c, ts_box_elements(&block));
}

void ts_result_store_block(const ts_result_tiles *tiles) {
    ts_box block = ts_panels_result(&tiles->product->plan, ts_comm_rank());
    if (ts_box_elements(&block) > 0)
        ts_drain_put(&tiles->engine->drain, &block, tiles->c);
}

/* ---- Streamed plans */

/* Queues the loading of a box of a source, if there is one, into a buffer that holds `held`. */
static void load(const ts_result_tiles *tiles, ts_source *source, const ts_box *box, void *buffer,
                 const ts_box *held) {
    ts_engine *engine = tiles->engine;
    if (!source)
        return;
    ts_engine_order(engine, engine->device->compute, engine->device->upload, tiles->spare);
    ts_loader_fill_within(&engine->loader, source, box, tiles->product->dtype, buffer, held);
    ts_engine_order(engine, engine->device->upload, engine->device->compute, tiles->spare);
}

static void drain(const ts_result_tiles *tiles, const void *buffer, const ts_box *box,
                  const ts_box *held) {
    if (tiles->product->resumption)
        ts_resumption_see_result(tiles->product->resumption, buffer, tiles->addend, box, held);
    ts_engine_await(tiles->engine, tiles->engine->device->compute, TS_PHASE_COMPUTE);
    ts_drain_put_within(&tiles->engine->drain, box, buffer, held);
}

/* Stores a box of the result from a view of its product, which stays as it is. */
static void store_piece(ts_result_tiles *tiles, ts_view from, bool is_mirror) {
    ts_engine *engine = tiles->engine;
    ts_source *addend = tiles->product->addend;
    bool conjugates = is_mirror && ts_panels_is_hermitian(tiles->product);
    const ts_device *device = engine->device;
    if (ts_box_elements(&from.box) == 0 || ts_halted())
        return;
    ts_engine_order(engine, device->download, device->compute, tiles->spare);
    device->backend->product->copy(
        device->compute, &(ts_matrix_copy){ts_view_dense(tiles->piece, from.dtype, &from.box), from,
                                           .conjugates = conjugates});
    if (addend && is_mirror && ts_source_is_in_memory(addend))
        addend = &tiles->mirrored_addend;
    load(tiles, addend, &from.box, tiles->addend, &from.box);
    combine(tiles, tiles->piece, ts_box_elements(&from.box));
    drain(tiles, tiles->piece, &from.box, &from.box);
}

/* Of a box of a Gram matrix, stores the square that the diagonal crosses, the rectangles above it
 * and to its right, and their mirror images. */
static void store_with_mirrors(ts_result_tiles *tiles, const ts_view *held, const ts_box *box) {
    ts_range rows = box->range[0], columns = box->range[1];
    ts_range shared = ts_range_between(ts_max(rows.start, columns.start),
                                       ts_min(ts_range_end(rows), ts_range_end(columns)));
    ts_box diagonal = ts_box_matrix(shared, shared);
    ts_view square = ts_view_part(held, &diagonal), mirror = ts_view_transpose(&square);
    put_mirror(tiles, tiles->engine->device->compute, &square, &mirror);
    store_piece(tiles, square, false);

    ts_box above[] = {
        ts_box_matrix(ts_range_between(rows.start, ts_min(ts_range_end(rows), columns.start)),
                      columns),
        ts_box_matrix(shared, ts_range_after(columns, shared))};
    for (int piece = 0; piece < TS_LENGTH(above); piece++) {
        ts_view part = ts_view_part(held, &above[piece]);
        store_piece(tiles, part, false);
        store_piece(tiles, ts_view_transpose(&part), true);
    }
}

typedef enum { LOAD_ADDEND, DRAIN, STORE_WITH_MIRRORS } step;

static void for_each_box(ts_result_tiles *tiles, const ts_range outer[TS_SIDES], step doing) {
    const ts_panels_factor *factors = tiles->product->factors;
    TS_EACH_RUN (down, &factors[TS_SIDE_A], outer[TS_SIDE_A])
        TS_EACH_RUN (across, &factors[TS_SIDE_B], outer[TS_SIDE_B]) {
            ts_box box = ts_box_matrix(down.run, across.run);
            ts_box held = ts_box_matrix(down.held, across.held);
            ts_view view = ts_view_dense(tiles->c, tiles->product->dtype, &held);
            switch (doing) {
            case LOAD_ADDEND:
                load(tiles, tiles->product->addend, &box, tiles->addend, &held);
                break;
            case DRAIN: drain(tiles, tiles->c, &box, &held); break;
            case STORE_WITH_MIRRORS: store_with_mirrors(tiles, &view, &box); break;
            }
        }
}

void ts_result_store_tile(ts_result_tiles *tiles, const ts_range outer[TS_SIDES]) {
    if (tiles->product->plan.layers > 1 && ts_comm_rank() > 0)
        return;
    if (tiles->product->writes_mirrors) {
        for_each_box(tiles, outer, STORE_WITH_MIRRORS);
        return;
    }
    for_each_box(tiles, outer, LOAD_ADDEND);
    combine(tiles, tiles->c, outer[TS_SIDE_A].count * outer[TS_SIDE_B].count);
    for_each_box(tiles, outer, DRAIN);
}

void ts_result_keep_tile(ts_result_tiles *tiles, const ts_range outer[TS_SIDES]) {
    if (ts_result_wants(tiles->product, outer))
        for_each_box(tiles, outer, DRAIN);
}

void ts_result_mirror_kept(const ts_result_tiles *tiles) {
    const ts_view *own = &tiles->kept.local.view;
    ts_view mirror = ts_view_transpose(own);
    ts_drain_flush(&tiles->engine->drain);
    ts_mover_move(&tiles->mover, own, &mirror);
}

void ts_result_load_kept(ts_result_tiles *tiles, const ts_range outer[TS_SIDES]) {
    const ts_device *device = tiles->engine->device;
    ts_box box = ts_box_matrix(outer[TS_SIDE_A], outer[TS_SIDE_B]);
    ts_engine_order(tiles->engine, device->download, device->compute, tiles->spare);
    if (ts_box_elements(&box) > 0)
        load(tiles, &tiles->kept, &box, tiles->c, &box);
}
