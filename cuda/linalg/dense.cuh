/* What the files of the dense solvers' kernels share. */
#pragma once

#include "cuda/runtime/common.cuh"

extern "C" {
#include "linalg/solve/kernels.h"
}

/* The scratch memory starts with this much for the kernels that find pivots and exchange rows. */
enum { TS_PIVOTING_BYTES = 1 << 18 };

/* The most columns that that kernel takes, or 0 if it cannot take so many rows. */
int64_t ts_cuda_widest_pivoting(ts_dtype dtype, int64_t rows);
void ts_cuda_pivot(const ts_dense_work *work, const ts_dense *panel, int32_t *pivots,
                   int64_t first);

/* Turns LAPACK's pivots into those of ts_dense_kernels. */
void ts_cuda_renumber_pivots(const ts_dense_work *work, const ts_dense *panel, int32_t *pivots,
                             int64_t first);

/* 0 where the modular product would not gain. */
int64_t ts_cuda_residue_bytes(const ts_device *device, ts_dtype dtype, int64_t rows,
                              int64_t columns);

/* Entries of the table. */
void ts_cuda_survey_dense(const ts_dense_work *work, const ts_dense_survey *job);
void ts_cuda_change_dense(const ts_dense_work *work, const ts_dense_change *job);
void ts_cuda_swap_rows(const ts_dense_work *work, const ts_dense *matrix, const int32_t *pivots,
                       ts_range rows, bool undoes);
void ts_cuda_cut_panel(const ts_dense_work *work, const ts_dense *panel, bool is_symmetric);
void ts_cuda_multiply_cut(const ts_dense_work *work, const ts_dense_product *job,
                          int64_t first_row);
