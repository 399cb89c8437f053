#include "image/fourier_plan.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/text.h"

enum { FEWEST_WEIGHTS = 300, SHORTEST = 16, USUAL_CELLS = 1 << 18, MOST_CELLS = 1 << 22 };

/* A transformed cell costs about as much as so many direct products. */
static const double PRODUCTS_FOR_A_CELL = 200;

static const int64_t LARGEST_WORKSPACE = 256 << 20;

/* The cells that are transformed for the whole image. Larger patches need more memory and miss the
 * cache, so they must save much. */
static double cost_of(const ts_fourier *job, const int64_t *size) {
    double cells = ts_fourier_cells(job), cost = cells * sqrt(fmax(cells / USUAL_CELLS, 1));
    for (int axis = 0; axis < TS_FILTERED_AXES; axis++)
        cost *= (double)ts_ceil_div(size[axis], ts_fourier_patch_side(job, axis));
    return cost;
}

bool ts_fourier_choose(const ts_term *term, const int64_t *size, ts_fourier *job) {
    const int *side = term->window.size;
    int64_t weights = ts_window_cells(&term->window);
    if (term->form != TS_TERM_WEIGHTS || weights < FEWEST_WEIGHTS ||
        weights == ts_max(side[TS_Z], ts_max(side[TS_Y], side[TS_X])) ||
        !ts_term_add_up(term).fits_f32)
        return false;
    int first[TS_FILTERED_AXES], last[TS_FILTERED_AXES];
    for (int axis = 0; axis < TS_FILTERED_AXES; axis++) {
        bool is_flat = side[axis] == 1 && axis != TS_X;
        first[axis] = is_flat ? 1 : (int)ts_max(ts_ceil_power_of_two(side[axis]), SHORTEST);
        last[axis] = is_flat ? 1 : TS_FOURIER_LONGEST;
    }
    double direct = (double)size[TS_Z] * (double)size[TS_Y] * (double)size[TS_X] * (double)weights;
    double least = direct / PRODUCTS_FOR_A_CELL;
    bool is_faster = false;
    for (int z = first[TS_Z]; z <= last[TS_Z]; z *= 2) {
        for (int y = first[TS_Y]; y <= last[TS_Y]; y *= 2) {
            for (int x = first[TS_X]; x <= last[TS_X] && z * y * x <= MOST_CELLS; x *= 2) {
                ts_fourier tried = {.window = term->window, .length = {z, y, x}};
                if (cost_of(&tried, size) < least) {
                    least = cost_of(&tried, size);
                    *job = tried;
                    is_faster = true;
                }
            }
        }
    }
    return is_faster;
}

/* Percival's bound (Math. Comp. 72, 2003) is below 16 u log2(N) times the Euclidean norms of the
 * two factors. */
static double error_of(const ts_fourier *job, const double *weights) {
    double squares = 0, cells = ts_fourier_cells(job);
    for (int64_t i = 0; i < ts_window_cells(&job->window); i++)
        squares += weights[i] * weights[i];
    return 0x1p-49 * log2(cells) * sqrt(2 * cells * squares);
}

static void find_spectrum(const ts_fourier *job, const double *weights, const ts_phasor *roots,
                          ts_phasor *spectrum) {
    const int *size = job->window.size, *length = job->length;
    for (int z = 0; z < size[TS_Z]; z++)
        for (int y = 0; y < size[TS_Y]; y++)
            for (int x = 0; x < size[TS_X]; x++)
                spectrum[(z * length[TS_Y] + y) * length[TS_X] + x].real = *weights++;
    ts_cpu_backend.image->transform(job, roots, spectrum);
    double cells = ts_fourier_cells(job);
    for (int i = 0; i < ts_fourier_cells(job); i++) /* conjugated, for a correlation */
        spectrum[i] = ts_phasor_of(spectrum[i].real / cells, -spectrum[i].imag / cells);
}

void ts_fourier_prepare(ts_fourier *job, const ts_term *term, double values, ts_device *device,
                        ts_status *status) {
    enum { BUDGET_SHARE = 8 };
    int64_t spectrum_bytes = ts_fourier_cells(job) * (int64_t)sizeof(ts_phasor);
    int64_t rows_bytes = ts_fourier_rows(job) * (int64_t)sizeof(ts_row_survey);
    int64_t each = spectrum_bytes + rows_bytes + (int64_t)sizeof(ts_patch);
    if (!*status && spectrum_bytes + each > device->budget.device)
        *status = ts_fail(
            TS_BAD_INPUT,
            "the Fourier method for a large kernel needs %s, and a rank has %s for it; "
            "give a larger --memory, such as %" PRId64 "M, or --method direct",
            ts_text_bytes(spectrum_bytes + each).text, ts_text_bytes(device->budget.device).text,
            ts_ceil_div(16 * spectrum_bytes, 1 << 20));
    if (*status)
        return;
    ts_kernel_sums sums = ts_term_add_up(term);
    job->is_whole = sums.is_whole;
    job->gain = sums.positive + sums.negative;
    job->error = error_of(job, term->weights);

    ts_phasor *roots = ts_calloc(TS_FOURIER_LONGEST, sizeof *roots);
    ts_phasor *spectrum = ts_calloc(spectrum_bytes, 1);
    for (int k = 0; k < TS_FOURIER_LONGEST; k++) {
        long double angle = -2 * M_PIl * k / TS_FOURIER_LONGEST;
        roots[k] = ts_phasor_of((double)cosl(angle), (double)sinl(angle));
    }
    find_spectrum(job, term->weights, roots, spectrum);
    job->roots = ts_device_constant(device, roots, TS_FOURIER_LONGEST * sizeof *roots, status);
    job->spectrum = ts_device_constant(device, spectrum, spectrum_bytes, status);
    job->weights = ts_device_constant(
        device, term->weights, ts_window_cells(&job->window) * (int64_t)sizeof(double), status);
    free(roots);
    free(spectrum);

    int64_t room = ts_min(device->budget.device / BUDGET_SHARE, LARGEST_WORKSPACE);
    int64_t useful = device->backend->is_host ? 1 : (int64_t)(values / ts_fourier_cells(job)) + 1;
    job->batch = ts_max(ts_min(room / each, useful), 1);
    char *memory = ts_device_alloc(device, TS_MEMORY_DEVICE, job->batch * each, status);
    device->budget.device = ts_max(device->budget.device - job->batch * each, 0);
    if (*status)
        return;
    job->work = (ts_phasor *)memory;
    job->rows = (ts_row_survey *)(memory + job->batch * spectrum_bytes);
    job->patches = (ts_patch *)(memory + job->batch * (spectrum_bytes + rows_bytes));
}
