/* What a pattern runs on: one rank's device, with its ways in, out and across. */
#pragma once

#include "dist/trials.h"
#include "operand/drain.h"
#include "operand/loader.h"

typedef struct {
    ts_device device;
    ts_transport *transport;
    ts_loader loader;
    ts_drain drain;
    ts_trials trials;
} ts_engine;

/* Waits for a queue, and counts the time under `phase`. */
void ts_engine_await(ts_engine *engine, ts_queue *queue, ts_phase phase);

/* Holds the later work of `queue` until all that is now in `first` is done. `event` is spent. */
void ts_engine_order(ts_engine *engine, ts_queue *first, ts_queue *queue, ts_event *event);
