#include "dist/engine.h"

void ts_engine_await(ts_engine *engine, ts_queue *queue, ts_phase phase) {
    ts_phase before = ts_clock_enter(phase);
    ts_transport_await_queue(engine->transport, queue);
    ts_clock_enter(before);
}

void ts_engine_order(ts_engine *engine, ts_queue *first, ts_queue *queue, ts_event *event) {
    engine->device.backend->event_record(event, first);
    engine->device.backend->queue_wait(queue, event);
}
