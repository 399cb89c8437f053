/* hypre's conjugate gradients around BoomerAMG, on the diffusion through the pores of a cube from
 * its front to its back, until the two fluxes are equal to 1e-6. The set-up is timed. Assembling
 * the matrix is not, and neither is any test of convergence.
 *
 * The fourth argument is a file of N^3 bytes, which are 1 in the pores that join the two walls. So
 * hypre has no unknown in the solid, or in any other pore.
 *
 * The settings are as fast as any found for hypre 2.26. Tried at N = 128 on two ranks: HMIS and
 * PMIS; aggressive coarsening on no, one, two and all levels, by one path and by two; direct and
 * extended interpolation, of 2 and 4 entries; thresholds of 0.25 and 0.5; l1-Jacobi, and hybrid
 * Gauss-Seidel both forwards and back and symmetric; with and without a stored transpose. */
#include <HYPRE.h>
#include <HYPRE_parcsr_ls.h>

#include "tests/bench/peer_mpi.h"

enum { MOST_ITERATIONS = 100, PMIS = 8, SOLID = -1, FRONT = -2, BACK = -3 };

/* A rank has a range of the unknowns. */
typedef struct {
    int first, count;
    int *rows;
    double *values;     /* scratch */
    double *anchors[2]; /* each unknown's links to the front and to the back */
    HYPRE_IJVector solution;
    HYPRE_ParCSRMatrix matrix;
    HYPRE_ParVector load, unknowns;
} problem;

/* Each point's unknown, or what else it is. */
static int *number_points(const char *path, int64_t n, int *unknowns) {
    int *numbers = malloc(n * n * n * sizeof *numbers);
    FILE *file = fopen(path, "rb");
    peer_require(numbers && file, "cannot read the pores");
    *unknowns = 0;
    for (int64_t i = 0; i < n * n * n; i++) {
        int64_t plane = i / (n * n);
        numbers[i] = getc(file) != 1  ? SOLID
                     : plane == 0     ? FRONT
                     : plane == n - 1 ? BACK
                                      : (*unknowns)++;
    }
    fclose(file);
    return numbers;
}

/* A link on an insulated wall has half a face. */
static void add_row(problem *p, HYPRE_IJMatrix matrix, const int *numbers, int64_t n, int64_t i) {
    const int64_t at[] = {i / (n * n), i / n % n, i % n}, strides[] = {n * n, n, 1};
    int count = 1, columns[7] = {numbers[i]};
    double entries[7] = {0};
    for (int link = 0; link < 6; link++) {
        int axis = link / 2, step = link % 2 * 2 - 1;
        int other =
            at[axis] + step < 0 || at[axis] + step == n ? SOLID : numbers[i + step * strides[axis]];
        double weight = other != SOLID;
        for (int across = 1; across < 3; across++)
            weight /= across != axis && (at[across] == 0 || at[across] == n - 1) ? 2 : 1;
        entries[0] += weight;
        if (other == FRONT || other == BACK)
            p->anchors[other == BACK][numbers[i] - p->first] += weight;
        if (other >= 0) {
            columns[count] = other;
            entries[count++] = -weight;
        }
    }
    HYPRE_IJMatrixSetValues(matrix, 1, &count, columns, columns, entries);
}

static HYPRE_IJVector make_vector(const problem *p, const double *values, HYPRE_ParVector *object) {
    HYPRE_IJVector vector;
    HYPRE_IJVectorCreate(MPI_COMM_WORLD, p->first, p->first + p->count - 1, &vector);
    HYPRE_IJVectorSetObjectType(vector, HYPRE_PARCSR);
    HYPRE_IJVectorInitialize(vector);
    HYPRE_IJVectorSetValues(vector, p->count, p->rows, values);
    HYPRE_IJVectorAssemble(vector);
    HYPRE_IJVectorGetObject(vector, (void **)object);
    return vector;
}

static problem make_problem(const char *path, int64_t n, int rank, int ranks) {
    int unknowns, *numbers = number_points(path, n, &unknowns);
    problem p = {.first = (int)((int64_t)unknowns * rank / ranks)};
    p.count = (int)((int64_t)unknowns * (rank + 1) / ranks) - p.first;
    p.rows = calloc(p.count + 1, sizeof *p.rows);
    p.values = calloc(3 * (size_t)p.count + 1, sizeof *p.values);
    peer_require(p.rows && p.values, "out of memory");
    for (int side = 0; side < 2; side++)
        p.anchors[side] = p.values + (side + 1) * (int64_t)p.count;
    HYPRE_IJMatrix matrix;
    int last = p.first + p.count - 1;
    HYPRE_IJMatrixCreate(MPI_COMM_WORLD, p.first, last, p.first, last, &matrix);
    HYPRE_IJMatrixSetObjectType(matrix, HYPRE_PARCSR);
    HYPRE_IJMatrixInitialize(matrix);
    for (int64_t i = 0; i < n * n * n; i++) {
        if (numbers[i] < p.first || numbers[i] > last)
            continue;
        p.rows[numbers[i] - p.first] = numbers[i];
        add_row(&p, matrix, numbers, n, i);
    }
    free(numbers);
    HYPRE_IJMatrixAssemble(matrix);
    HYPRE_IJMatrixGetObject(matrix, (void **)&p.matrix);
    make_vector(&p, p.anchors[0], &p.load);
    p.solution = make_vector(&p, p.values, &p.unknowns);
    return p;
}

/* Returns the seconds. */
static double solve(const problem *p, int iterations) {
    HYPRE_ParVectorSetConstantValues(p->unknowns, 0);
    double start = peer_time();
    HYPRE_Solver cycle, gradients;
    HYPRE_BoomerAMGCreate(&cycle);
    HYPRE_BoomerAMGSetTol(cycle, 0);
    HYPRE_BoomerAMGSetMaxIter(cycle, 1);
    HYPRE_BoomerAMGSetCoarsenType(cycle, PMIS);
    HYPRE_BoomerAMGSetAggNumLevels(cycle, 1);
    HYPRE_ParCSRPCGCreate(MPI_COMM_WORLD, &gradients);
    HYPRE_ParCSRPCGSetTol(gradients, 0);
    HYPRE_ParCSRPCGSetMaxIter(gradients, iterations);
    HYPRE_ParCSRPCGSetPrecond(gradients, HYPRE_BoomerAMGSolve, HYPRE_BoomerAMGSetup, cycle);
    HYPRE_ParCSRPCGSetup(gradients, p->matrix, p->load, p->unknowns);
    HYPRE_ParCSRPCGSolve(gradients, p->matrix, p->load, p->unknowns);
    double seconds = peer_time() - start;
    HYPRE_ParCSRPCGDestroy(gradients);
    HYPRE_BoomerAMGDestroy(cycle);
    HYPRE_ClearAllErrors(); /* it has not met its tolerance of 0 */
    return seconds;
}

static bool fluxes_are_equal(const problem *p) {
    HYPRE_IJVectorGetValues(p->solution, p->count, p->rows, p->values);
    double fluxes[2] = {0};
    for (int i = 0; i < p->count; i++) {
        fluxes[0] += p->anchors[0][i] * (1 - p->values[i]);
        fluxes[1] += p->anchors[1][i] * p->values[i];
    }
    MPI_Allreduce(MPI_IN_PLACE, fluxes, 2, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return fabs(fluxes[0] - fluxes[1]) <= 1e-6 * (fluxes[0] + fluxes[1]) / 2;
}

int main(int argc, char **argv) {
    peer_request request = peer_parse(argc, argv);
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    peer_require(!request.single && argc == 5, "it needs f64, and a file of pores");
    HYPRE_Init();
    problem p = make_problem(argv[4], request.n, rank, ranks);
    int iterations = 0; /* counting them is also the warm-up */
    do {
        peer_require(iterations < MOST_ITERATIONS, "BoomerAMG does not converge");
        solve(&p, ++iterations);
    } while (!fluxes_are_equal(&p));
    for (int run = 0; run < request.repeat; run++) {
        double seconds = solve(&p, iterations);
        if (rank == 0)
            printf("%.9f\n", seconds);
    }
    free(p.rows);
    free(p.values);
    HYPRE_Finalize();
    MPI_Finalize();
    return 0;
}
