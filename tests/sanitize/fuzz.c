/* libFuzzer's entry points for the parsers that are Tessera's own. $FUZZ_PARSER picks one.
 *
 * Beyond what the sanitizers see, a parser must accept its input or refuse it as bad input, with a
 * message, and what it accepts must be sound. */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "app/cli.h"
#include "arrays/eval_check.h"
#include "arrays/kernels.h"
#include "core/parse.h"
#include "core/slice.h"
#include "data/generator_spec.h"
#include "image/named.h"
#include "io/arrays/mat5.h"
#include "io/arrays/netcdf3.h"
#include "io/bodies/snapshot.h"
#include "io/files/signature.h"
#include "io/formats.h"
#include "io/sequences/fasta.h"
#include "io/sequences/score_matrix.h"

enum { MOST_WORDS = 64, CORNER_SIDE = 3, LARGEST_CHUNK = 1 << 20 };

/* A file in memory that holds the input. */
static int descriptor;
static char path[32];

static void require(ts_status status) {
    if (status)
        ts_abort(status, "%s", ts_last_error());
}

static bool accepts(ts_status status) {
    assert(status == TS_OK || (status == TS_BAD_INPUT && *ts_last_error()));
    return status == TS_OK;
}

/* A line is a word of the command line. */
static void parse_options(char *text) {
    char *words[MOST_WORDS + 1] = {"tessera"};
    int count = 1;
    while (text && count < MOST_WORDS)
        words[count++] = strsep(&text, "\n");
    ts_request request;
    if (accepts(ts_cli_parse(count, words, false, &request)) && request.command)
        assert(request.operand_count <= request.command->operand_count);
    ts_cli_free(&request);
}

static void parse_operand(const char *text) {
    ts_generator generator;
    ts_kernel kernel = {0};
    if (ts_generator_is_named(text)) {
        /* Sequences are held to the memory at hand instead. */
        if (accepts(ts_generator_parse(text, &generator)) &&
            !ts_generator_makes_sequences(&generator))
            assert(ts_shape_validate(&generator.shape, text) == TS_OK);
    } else if (ts_kernel_is_named(text) &&
               accepts(ts_kernel_named(text, 2 + (int)(strlen(text) % 2), false, &kernel))) {
        const int *size = kernel.terms->window.size;
        assert(kernel.count >= 1 && size[TS_X] >= 1 && size[TS_X] <= TS_KERNEL_LONGEST);
    }
    ts_kernel_free(&kernel);
}

static void parse_slice(const char *text) {
    const ts_shape shape = {4, {5, 1, 0, (int64_t)1 << 40}};
    ts_slice slice;
    if (!accepts(ts_slice_parse("the slice", text, &shape, &slice)))
        return;
    assert(slice.array_axes == shape.axes);
    for (int axis = 0; axis < slice.shape.axes; axis++) {
        int from = slice.from[axis];
        int64_t count = slice.shape.size[axis];
        if (from == TS_NEW_AXIS || count == 0)
            continue;
        ts_range whole = {0, shape.size[from]};
        assert(ts_range_has(whole, slice.start[from]) &&
               ts_range_has(whole, slice.start[from] + (count - 1) * slice.step[from]));
    }
}

/* The program must give what the tree does. */
static void parse_expression(const char *text) {
    static const ts_symbol symbols[] = {{"x", 0, TS_VALUE_REAL, 0},
                                        {"y", 1, TS_VALUE_WHOLE, 0},
                                        {"m", 2, TS_VALUE_BYTE, 0},
                                        {"k", -1, .value = 2.5}};
    static const double values[] = {-0.375, 7, 1};
    static ts_checked_expression checked = {.dtype = TS_F64};
    ts_program program;
    if (!accepts(ts_expression_parse(text, symbols, TS_LENGTH(symbols), &checked.expression,
                                     &(unsigned){0})) ||
        !accepts(ts_program_compile(&checked.expression, TS_F64, &program)))
        return;
    double found, bound;
    ts_evaluation evaluation = {&program, TS_F64, TS_F64, 1, TS_LENGTH(values), .to = &found};
    ts_exact operands[TS_LENGTH(values)];
    for (int a = 0; a < TS_LENGTH(values); a++) {
        evaluation.arrays[a].data = &values[a];
        operands[a] = (ts_exact){{values[a], 0}};
    }
    ts_cpu_backend.elementwise->evaluate(NULL, &evaluation);
    double expected = (double)ts_expression_expect(&checked, operands, 0, &bound);
    assert(found == expected || (isnan(found) && isnan(expected)));
}

static void read_corner(ts_reader *reader, bool is_last) {
    ts_box box = ts_box_whole(&reader->shape);
    for (ts_range *range = box.range; range < box.range + box.axes; range++) {
        int64_t count = ts_min(range->count, CORNER_SIDE);
        *range = (ts_range){is_last ? range->count - count : 0, count};
    }
    void *values = ts_calloc(ts_box_elements(&box), reader->encoding.size);
    if (ts_box_elements(&box) > 0)
        require(reader->read(reader, &box, values));
    free(values);
}

static void parse_array(const ts_format *format) {
    ts_reader *reader;
    if (!accepts(format->open(&(ts_input_file){.path = path}, &reader)))
        return;
    assert(ts_shape_validate(&reader->shape, path) == TS_OK);
    read_corner(reader, false);
    read_corner(reader, true);
    int columns[TS_BODY_COLUMNS];
    if (accepts(ts_body_columns(reader, path, columns, &(bool){false})))
        for (int c = 0; c < TS_BODY_COLUMNS; c++)
            assert(columns[c] >= 0 && columns[c] < reader->shape.size[1]);
    reader->close(reader);
}

static void put_file(const char *folder, const char *name, const char *bytes, size_t size) {
    char *whole = ts_sprintf("%s/%s", folder, name);
    FILE *file = fopen(whole, "we");
    if (!file || fwrite(bytes, 1, size, file) != size || fclose(file) != 0)
        ts_abort(TS_FAILED, "cannot write %s", whole);
    free(whole);
}

/* The input is an array's metadata, a zero byte, and the chunk whose key is 0.0. */
static void parse_store(const char *text, size_t size) {
    const char *scratch = getenv("TESSERA_SCRATCH");
    bool is_old = strstr(text, "\"compressor\"");
    char *folder = ts_sprintf("%s/fuzzed-%d.zarr", scratch ? scratch : ".", is_old ? 2 : 3);
    size_t length = strlen(text);
    mkdir(folder, 0777);
    put_file(folder, is_old ? ".zarray" : "zarr.json", text, length);
    put_file(folder, "0.0", text + length + 1, size - length - (size > length));
    ts_reader *reader;
    ts_input_file input = {.path = folder, .options.as_stored = true};
    if (accepts(ts_format_for_input(folder)->open(&input, &reader))) {
        assert(ts_shape_validate(&reader->shape, folder) == TS_OK);
        ts_box box = ts_box_whole(&reader->shape);
        for (ts_range *range = box.range; range < box.range + box.axes; range++)
            range->count = ts_min(range->count, CORNER_SIDE);
        void *values = ts_calloc(ts_box_elements(&box), reader->encoding.size);
        if (ts_box_elements(&box) > 0 && ts_shape_elements(&reader->block) <= LARGEST_CHUNK)
            accepts(reader->read(reader, &box, values));
        free(values);
        reader->close(reader);
    }
    free(folder);
}

/* Any other file would go to the HDF5 library. */
static void parse_classic(void) {
    if (ts_netcdf3_recognise(path))
        parse_array(ts_format_for_input(".nc"));
}

static void parse_snapshot(void) {
    if (ts_signature_has(path, TS_GADGET_FILE))
        parse_array(&ts_snapshot_format);
}

static void parse_scores(void) {
    ts_score_matrix matrix;
    if (accepts(ts_score_matrix_read(&(ts_input_file){.path = path}, &matrix)))
        assert(matrix.letters >> TS_RESIDUES == 0);
}

static void parse_sequences(void) {
    ts_sequence_set set = {0};
    ts_sequence_store *store = ts_sequence_store_make(path, path);
    ts_sequence_needs needs = {1 << 21, .most_held = 1 << 20, .keeps_qualities = true};
    if (accepts(ts_sequence_store_share(store, ts_fasta_read(path, needs, store, &set), &set))) {
        assert(set.sequences.count > 0);
        for (int64_t index = 0; index < set.sequences.count; index++)
            assert(strlen(ts_sequence_name(&set, index)) > 0);
        for (int64_t at = 0; at < ts_sequence_set_residues(&set); at++) {
            assert(set.letters >> set.sequences.residues[at] & 1);
            assert(!set.qualities || (set.qualities[at] >= '!' && set.qualities[at] <= '~'));
        }
    }
    ts_sequence_set_close(&set);
}

static const char PARSERS[] = "options|operand|slice|expression|table|npy|mtx|stack|scores|fasta|"
                              "zarr|npz|netcdf|matlab|gadget";
static enum {
    OPTIONS,
    OPERAND,
    SLICE,
    EXPRESSION,
    TABLE,
    NPY,
    MTX,
    STACK,
    SCORES,
    FASTA,
    ZARR,
    NPZ,
    NETCDF,
    MATLAB,
    GADGET
} parser;

/* NOLINTNEXTLINE(readability-non-const-parameter): libFuzzer fixes the signature. */
int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc, (void)argv;
    const char *name = getenv("FUZZ_PARSER");
    require(ts_parse_choice("FUZZ_PARSER", name ? name : "", PARSERS, (int *)&parser));
    ts_format_enter();
    descriptor = memfd_create("input", MFD_CLOEXEC);
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    if (pwrite(descriptor, bytes, size, 0) != (ssize_t)size || ftruncate(descriptor, (off_t)size))
        ts_abort(TS_FAILED, "cannot write %s", path);
    char *text = memcpy(ts_calloc(size + 1, 1), bytes, size);
    ts_set_error("%s", "");
    switch (parser) {
    case OPTIONS: parse_options(text); break;
    case OPERAND: parse_operand(text); break;
    case SLICE: parse_slice(text); break;
    case EXPRESSION: parse_expression(text); break;
    case TABLE: parse_array(ts_format_for_input(size % 2 ? ".csv" : ".tsv")); break;
    case NPY: parse_array(ts_format_for_input(".npy")); break;
    case MTX: parse_array(ts_format_for_input(".mtx")); break;
    case STACK: parse_array(ts_format_for_input(".dat")); break;
    case SCORES: parse_scores(); break;
    case FASTA: parse_sequences(); break;
    case ZARR: parse_store(text, size); break;
    case NPZ: parse_array(ts_format_for_input(".npz")); break;
    case NETCDF: parse_classic(); break;
    case MATLAB: accepts(ts_mat5_verify(path, 0, &(ts_mat5_survey){0})); break;
    case GADGET: parse_snapshot(); break;
    }
    free(text);
    return 0;
}
