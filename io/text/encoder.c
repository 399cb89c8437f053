#include "io/text/encoder.h"

#include <fcntl.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/text.h"
#include "core/tiling.h"
#include "io/files/file.h"
#include "io/files/raw.h"
#include "runtime/log.h"

enum { BATCH = 1 << 16, PARALLEL_ELEMENTS = 1 << 10 };

/* The longest is like -2.2250738585072014e-308. */
typedef struct {
    char text[32];
} numeral;

/* A table of integers beyond 2^53 reads as i64, so a float that large gets a decimal point. */
static void spell(numeral *to, const void *array, ts_dtype dtype, int64_t index) {
    ts_text digits = ts_text_element(array, dtype, index);
    bool needs_point = ts_dtype_is_float(dtype) &&
                       fabs(ts_element_real(array, dtype, index)) > 0x1p53 &&
                       !strpbrk(digits.text, ".ei");
    snprintf(to->text, sizeof to->text, "%.28s%s", digits.text, needs_point ? ".0" : "");
}

static void spell_all(numeral *to, const void *array, ts_dtype dtype, int64_t count) {
    locale_t numbers = uselocale((locale_t)0);
#pragma omp parallel if (count > PARALLEL_ELEMENTS)
    {
        locale_t before = uselocale(numbers); /* the process's may have a decimal comma */
#pragma omp for
        for (int64_t index = 0; index < count; index++)
            spell(&to[index], array, dtype, index);
        uselocale(before);
    }
}

/* Whether a table that starts with these numerals could be taken for something else: for pandas's
 * header 0,1,2, or for one number 1,234.5 with marks between thousands. A decimal point in the
 * first numeral rules both out. */
static bool is_ambiguous(const numeral *first_row, int64_t count) {
    bool counts = true, is_grouped = count > 1 && strlen(first_row->text) <= strlen("-123");
    for (int64_t c = 0; c < count; c++) {
        const char *text = first_row[c].text;
        counts = counts && !text[strspn(text, "0123456789")] && strtoll(text, NULL, 10) == c;
        is_grouped &= c == 0 || strspn(text, "0123456789") == 3;
    }
    return (counts || is_grouped) && !first_row->text[strspn(first_row->text, "-0123456789")];
}

ts_status ts_encoder_print(const ts_output_file *file, ts_reader *array, int64_t per_line,
                           char separator, bool is_table, FILE *to) {
    ts_box whole = ts_box_whole(&array->shape);
    ts_shape no_grain = ts_shape_ones(whole.axes);
    ts_tiling batches = ts_tiling_make(&whole, &no_grain, BATCH);
    void *elements = ts_calloc(batches.elements, ts_dtype_size(file->dtype));
    int parts = ts_dtype_parts(file->dtype);
    numeral *numerals = ts_calloc(batches.elements * parts, sizeof *numerals);
    ts_status status = TS_OK;
    for (int64_t batch = 0, printed = 0; !status && batch < batches.count; batch++) {
        ts_box box = ts_tiling_tile(&batches, batch);
        status = array->read(array, &box, elements);
        int64_t count = status ? 0 : ts_box_elements(&box) * parts;
        spell_all(numerals, elements, ts_dtype_part(file->dtype), count);
        for (int64_t index = 0; index < count; index++) {
            fputs_unlocked(numerals[index].text, to);
            if (is_table && printed == 0 && is_ambiguous(numerals, ts_min(per_line, count)))
                fputs_unlocked(".0", to);
            putc_unlocked(++printed % per_line ? separator : '\n', to);
        }
        if (ferror(to))
            status = ts_file_unwritable(file->name);
        ts_progress(file->name, (double)(batch + 1) / (double)batches.count);
    }
    ts_progress_end();
    free(numerals);
    free(elements);
    array->close(array);
    return status;
}

/* Creates an empty file with the raw one's permissions. If that has the name now, it stays readable
 * while it is open. */
static FILE *take_name(const char *path, int raw) {
    struct stat before;
    unlink(path);
    FILE *text = fstat(raw, &before) == 0 ? fopen(path, "wxe") : NULL;
    if (text)
        fchmod(fileno(text), before.st_mode & 0777);
    return text;
}

ts_status ts_encoder_run(const ts_format *format, const char *raw_path,
                         const ts_output_file *file) {
    ts_raw_array raw = {file->name, open(raw_path, O_RDONLY | O_CLOEXEC), 0,
                        ts_dtype_size(file->dtype), file->shape};
    if (raw.descriptor < 0)
        return ts_file_unwritable(file->name);
    FILE *text = take_name(file->path, raw.descriptor);
    if (!text) {
        ts_status status = ts_file_unwritable(file->name);
        close(raw.descriptor);
        return status;
    }
    ts_status status = format->encode(file, ts_raw_reader(&raw, ts_encoding_of(file->dtype)), text);
    return ts_file_finish(text, file->name, status);
}
