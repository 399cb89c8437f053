/* ts_array_read: a copy in which every rank names its own box. */
#include "core/tiling.h"
#include "patterns/redistribution.h"
#include "patterns/run.h"
#include "runtime/comm.h"

static void copy_slab(ts_engine *engine, ts_source *source, const ts_box *slab, void *buffer,
                      ts_event *spare) {
    const ts_device *device = engine->device;
    ts_drain *drain = &engine->drain;
    if (drain->local.place == TS_HOST) {
        void *lent = ts_local_array_lend(&drain->local, slab, drain->dtype);
        ts_loader_read(&engine->loader, source, slab, drain->dtype, lent ? lent : buffer);
        if (!lent)
            drain->writer->write(drain->writer, slab, buffer);
        return;
    }
    ts_loader_fill(&engine->loader, source, slab, drain->dtype, buffer);
    ts_engine_order(engine, device->upload, device->download, spare);
    ts_drain_put(drain, slab, buffer);
    ts_engine_order(engine, device->download, device->upload, spare);
}

static ts_status run_read(ts_run *run, const void *arguments) {
    const ts_block *block = arguments;
    ts_engine *engine = &run->engine;
    ts_source *source = run->sources;
    ts_status status = ts_comm_agree(block ? TS_OK : ts_fail(TS_BAD_INPUT, "the block is NULL"));
    if (!block)
        return status;
    if (!status)
        status = ts_run_place(run, &source->shape);
    if (!status)
        status = ts_comm_agree(ts_block_validate(run->context, &source->shape, block));
    /* The run's own result is a formality: nothing is written to it. */
    if (!status)
        status = ts_run_begin(run, &(ts_shape){.axes = 1}, block->dtype);
    if (!status)
        status = ts_fetch_operand(engine, source, &block->box);
    if (status)
        return status;

    ts_view view = ts_block_view(block);
    ts_local_array_init(&engine->drain.local, engine->device, &source->shape, block->place, &view);
    engine->drain.writer = &engine->drain.local.writer;
    run->options.dtype = block->dtype;
    ts_tiling slabs =
        ts_tiling_make(&block->box, &source->block,
                       ts_loader_slab_elements(&engine->loader, source, block->dtype));
    void *buffer =
        ts_device_alloc(engine->device, block->place == TS_GPU ? TS_MEMORY_DEVICE : TS_MEMORY_HOST,
                        engine->device->budget.slab, &status);
    ts_event *spare = ts_device_event(engine->device);
    for (int64_t index = 0; !status && index < slabs.count; index++) {
        ts_box slab = ts_tiling_tile(&slabs, index);
        copy_slab(engine, source, &slab, buffer, spare);
    }
    ts_drain_flush(&engine->drain);
    return ts_comm_agree(status);
}

ts_status ts_array_read(ts_context *context, const ts_array *array, const ts_block *block) {
    return ts_run_operation(
        context, &(ts_operation){"read", run_read, block, .operands = {{"the array", array}},
                                 .takes_complex = true, .leaves_no_record = true});
}
