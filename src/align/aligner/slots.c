/* Copies to the device and back. */
#include <string.h>

#include "align/aligner/state.h"

static void copy_ends(const ts_device *device, ts_queue *queue, char *to, const char *from,
                      int64_t bytes, int64_t head, int64_t tail) {
    ts_device_copy(device, queue, to, from, head);
    ts_device_copy(device, queue, to + bytes - tail, from + bytes - tail, tail);
}

void ts_slot_upload(const ts_aligner *self, const ts_slot *slot, int64_t head, int64_t tail) {
    ts_device *device = self->engine->device;
    copy_ends(device, device->upload, slot->in.device, slot->in.host, slot->in.bytes, head, tail);
    ts_engine_order(self->engine, device->upload, device->compute, slot->event);
}

void ts_slot_download(const ts_aligner *self, const ts_slot *slot, int64_t head, int64_t tail) {
    ts_device *device = self->engine->device;
    ts_engine_order(self->engine, device->compute, device->download, slot->event);
    copy_ends(device, device->download, slot->out.host, slot->out.device, slot->out.bytes, head,
              tail);
    device->backend->event_record(slot->event, device->download);
}

void ts_span_copy(uint8_t *restrict to, ts_span span) {
    const uint8_t *complements = ts_residue_complements();
    if (span.is_reversed)
        for (int32_t at = 0; at < span.length; at++)
            to[at] = span.residues[span.length - 1 - at];
    else
        memcpy(to, span.residues, span.length);
    for (int32_t at = 0; span.is_complemented && at < span.length; at++)
        to[at] = complements[to[at]];
}

static void copy_now(const ts_aligner *self, void *to, const void *from, int64_t bytes) {
    ts_engine *engine = self->engine;
    ts_device_copy(engine->device, engine->device->compute, to, from, bytes);
    ts_engine_await(engine, engine->device->compute, TS_PHASE_COMPUTE);
}

void ts_aligner_upload_span(const ts_aligner *self, void *to, ts_span span) {
    for (int64_t done = 0; done < span.length; done += self->staging_bytes) {
        ts_range piece = {done, ts_min(span.length - done, self->staging_bytes)};
        ts_span_copy((uint8_t *)self->staging, ts_span_part(span, piece));
        copy_now(self, (char *)to + done, self->staging, piece.count);
    }
}

void ts_aligner_upload(const ts_aligner *self, void *to, const void *from, int64_t bytes) {
    ts_aligner_upload_span(self, to, (ts_span){from, .length = (int32_t)bytes});
}

void ts_aligner_download(const ts_aligner *self, void *to, const void *from, int64_t bytes) {
    for (int64_t done = 0; done < bytes; done += self->staging_bytes) {
        int64_t piece = ts_min(bytes - done, self->staging_bytes);
        copy_now(self, self->staging, (const char *)from + done, piece);
        memcpy((char *)to + done, self->staging, piece);
    }
}
