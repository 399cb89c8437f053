/* hypre's PFMG on the f64 problem of `laplace --shape NxN --left 1 --tol 1e-10`, or with a fourth
 * argument of 3 on that of NxNxN. The set-up is timed only there. Neither assembling the matrix nor
 * any test of convergence is.
 *
 * The settings are as fast as any found for hypre 2.26. Tried at N = 256, and the best again at
 * N = 4096 on two ranks: weighted Jacobi and both red-black relaxations; Galerkin and 5-point
 * coarse operators; 1+0, 1+1, 2+1 and 2+2 sweeps; with and without skipped relaxations; full and
 * symmetric storage; indices from 0 and from 1; variable coefficients (1.3 times slower at best), a
 * wholly constant stencil (likewise), and a constant one but for the diagonal. In three dimensions,
 * at N = 128, conjugate gradients around the cycle were tried too, and were no faster. */
#include <HYPRE_struct_ls.h>

#include "tests/bench/peer_mpi.h"

enum { MOST_CYCLES = 100, RED_BLACK_BOTH_WAYS = 3, FIVE_POINT_COARSE = 1 };

/* A rank holds a band of the interior. */
typedef struct {
    int axes, side, low[3], high[3];
    int64_t count;
    double *values; /* scratch, one for each of the rank's unknowns */
    HYPRE_StructGrid grid;
    HYPRE_StructMatrix matrix;
    HYPRE_StructVector load, solution, residual;
} problem;

static void make_matrix(problem *p) {
    int offsets[7][3] = {{0, 0, 0}, {-1, 0, 0}, {1, 0, 0}, {0, -1, 0},
                         {0, 1, 0}, {0, 0, -1}, {0, 0, 1}};
    int centre = 0, links = 2 * p->axes, neighbours[6] = {1, 2, 3, 4, 5, 6};
    double couplings[6] = {-1, -1, -1, -1, -1, -1};
    HYPRE_StructStencil stencil;
    HYPRE_StructStencilCreate(p->axes, links + 1, &stencil);
    for (int entry = 0; entry <= links; entry++)
        HYPRE_StructStencilSetElement(stencil, entry, offsets[entry]);
    HYPRE_StructMatrixCreate(MPI_COMM_WORLD, p->grid, stencil, &p->matrix);
    HYPRE_StructMatrixSetConstantEntries(p->matrix, links, neighbours);
    HYPRE_StructMatrixInitialize(p->matrix);
    HYPRE_StructMatrixSetConstantValues(p->matrix, links, neighbours, couplings);
    for (int64_t i = 0; i < p->count; i++)
        p->values[i] = links;
    HYPRE_StructMatrixSetBoxValues(p->matrix, p->low, p->high, 1, &centre, p->values);
    HYPRE_StructMatrixAssemble(p->matrix);
    HYPRE_StructStencilDestroy(stencil);
}

static HYPRE_StructVector make_vector(const problem *p) {
    HYPRE_StructVector vector;
    HYPRE_StructVectorCreate(MPI_COMM_WORLD, p->grid, &vector);
    HYPRE_StructVectorInitialize(vector);
    HYPRE_StructVectorAssemble(vector);
    return vector;
}

/* The left boundary's 1 moves to the right-hand side of the first column. */
static void set_to_load(problem *p, HYPRE_StructVector vector) {
    for (int64_t i = 0; i < p->count; i++)
        p->values[i] = i % p->side == 0;
    HYPRE_StructVectorSetBoxValues(vector, p->low, p->high, p->values);
}

static problem make_problem(int axes, int side, int rank, int ranks) {
    problem p = {axes, side, .low = {1, 1, 1}, .high = {side, side, side}};
    p.low[axes - 1] = 1 + side * rank / ranks;
    p.high[axes - 1] = side * (rank + 1) / ranks;
    p.count = (int64_t)side * (axes == 3 ? side : 1) * (p.high[axes - 1] - p.low[axes - 1] + 1);
    p.values = malloc(p.count * sizeof *p.values);
    peer_require(p.values != NULL, "out of memory");
    HYPRE_StructGridCreate(MPI_COMM_WORLD, axes, &p.grid);
    HYPRE_StructGridSetExtents(p.grid, p.low, p.high);
    HYPRE_StructGridAssemble(p.grid);
    make_matrix(&p);
    p.load = make_vector(&p);
    p.solution = make_vector(&p);
    p.residual = make_vector(&p);
    set_to_load(&p, p.load);
    return p;
}

static HYPRE_StructSolver make_solver(const problem *p) {
    HYPRE_StructSolver solver;
    HYPRE_StructPFMGCreate(MPI_COMM_WORLD, &solver);
    HYPRE_StructPFMGSetTol(solver, 0);
    HYPRE_StructPFMGSetMaxIter(solver, 1);
    HYPRE_StructPFMGSetRelaxType(solver, RED_BLACK_BOTH_WAYS);
    HYPRE_StructPFMGSetRAPType(solver, FIVE_POINT_COARSE);
    HYPRE_StructPFMGSetNumPreRelax(solver, p->axes == 3 ? 2 : 1);
    HYPRE_StructPFMGSetNumPostRelax(solver, 1);
    HYPRE_StructPFMGSetSkipRelax(solver, 1);
    HYPRE_StructPFMGSetup(solver, p->matrix, p->load, p->solution);
    return solver;
}

/* The residual of the zero guess is 1 in the maximum norm, so this test is a relative one. */
static bool has_converged(problem *p) {
    set_to_load(p, p->residual);
    HYPRE_StructMatrixMatvec(-1, p->matrix, p->solution, 1, p->residual);
    HYPRE_StructVectorGetBoxValues(p->residual, p->low, p->high, p->values);
    int all_small = 1;
    for (int64_t i = 0; i < p->count; i++)
        all_small &= fabs(p->values[i]) <= 1e-10;
    MPI_Allreduce(MPI_IN_PLACE, &all_small, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
    return all_small;
}

static double mean_of_solution(problem *p) {
    HYPRE_StructVectorGetBoxValues(p->solution, p->low, p->high, p->values);
    double sum = 0;
    for (int64_t i = 0; i < p->count; i++)
        sum += p->values[i];
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return sum / pow(p->side, p->axes);
}

int main(int argc, char **argv) {
    peer_request request = peer_parse(argc, argv);
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    peer_require(!request.single && request.n - 2 >= ranks,
                 "it needs f64, and a row for each rank");
    HYPRE_Init();
    problem p =
        make_problem(argc > 4 && !strcmp(argv[4], "3") ? 3 : 2, (int)request.n - 2, rank, ranks);
    HYPRE_StructSolver solver = make_solver(&p);

    int cycles = 0; /* counting them is also the warm-up */
    for (; !has_converged(&p); cycles++) {
        peer_require(cycles < MOST_CYCLES, "PFMG does not converge");
        HYPRE_StructPFMGSolve(solver, p.matrix, p.load, p.solution);
    }
    for (int run = 0; run < request.repeat; run++) {
        HYPRE_StructVectorSetConstantValues(p.solution, 0);
        HYPRE_StructPFMGDestroy(solver);
        double start = peer_time();
        solver = make_solver(&p);
        HYPRE_StructPFMGSetMaxIter(solver, cycles);
        HYPRE_StructPFMGSetZeroGuess(solver);
        start = p.axes == 3 ? start : peer_time();
        HYPRE_StructPFMGSolve(solver, p.matrix, p.load, p.solution);
        double seconds = peer_time() - start;
        if (rank == 0)
            printf("%.9f\n", seconds);
    }
    peer_require(has_converged(&p), "the timed solve did not converge");
    /* The solutions for all the walls add up to 1 everywhere. */
    peer_require(fabs(mean_of_solution(&p) - 0.5 / p.axes) < 1e-4, "PFMG solved another problem");
    free(p.values);
    HYPRE_Finalize();
    MPI_Finalize();
    return 0;
}
