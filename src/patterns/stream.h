/* The stream pattern: tiles flow read -> upload -> kernel -> download -> write, all overlapped. */
#pragma once

#include "patterns/engine.h"

enum { TS_STREAM_MAX_SOURCES = TS_MAX_VARIABLES };

typedef struct {
    ts_source *sources; /* whose shapes broadcast to the result's */
    int source_count;
    ts_shape shape;
    ts_dtype dtype; /* of the operands; the result's is the drain's, and no wider */

    /* Queues the work for one tile on the device's compute queue. The output holds the box, and an
     * input what is broadcast to that. */
    void (*kernel)(void *context, const ts_device *device, const ts_box *box, void *const *inputs,
                   void *output);
    void *context;
    ts_observer check; /* sees the result once; may be empty */
} ts_stream;

/* Collective; returns the agreed status. Runs the trials and drains the result. */
ts_status ts_stream_run(ts_engine *engine, const ts_stream *stream);
