#include <inttypes.h>
#include <stdlib.h>

#include "core/parse.h"
#include "io/formats.h"
#include "io/hdf5/h5.h"
#include "nbody/kernels.h"
#include "nbody/system.h"
#include "runtime/comm.h"
#include "runtime/log.h"

static const ts_integrator *const INTEGRATORS[] = {&ts_leapfrog, &ts_euler, &ts_hermite};
static const double ETA = 0.01, ACCURACY = 1e-3;

/* Integers for each body in the largest array, which sizes the slabs. */
enum { WIDEST_SUMS = TS_FORCE_QUANTITIES * TS_WIDE_LIMBS + 1 };

static ts_status identify_bodies(ts_simulation *self) {
    const ts_source *source = self->run->sources;
    ts_status status = ts_comm_agree(
        ts_body_columns(source->reader ? source->reader : &(ts_reader){.shape = source->shape},
                        source->text, self->columns, &self->table_has_units));
    if (status)
        return status;
    self->count = source->shape.size[0];
    if (self->count < 1 || self->count > self->forces->most_bodies)
        return ts_fail(TS_BAD_INPUT,
                       "%s has %" PRId64
                       " bodies; nbody takes from 1 to 2^26 with --gravity direct, "
                       "and up to 2e9 with --gravity tree",
                       source->text, self->count);
    if (source->array->format == &ts_snapshot_format)
        self->catalogue = ts_snapshot_catalogue(source->reader);
    else
        self->catalogue = self->plain_catalogue = ts_catalogue_plain(self->count);
    return TS_OK;
}

static ts_status choose_schedule(ts_simulation *self, const ts_nbody_options *given) {
    if ((given->steps >= 0) == !isnan(given->until))
        return ts_fail(TS_BAD_INPUT,
                       "nbody needs either --steps N or --until T, as in --dt 0.125 --until 10");
    if (given->steps != 0 && (isnan(given->dt) || given->dt == 0))
        return ts_fail(TS_BAD_INPUT, "nbody needs a time step that is not 0: --dt D");
    return ts_schedule_make(ts_catalogue_time(self->catalogue), isnan(given->dt) ? 0 : given->dt,
                            given->steps, given->until, &self->schedule);
}

static ts_status choose_accuracy(ts_simulation *self, const ts_nbody_options *given) {
    self->accuracy = isnan(given->accuracy) ? ACCURACY : given->accuracy;
    if (self->forces != &ts_tree_code)
        return isnan(given->accuracy)
                   ? TS_OK
                   : ts_fail(TS_BAD_INPUT, "--accuracy is for the tree; give --gravity tree too");
    if (self->integrator->has_block_steps)
        return ts_fail(TS_BAD_INPUT, "--integrator hermite needs --gravity direct; the tree serves "
                                     "leapfrog and euler");
    if (self->accuracy > 0.1 || self->accuracy < (ts_real_is_single(self->dtype) ? 1e-6 : 1e-9))
        return ts_fail(TS_BAD_INPUT,
                       "--accuracy: give a value from 1e-6 to 0.1, or with --dtype f64 from 1e-9");
    return TS_OK;
}

static ts_status choose_physics(ts_simulation *self, const ts_nbody_options *given) {
    self->max_drift = given->max_drift;
    if (!(given->max_drift >= 0))
        return ts_fail(TS_BAD_INPUT, "--max-drift: give a fraction of 0 or more, or inf");
    ts_status status = ts_nbody_take_constants(self, given);
    if (status)
        return status;
    self->eta = isnan(given->eta) ? ETA : given->eta;
    self->integrator = INTEGRATORS[given->integrator];
    self->run->record.method = self->integrator->name;
    if (!isnan(given->eta) && !self->integrator->has_block_steps)
        ts_log_warning("--eta is for --integrator hermite; %s has fixed steps",
                       self->integrator->name);
    self->log_every = given->log_every > 0 ? given->log_every : self->integrator->log_every;
    self->dtype = TS_F64;
    /* Unlike other commands, nbody does not default to f32 for an f32 input. */
    if (self->run->options.dtype >= 0)
        status = ts_run_float_dtype(self->run, false, &self->dtype);
    return status ? status : choose_accuracy(self, given);
}

/* HDF5 takes a snapshot, and any other format the table. */
static ts_status choose_output(ts_simulation *self, const ts_nbody_options *given) {
    ts_run *run = self->run;
    const ts_format *format = NULL;
    ts_status status = run->target.name ? ts_format_for_output(run->target.name, &format) : TS_OK;
    if (format == &ts_h5_format) {
        run->target.format = &ts_snapshot_format;
        run->target.content = &self->content;
        run->target.content_bytes = ts_nbody_snapshot_bytes(self);
    }
    self->snapshot_every = ts_max(given->snapshot_every, 0);
    if (!status && self->snapshot_every && !run->target.content)
        return ts_fail(TS_BAD_INPUT, "--snapshot-every names its files after the output; give -o "
                                     "NAME.h5");
    if (!status && self->snapshot_every && run->options.repeat > 0)
        return ts_fail(TS_BAD_INPUT,
                       "--repeat would write each snapshot again; leave out either it "
                       "or --snapshot-every");
    return status;
}

static ts_status write_table(const ts_simulation *self) {
    enum { ROWS = 4096 };
    ts_writer *writer = self->run->engine.drain.writer;
    double(*table)[TS_BODY_COLUMNS] = ts_calloc(ROWS, sizeof *table);
    ts_status status = TS_OK;
    ts_phase before = ts_clock_enter(TS_PHASE_WRITE);
    for (int64_t piece = 0; !status && piece * ROWS < self->own.count; piece++) {
        ts_range rows = ts_range_piece(self->own, ROWS, piece);
        for (int64_t i = 0; i < rows.count; i++)
            memcpy(table[i], &self->host[rows.start - self->own.start + i], sizeof *table);
        ts_box box = ts_box_matrix(rows, (ts_range){0, TS_BODY_COLUMNS});
        status = writer->write(writer, &box, table);
    }
    ts_clock_enter(before);
    free(table);
    return ts_comm_agree(status);
}

static void free_system(void *kept) {
    ts_simulation *self = kept;
    self->forces->close(self);
    json_decref(self->external_texts);
    if (self->plain_catalogue)
        ts_catalogue_free(self->plain_catalogue);
    free(self->blocks);
    free(self);
}

static ts_status validate(const ts_nbody_options *given) {
    const int64_t most = (int64_t)1 << 52;
    bool is_wrong =
        ts_optional_real_validate("--dt", given->dt, TS_REALS_FINITE) ||
        ts_optional_count_validate("--steps", given->steps, 0, most) ||
        ts_optional_real_validate("--until", given->until, TS_REALS_FINITE) ||
        ts_count_validate("--integrator", given->integrator, 0, TS_NBODY_HERMITE) ||
        ts_count_validate("--gravity", given->gravity, 0, TS_GRAVITY_TREE) ||
        ts_optional_real_validate("--accuracy", given->accuracy, TS_REALS_POSITIVE) ||
        ts_optional_real_validate("--eta", given->eta, TS_REALS_POSITIVE) ||
        ts_optional_real_validate("--softening", given->softening, TS_REALS_NOT_NEGATIVE) ||
        ts_optional_real_validate("--G", given->G, TS_REALS_POSITIVE) ||
        ts_optional_count_validate("--snapshot-every", given->snapshot_every, 1, most) ||
        ts_optional_count_validate("--log-every", given->log_every, 1, most);
    return is_wrong ? TS_BAD_INPUT : TS_OK;
}

static ts_status prepare(ts_simulation *self, const ts_nbody_options *given) {
    ts_run *run = self->run;
    ts_status status = validate(given) ? TS_BAD_INPUT : identify_bodies(self);
    ts_shape table = {2, {self->count, TS_BODY_COLUMNS}};
    if (!status)
        status = choose_schedule(self, given);
    if (!status)
        status = choose_physics(self, given);
    if (!status)
        status = choose_output(self, given);
    if (!status)
        status = ts_run_open_checkpoint(run);
    if (!status)
        status = ts_run_place(run, &(ts_shape){2, {self->count, WIDEST_SUMS}});
    if (!status)
        status = ts_nbody_require_fit(self);
    if (!status)
        status = ts_run_begin(run, &table, TS_F64);
    run->record.dtype = self->dtype; /* the record gives that of the forces */
    return status;
}

static ts_status run_nbody(ts_run *run, const void *arguments) {
    ts_simulation *self = run->kept = ts_calloc(1, sizeof *self);
    run->free_kept = free_system;
    self->run = run;
    run->record.history.columns = ts_nbody_columns;
    const ts_nbody_options *given = arguments;
    self->forces = given->gravity == TS_GRAVITY_TREE ? &ts_tree_code : &ts_direct;
    run->record.unit = self->forces->unit;
    ts_status status = prepare(self, given);
    if (!status)
        status = ts_nbody_load(self);
    if (!status)
        status = ts_nbody_evolve(self);
    if (!status && run->options.check) {
        ts_phase before = ts_clock_enter(TS_PHASE_CHECK);
        self->forces->check(self);
        ts_clock_enter(before);
    }
    return status || run->target.content ? status : write_table(self);
}

ts_nbody_options ts_nbody_defaults(void) {
    return (ts_nbody_options){.common = ts_defaults(),
                              .dt = NAN,
                              .steps = TS_UNSET,
                              .until = NAN,
                              .eta = NAN,
                              .accuracy = NAN,
                              .softening = NAN,
                              .G = NAN,
                              .max_drift = 0.1,
                              .snapshot_every = TS_UNSET,
                              .log_every = TS_UNSET};
}

ts_status ts_nbody(ts_context *context, const ts_array *bodies, const ts_nbody_options *options,
                   ts_array *result) {
    ts_nbody_options given = options ? *options : ts_nbody_defaults();
    return ts_run_operation(context, &(ts_operation){"nbody",
                                                     run_nbody,
                                                     &given,
                                                     &given.common,
                                                     result,
                                                     {{"BODIES", bodies}},
                                                     .takes_checkpoint = true});
}
