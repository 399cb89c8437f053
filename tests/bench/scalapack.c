/* ScaLAPACK's pdgemm on two square f64 matrices. After the usual arguments: GRID_ROWS BLOCK. With
 * `lu` or `cholesky` after those, it is pdgesv or pdposv instead, for one right-hand side. */
#include "tests/bench/peer_mpi.h"

/* ScaLAPACK ships no header. */
void Cblacs_get(int context, int what, int *value);
void Cblacs_gridinit(int *context, const char *order, int rows, int columns);
void Cblacs_gridinfo(int context, int *rows, int *columns, int *row, int *column);
int numroc_(const int *n, const int *block, const int *own, const int *source, const int *parts);
void pdgemm_(const char *form_a, const char *form_b, const int *m, const int *n, const int *k,
             const double *alpha, const double *a, const int *ia, const int *ja,
             const int *layout_a, const double *b, const int *ib, const int *jb,
             const int *layout_b, const double *beta, double *c, const int *ic, const int *jc,
             const int *layout_c);
void pdgesv_(const int *n, const int *sides, double *a, const int *ia, const int *ja,
             const int *layout_a, int *pivots, double *b, const int *ib, const int *jb,
             const int *layout_b, int *info);
void pdposv_(const char *triangle, const int *n, const int *sides, double *a, const int *ia,
             const int *ja, const int *layout_a, double *b, const int *ib, const int *jb,
             const int *layout_b, int *info, size_t letters);
void pdelset_(double *a, const int *ia, const int *ja, const int *layout, const double *value);

static int block;

/* Replaces the library's tuning routine, whose panels of 32 would hold it to half its speed. */
int pilaenv_(void) {
    return block;
}

/* `arrays` are the matrix, and room for a copy of it and for B. Returns the seconds. */
static double solve(bool is_lu, double *arrays, int64_t count, const int *layout) {
    int n = layout[2], one = 1, info, *pivots = malloc((n + block) * sizeof *pivots);
    double *a = arrays + count, *b = a + count, diagonal = 4 * sqrt(n);
    memcpy(a, arrays, count * sizeof *a);
    memcpy(b, arrays, layout[8] * sizeof *b);
    for (int i = 1; !is_lu && i <= n; i++)
        pdelset_(a, &i, &i, layout, &diagonal);
    double start = peer_time();
    if (is_lu)
        pdgesv_(&n, &one, a, &one, &one, layout, pivots, b, &one, &one, layout, &info);
    else
        pdposv_("L", &n, &one, a, &one, &one, layout, b, &one, &one, layout, &info, 1);
    double seconds = peer_time() - start;
    peer_require(info == 0, "ScaLAPACK found no solution");
    free(pivots);
    return seconds;
}

int main(int argc, char **argv) {
    peer_request request = peer_parse(argc, argv);
    if (argc < 6)
        return 2;
    int n = (int)request.n, rows = (int)strtol(argv[4], NULL, 10);
    int zero = 0, one = 1;
    block = (int)strtol(argv[5], NULL, 10);
    int rank, ranks, context, columns, row, column;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    Cblacs_get(-1, 0, &context);
    Cblacs_gridinit(&context, "Row", rows, ranks / rows);
    Cblacs_gridinfo(context, &rows, &columns, &row, &column);

    int own_rows = numroc_(&n, &block, &row, &zero, &rows);
    int64_t count = (int64_t)own_rows * numroc_(&n, &block, &column, &zero, &columns);
    int layout[9] = {1, context, n, n, block, block, 0, 0, own_rows};
    double *a = malloc(3 * count * sizeof *a), alpha = 1, beta = 0;
    if (!a)
        return 1;
#pragma omp parallel for
    for (int64_t i = 0; i < 3 * count; i++)
        a[i] = peer_normal(3 * count * rank + i);
    for (int run = 0; run <= request.repeat; run++) {
        double start = peer_time();
        if (argc == 6)
            pdgemm_("N", "N", &n, &n, &n, &alpha, a, &one, &one, layout, a + count, &one, &one,
                    layout, &beta, a + 2 * count, &one, &one, layout);
        double seconds =
            argc == 6 ? peer_time() - start : solve(!strcmp(argv[6], "lu"), a, count, layout);
        if (run > 0 && rank == 0)
            printf("%.9f\n", seconds);
    }
    free(a);
    MPI_Finalize();
    return 0;
}
