/* Alignments in HDF5. /score is filled as /data is in other results. The size of /cigar is known
 * only after the work, when rank 0 lays out the rest and all ranks fill it from their spools. */

#include "io/files/splice.h"
#include "io/hdf5/h5_library.h"
#include "io/sequences/alignments.h"
#include "runtime/comm.h"

static ts_status lay_out(const ts_output_file *output, int64_t *offset) {
    return ts_h5_lay_out_as(output, "score", offset);
}

static bool write_names(hid_t file, const char *path, const ts_sequence_set *set) {
    enum { BATCH = 1 << 12 };
    ts_range all = {0, set->sequences.count};
    hid_t text = ts_h5_text_type(), space = H5Screate_simple(1, &(hsize_t){all.count}, NULL);
    hid_t dataset = H5Dcreate2(file, path, text, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    bool written = dataset >= 0;
    for (int64_t batch = 0; written && batch * BATCH < all.count; batch++) {
        const char *names[BATCH];
        ts_box box = {1, {ts_range_piece(all, BATCH, batch)}};
        for (int64_t n = 0; n < box.range->count; n++)
            names[n] = ts_sequence_name(set, box.range->start + n);
        written = ts_h5_write_box(dataset, text, &box, names);
        ts_sequence_set_let_go(set);
    }
    written = written && H5Dclose(dataset) >= 0;
    ts_h5_release(space);
    ts_h5_release(text);
    return written;
}

static bool write_hits(hid_t file, const ts_pair_order *order) {
    enum { BATCH = 1 << 12 };
    ts_shape shape = ts_order_shape(order);
    hid_t type = ts_h5_native_type(TS_I64), space = ts_h5_space(&shape);
    hid_t dataset = H5Dcreate2(file, "target", type, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    bool written = dataset >= 0;
    for (int64_t place = 0, end = ts_shape_elements(&shape); written && place < end;) {
        int64_t targets[BATCH];
        ts_box box = ts_box_at_flat(&shape, (ts_range){place, ts_min(end - place, BATCH)});
        int64_t *target = targets;
        for (int64_t query = box.range[0].start; query < ts_range_end(box.range[0]); query++)
            for (int64_t column = box.range[1].start; column < ts_range_end(box.range[1]); column++)
                *target++ = ts_order_hit(order, query, column).target;
        place += target - targets;
        written = ts_h5_write_box(dataset, type, &box, targets);
    }
    written = written && H5Dclose(dataset) >= 0;
    ts_h5_release(space);
    return written;
}

/* The datasets that have a value for each place in the array of scores. */
enum { OFFSET, QUERY_START, QUERY_END, TARGET_START, TARGET_END, STRAND, FIELDS };

static const struct {
    const char *path;
    ts_dtype dtype;
} FIELD[FIELDS] = {{"cigar/offsets", TS_I64}, {"query_start", TS_I32}, {"query_end", TS_I32},
                   {"target_start", TS_I32},  {"target_end", TS_I32},  {"strand", TS_I32}};

/* Where they and the text start in the file; 0 for one that it lacks. */
typedef struct {
    int64_t text, fields[FIELDS];
} alignment_layout;

static bool lay_out_alignments(hid_t file, const ts_output_file *output, int64_t text_bytes,
                               alignment_layout *layout) {
    const ts_alignments *all = output->content;
    ts_shape offsets = {1, {ts_shape_elements(&output->shape) + 1}};
    hid_t group = H5Gcreate2(file, "cigar", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    bool made = group >= 0;
    for (int f = 0; made && f < FIELDS; f++)
        if (f == OFFSET || (f == STRAND ? all->strands > 1 : all->is_local))
            made = ts_h5_create_array(file, FIELD[f].path, f == OFFSET ? &offsets : &output->shape,
                                      FIELD[f].dtype, &layout->fields[f]);
    made = made &&
           ts_h5_create_array(group, "text", &(ts_shape){1, {text_bytes}}, TS_U8, &layout->text);
    ts_h5_release(group);
    return made;
}

static ts_status lay_out_rest(const ts_output_file *output, int64_t text_bytes,
                              alignment_layout *layout) {
    const ts_alignments *all = output->content;
    hid_t file = ts_h5_open_path(output->path, H5F_ACC_RDWR, false);
    bool made = file >= 0 &&
                (!all->spool || lay_out_alignments(file, output, text_bytes, layout)) &&
                (!all->order.hits || write_hits(file, &all->order)) &&
                write_names(file, "query_names", all->queries) &&
                write_names(file, "target_names", all->targets);
    return ts_h5_close_output(file, output->name, made);
}

/* `pair` is NULL for a place that has none. A stream is NULL for a field that the file lacks. */
static void put_fields(const ts_splice fields[FIELDS], int64_t offset, const ts_alignment *pair) {
    fwrite_unlocked(&offset, sizeof offset, 1, fields[OFFSET].stream);
    for (int f = QUERY_START; f <= TARGET_END && fields[f].stream; f++) {
        ts_range part = !pair            ? (ts_range){-1, 0}
                        : f <= QUERY_END ? pair->query_part
                                         : pair->target_part;
        int32_t position =
            (int32_t)(f == QUERY_START || f == TARGET_START ? part.start : ts_range_end(part));
        fwrite_unlocked(&position, sizeof position, 1, fields[f].stream);
    }
    int32_t strand = !pair ? 0 : pair->is_reverse ? -1 : 1;
    if (fields[STRAND].stream)
        fwrite_unlocked(&strand, sizeof strand, 1, fields[STRAND].stream);
}

/* Each pair writes its own fields and those of the empty places before it. The last pair also
 * writes those after it. */
static void fill_alignments(const ts_output_file *output, ts_writer *bytes, alignment_layout layout,
                            int64_t offset) {
    const ts_alignments *all = output->content;
    const ts_pair_order *order = &all->order;
    ts_alignment pair;
    ts_alignment_spool_rewind(all->spool);
    if (!ts_alignment_spool_next(all->spool, &pair))
        return;
    int64_t place = ts_order_first_free(order, pair.query, pair.column);
    ts_splice text, fields[FIELDS] = {0};
    ts_splice_open(&text, bytes, layout.text + offset, all->buffer_bytes);
    for (int f = 0; f < FIELDS; f++)
        if (layout.fields[f])
            ts_splice_open(&fields[f], bytes,
                           layout.fields[f] + place * ts_dtype_size(FIELD[f].dtype),
                           all->buffer_bytes / FIELDS);
    do {
        for (; place < ts_order_place(order, pair.query, pair.column); place++)
            put_fields(fields, offset, NULL);
        put_fields(fields, offset, &pair);
        place++;
        fwrite_unlocked(pair.cigar, 1, pair.cigar_bytes, text.stream);
        offset += pair.cigar_bytes;
    } while (ts_alignment_spool_next(all->spool, &pair));
    if (ts_order_number(order, pair.query, pair.column) == ts_order_count(order) - 1) {
        for (; place < ts_shape_elements(&output->shape); place++)
            put_fields(fields, offset, NULL);
        fwrite_unlocked(&offset, sizeof offset, 1, fields[OFFSET].stream);
    }
    for (int f = 0; f < FIELDS; f++)
        if (layout.fields[f])
            ts_splice_close(&fields[f]);
    ts_splice_close(&text);
}

static ts_status append(const ts_output_file *output, int64_t offset, bool through_mpi) {
    (void)offset;
    const ts_alignments *all = output->content;
    int64_t own = all->spool ? ts_alignment_spool_cigar_bytes(all->spool) : 0,
            total = ts_comm_total(own);
    alignment_layout layout = {0};
    ts_status status =
        ts_comm_follow(ts_comm_rank() == 0 ? lay_out_rest(output, total, &layout) : TS_OK);
    if (status || !all->spool)
        return status;
    ts_comm_broadcast(&layout, sizeof layout);
    ts_writer *bytes = ts_splice_attach(output, through_mpi);
    if (!bytes)
        return TS_FAILED;
    fill_alignments(output, bytes, layout, ts_splice_start(own));
    return bytes->close(bytes);
}

const ts_format ts_alignments_h5_format = {
    .lay_out = lay_out, .append = append, .seal = ts_h5_seal};
