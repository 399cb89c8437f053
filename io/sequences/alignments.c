#include "io/sequences/alignments.h"

#include "io/files/path.h"
#include "io/formats.h"
#include "io/hdf5/h5.h"

/* Of SAM or PAF: a dozen fields of one character, each with its separator. */
enum { SHORTEST_LINE = 24 };

static const ts_format *const TEXT_FORMATS[] = {&ts_sam_format, &ts_paf_format, &ts_m8_format};

ts_cigar_core ts_alignment_core(const ts_alignments *all, const ts_alignment *pair) {
    ts_cigar_core core = ts_cigar_core_of(pair->cigar, pair->cigar_bytes, all->has_free_ends);
    int64_t before = pair->query_part.start;
    int64_t after =
        ts_sequence_length(&all->queries->sequences, pair->query) - ts_range_end(pair->query_part);
    core.query_before += pair->is_reverse ? after : before;
    core.query_after += pair->is_reverse ? before : after;
    core.target_before += pair->target_part.start;
    core.target_after += ts_sequence_length(&all->targets->sequences, pair->target) -
                         ts_range_end(pair->target_part);
    return core;
}

ts_range ts_core_query_part(const ts_alignments *all, const ts_alignment *pair,
                            ts_cigar_core core) {
    int64_t length = ts_sequence_length(&all->queries->sequences, pair->query);
    return (ts_range){pair->is_reverse ? core.query_after : core.query_before,
                      length - core.query_before - core.query_after};
}

ts_range ts_core_target_part(const ts_alignments *all, const ts_alignment *pair,
                             ts_cigar_core core) {
    int64_t length = ts_sequence_length(&all->targets->sequences, pair->target);
    return ts_range_between(core.target_before, length - core.target_after);
}

double ts_alignment_expect_value(const ts_alignments *all, const ts_alignment *pair) {
    int64_t rows = ts_sequence_length(&all->queries->sequences, pair->query);
    int64_t columns = all->order.pairing == TS_PAIRING_ZIP
                          ? ts_sequence_length(&all->targets->sequences, pair->target)
                          : ts_sequence_set_residues(all->targets);
    return ts_expect_value(all->statistics, pair->score,
                           (double)rows * (double)columns * all->strands);
}

bool ts_alignments_are_text(const ts_format *format) {
    bool is_text = false;
    for (int f = 0; f < TS_LENGTH(TEXT_FORMATS); f++)
        is_text |= format == TEXT_FORMATS[f];
    return is_text;
}

static bool holds_scores(const ts_format *format, const char *path) {
    ts_output_file scores = {.name = path, .shape = {2, {1, 1}}, .dtype = TS_F64};
    return !format->admit || format->admit(&scores) == TS_OK;
}

ts_status ts_alignments_format(const char *path, const ts_format **format) {
    *format = NULL;
    for (int f = 0; f < TS_LENGTH(TEXT_FORMATS); f++)
        if (ts_path_has_extension(path, TEXT_FORMATS[f]->extensions))
            *format = TEXT_FORMATS[f];
    if (!*format && (ts_format_for_output(path, format) != TS_OK || !holds_scores(*format, path)))
        return ts_fail(
            TS_BAD_INPUT,
            "%s: the extension gives the output's format; use .h5, .sam, .paf or .m8, or for "
            "scores alone an array format such as .npy or .csv",
            path);
    if (*format == &ts_h5_format)
        *format = &ts_alignments_h5_format;
    return TS_OK;
}

int64_t ts_alignments_least_bytes(const ts_format *format, const ts_pair_order *order,
                                  bool traces) {
    if (format == &ts_m8_format) /* it may leave any pair out */
        return 0;
    if (format != &ts_alignments_h5_format)
        return SHORTEST_LINE * ts_order_count(order);
    ts_shape shape = ts_order_shape(order);
    return ts_shape_elements(&shape) * (ts_dtype_size(TS_F64) + traces * ts_dtype_size(TS_I64));
}
