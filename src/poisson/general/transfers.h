/* The code of a ts_transfer, for the host and the GPU. An item is one packet of a fine row, or for
 * a restriction of the first row under a coarse one. */
#pragma once

#include "poisson/general/kernels.h"

typedef struct __attribute__((aligned(16))) {
    float at[TS_PACKET];
} ts_single_packet;

TS_SHARED float ts_lattice_entry(const ts_lattice *lattice, int axis, int column, int64_t index) {
    int64_t length = axis == 0 ? lattice->planes : axis == 1 ? lattice->rows : lattice->pitch;
    return lattice->single_tables[axis][column * length + index];
}

TS_SHARED float ts_lattice_diagonal(const ts_lattice *lattice, int axis, int64_t index) {
    return ts_lattice_entry(lattice, axis, TS_TABLE_BEFORE, index) +
           ts_lattice_entry(lattice, axis, TS_TABLE_AFTER, index) +
           ts_lattice_entry(lattice, axis, TS_TABLE_ANCHOR, index);
}

/* The planes and the number of rows that have items. */
TS_SHARED ts_range ts_transfer_planes(const ts_transfer *job) {
    int halved = job->restricts ? job->halved[0] : 0;
    return ts_range_between(job->fine_planes.start >> halved,
                            (ts_range_end(job->fine_planes) + halved) >> halved);
}

TS_SHARED int64_t ts_transfer_rows(const ts_transfer *job) {
    return job->restricts ? job->coarse.rows : job->fine.rows;
}

TS_SHARED ts_single_packet *ts_transfer_fine(const ts_transfer *job, int64_t plane, int64_t row,
                                             int64_t column) {
    return (ts_single_packet *)(job->fine_values + column +
                                ((plane - job->fine_origin) * job->fine.rows + row) *
                                    job->fine.pitch);
}

/* `plane` and `row` are coarse. */
TS_SHARED void ts_transfer_restrict(const ts_transfer *job, int64_t plane, int64_t row,
                                    int64_t column) {
    const ts_lattice *coarse = &job->coarse;
    float sums[TS_PACKET] = {0};
    for (int part = 0; part < 4; part++) {
        int64_t z = (plane << job->halved[0]) + part / 2, y = (row << job->halved[1]) + part % 2;
        if (part / 2 > job->halved[0] || part % 2 > job->halved[1] || y >= job->fine.rows ||
            z >= ts_range_end(job->fine_planes))
            continue;
        ts_single_packet defects = *ts_transfer_fine(job, z, y, column);
        for (int c = 0; c < TS_PACKET; c++)
            sums[c] += defects.at[c];
    }
    if (job->halved[2]) {
        sums[0] += sums[1];
        sums[1] = sums[2] + sums[3];
    }
    plane -= job->coarse_origin;
    float area = ts_lattice_entry(coarse, 0, TS_TABLE_WIDTH, plane) *
                 ts_lattice_entry(coarse, 1, TS_TABLE_WIDTH, row);
    float across = ts_lattice_diagonal(coarse, 0, plane) + ts_lattice_diagonal(coarse, 1, row);
    for (int c = 0; c < TS_PACKET; c++) {
        if (c >= TS_PACKET >> job->halved[2])
            continue;
        int64_t x = (column >> job->halved[2]) + c;
        float divisor = area * ts_lattice_entry(coarse, 2, TS_TABLE_WIDTH, x) *
                        (across + ts_lattice_diagonal(coarse, 2, x));
        job->coarse_values[(plane * coarse->rows + row) * coarse->pitch + x] =
            divisor > 0 ? sums[c] / divisor : 0;
    }
}

/* `plane` and `row` are fine. */
TS_SHARED void ts_transfer_correct(const ts_transfer *job, int64_t plane, int64_t row,
                                   int64_t column) {
    const ts_lattice *fine = &job->fine;
    if (ts_lattice_entry(fine, 0, TS_TABLE_WIDTH, plane - job->fine_origin) == 0 ||
        ts_lattice_entry(fine, 1, TS_TABLE_WIDTH, row) == 0)
        return;
    int64_t coarse_row = ((plane >> job->halved[0]) - job->coarse_origin) * job->coarse.rows +
                         (row >> job->halved[1]);
    const float *corrections =
        job->coarse_values + coarse_row * job->coarse.pitch + (column >> job->halved[2]);
    ts_single_packet *place = ts_transfer_fine(job, plane, row, column), values = *place;
    for (int c = 0; c < TS_PACKET; c++) {
        float correction = corrections[c >> job->halved[2]];
        values.at[c] += ts_lattice_entry(fine, 2, TS_TABLE_WIDTH, column + c) > 0 ? correction : 0;
    }
    *place = values;
}
