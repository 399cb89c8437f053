/* One threaded OpenBLAS product of two square f64 matrices. */
#include <omp.h>

#include "tests/bench/peer.h"

void dgemm_(const char *form_a, const char *form_b, const int *m, const int *n, const int *k,
            const double *alpha, const double *a, const int *lda, const double *b, const int *ldb,
            const double *beta, double *c, const int *ldc);

int main(int argc, char **argv) {
    peer_request request = peer_parse(argc, argv);
    int n = (int)request.n;
    int64_t count = request.n * n;
    double *a = malloc(3 * count * sizeof *a);
    if (!a)
        return 1;
#pragma omp parallel for
    for (int64_t i = 0; i < 3 * count; i++)
        a[i] = peer_normal(i);
    for (int run = 0; run <= request.repeat; run++) {
        double start = omp_get_wtime();
        dgemm_("N", "N", &n, &n, &n, &(double){1}, a, &n, a + count, &n, &(double){0},
               a + 2 * count, &n);
        if (run > 0)
            printf("%.9f\n", omp_get_wtime() - start);
    }
    free(a);
    return 0;
}
