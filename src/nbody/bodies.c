#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/text.h"
#include "core/tiling.h"
#include "nbody/system.h"
#include "patterns/redistribution.h"
#include "runtime/comm.h"
#include "runtime/halt.h"

enum { MANY_BODIES = 1 << 14 };

static int64_t body_bytes(int64_t count) {
    return count * (int64_t)sizeof(ts_body);
}

static int64_t totals_bytes(int64_t count) {
    return ts_ceil_div(count, TS_GROUP) * (int64_t)sizeof(ts_totals);
}

static int64_t host_bytes(const ts_simulation *self, int64_t own) {
    return body_bytes(self->integrator->has_block_steps ? self->count : own) + totals_bytes(own);
}

int64_t ts_nbody_device_bytes(const ts_simulation *self) {
    const ts_integrator *integrator = self->integrator;
    ts_force_needs needs = self->forces->needs(self);
    return needs.bytes + body_bytes(needs.room) + totals_bytes(needs.most_own) +
           (integrator->has_block_steps ? body_bytes(self->count) : 0) +
           (integrator->bytes ? integrator->bytes(self) : 0) + TS_SCALAR_RESERVE +
           (self->run->engine.device->backend->is_host ? host_bytes(self, needs.most_own) : 0);
}

ts_status ts_nbody_require_fit(const ts_simulation *self) {
    const ts_device *device = self->run->engine.device;
    int64_t needed = ts_nbody_device_bytes(self);
    int64_t on_host = host_bytes(self, self->forces->needs(self).most_own);
    bool device_lacks = needed > device->budget.device;
    if (!device_lacks && on_host <= device->budget.host)
        return TS_OK;
    return ts_fail(TS_BAD_INPUT,
                   "%" PRId64
                   " bodies need %s of %s memory on each rank, which has %s for them; %s",
                   self->count, ts_text_bytes(device_lacks ? needed : on_host).text,
                   device_lacks && !device->backend->is_host ? "GPU" : "host",
                   ts_text_bytes(device_lacks ? device->budget.device : device->budget.host).text,
                   ts_current()->options.memory ? "give a larger --memory"
                                                : "give each rank more memory, or use more ranks");
}

static ts_status allocate(ts_simulation *self) {
    ts_device *device = self->run->engine.device;
    ts_force_needs needs = self->forces->needs(self);
    ts_status status = TS_OK;
    self->own = needs.own;
    self->forces->open(self, &status);
    if (self->integrator->has_block_steps) {
        self->everyone =
            ts_device_alloc(device, TS_MEMORY_STAGING, body_bytes(self->count), &status);
        if (!status)
            self->host = self->everyone + self->own.start;
    } else {
        self->host =
            ts_device_alloc(device, TS_MEMORY_STAGING, body_bytes(self->own.count), &status);
    }
    self->host_totals =
        ts_device_alloc(device, TS_MEMORY_STAGING, totals_bytes(self->own.count), &status);
    self->totals =
        ts_device_alloc(device, TS_MEMORY_DEVICE, totals_bytes(self->own.count), &status);
    self->bodies = self->seen =
        ts_device_alloc(device, TS_MEMORY_DEVICE, body_bytes(needs.room), &status);
    if (self->integrator->has_block_steps)
        self->bodies = ts_device_alloc(device, TS_MEMORY_DEVICE, body_bytes(self->count), &status);
    if (self->integrator->open)
        self->integrator->open(self, &status);
    return ts_comm_agree(status);
}

/* A body's first numbers are its row of the table. */
static double *row_of(ts_body *body) {
    return (double *)body;
}

/* Each rank reads its own. */
static void read_table(ts_simulation *self) {
    ts_loader *loader = &self->run->engine.loader;
    ts_source *source = self->run->sources;
    ts_box own = ts_box_matrix(self->own, (ts_range){0, source->shape.size[1]});
    int64_t most = ts_loader_slab_elements(loader, source, TS_F64);
    ts_tiling slabs = ts_tiling_make(&own, &source->block, most);
    double *values = ts_calloc(slabs.elements, sizeof *values);
#pragma omp parallel for if (self->own.count > MANY_BODIES)
    for (int64_t i = 0; i < self->own.count; i++)
        self->host[i] = self->forces == &ts_tree_code
                            ? (ts_body){.tree = {(double)(self->own.start + i), INFINITY, 1}}
                            : (ts_body){0};
    for (int64_t index = 0; index < slabs.count; index++) {
        ts_box slab = ts_tiling_tile(&slabs, index);
        ts_range rows = slab.range[0], columns = slab.range[1];
        ts_loader_read(loader, source, &slab, TS_F64, values);
#pragma omp parallel for if (rows.count > MANY_BODIES)
        for (int64_t i = 0; i < rows.count; i++)
            for (int c = 0; c < TS_BODY_COLUMNS; c++)
                if (ts_range_has(columns, self->columns[c]))
                    row_of(&self->host[rows.start - self->own.start + i])[c] =
                        values[i * columns.count + self->columns[c] - columns.start];
    }
    free(values);
}

static ts_status validate(const ts_simulation *self) {
    static const char *const names[] = {"mass", "x", "y", "z", "vx", "vy", "vz"};
    int64_t first = INT64_MAX; /* of the table's values that are wrong */
#pragma omp parallel for reduction(min : first) if (self->own.count > MANY_BODIES)
    for (int64_t i = 0; i < self->own.count; i++)
        for (int c = 0; c < TS_BODY_COLUMNS; c++)
            if (!isfinite(row_of(&self->host[i])[c]) || (c == 0 && self->host[i].mass < 0))
                first = ts_min(first, (self->own.start + i) * TS_BODY_COLUMNS + c);
    first = ts_comm_least(first);
    if (first == INT64_MAX)
        return TS_OK;
    int64_t index = first / TS_BODY_COLUMNS;
    ts_body body;
    ts_nbody_fetch(self, &index, 1, &body);
    double value = row_of(&body)[first % TS_BODY_COLUMNS];
    return ts_fail(TS_BAD_INPUT, "%s: the %s of the body with ID %s is %s; %s",
                   self->run->sources->text, names[first % TS_BODY_COLUMNS],
                   ts_nbody_id_text(self, index).text, ts_text_real(value).text,
                   !isfinite(value)        ? "every value must be finite"
                   : self->plain_catalogue ? "the columns are m x y z vx vy vz"
                                           : "no mass may be negative");
}

static uint64_t digest_of(const ts_simulation *self) {
    uint64_t digest = 0;
#pragma omp parallel for reduction(+ : digest) if (self->own.count > MANY_BODIES)
    for (int64_t i = 0; i < self->own.count; i++)
        for (int c = 0; c < TS_BODY_COLUMNS; c++)
            digest += ts_digest_term((self->own.start + i) * TS_BODY_COLUMNS + c,
                                     row_of(&self->host[i])[c]);
    return ts_comm_total_digest(digest);
}

ts_status ts_nbody_load(ts_simulation *self) {
    ts_engine *engine = &self->run->engine;
    ts_source *source = self->run->sources;
    ts_status status = allocate(self);
    if (!status)
        status =
            ts_fetch_operand(engine, source, &(ts_box){2, {self->own, {0, source->shape.size[1]}}});
    if (!status)
        status = ts_claim_result(engine, &(ts_box){2, {self->own, {0, TS_BODY_COLUMNS}}});
    if (status)
        return status;
    ts_phase before = ts_clock_enter(TS_PHASE_READ);
    read_table(self);
    if (!self->plain_catalogue)
        status = ts_snapshot_load_ids(source->reader, self->own);
    ts_clock_enter(before);
    if (status)
        return status;
    self->digest = digest_of(self);
    /* Only real columns are used, so it does not matter if a table's 64-bit IDs were rounded. */
    source->lost &= ~TS_LOST_DIGITS;
    status = ts_halt_agree();
    return status ? status : validate(self);
}

ts_body *ts_nbody_own(const ts_simulation *self) {
    return self->bodies + (self->integrator->has_block_steps ? self->own.start : 0);
}

void ts_nbody_upload(ts_simulation *self) {
    ts_engine *engine = &self->run->engine;
    ts_nbody_bring_home(self);
    if (self->everyone)
        ts_comm_share(self->everyone, sizeof(ts_body), self->own);
    ts_device_copy(engine->device, engine->device->compute, self->bodies,
                   self->everyone ? self->everyone : self->host,
                   body_bytes(self->everyone ? self->count : self->own.count));
    ts_transport_await_queue(engine->transport, engine->device->compute);
}

void ts_nbody_download(ts_simulation *self, const ts_body *own) {
    ts_engine *engine = &self->run->engine;
    ts_nbody_bring_home(self);
    ts_device_copy(engine->device, engine->device->compute, self->host, own,
                   body_bytes(self->own.count));
    ts_transport_await_queue(engine->transport, engine->device->compute);
}

void ts_nbody_fetch(const ts_simulation *self, const int64_t *indices, int64_t count, ts_body *to) {
    ts_range own = {0, 0};
    for (int64_t i = 0; i < count; i++) {
        own.start += indices[i] < self->own.start;
        if (ts_range_has(self->own, indices[i])) {
            to[i] = self->host[indices[i] - self->own.start];
            own.count++;
        }
    }
    ts_comm_share(to, sizeof *to, own);
}

ts_text ts_nbody_id_text(const ts_simulation *self, int64_t index) {
    bool is_own = ts_range_has(self->own, index);
    ts_text text = is_own ? ts_catalogue_id_text(self->catalogue, index) : (ts_text){""};
    ts_comm_broadcast_from((int)ts_comm_total(is_own ? ts_comm_rank() : 0), &text, sizeof text);
    return text;
}
