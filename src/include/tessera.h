/* Tessera: array computations on many GPUs. This is the whole interface of libtessera.
 *
 *     ts_context *context;
 *     ts_array *a, *b, *c;
 *     ts_context_create(NULL, &context);
 *     ts_array_open(context, "a.h5", NULL, &a);
 *     ts_array_wrap(context, NULL, &(ts_block){mine, TS_HOST, TS_F64, {2, {{0, k}, {0, n}}}}, &b);
 *     ts_array_create_file(context, "c.h5", false, &c);
 *     if (ts_matmul(context, a, b, NULL, c) != TS_OK)
 *         puts(ts_last_error());
 *
 * Build with `pkg-config --cflags --libs tessera`. These rules hold for every function:
 *
 * - A collective function is called by all ranks of its context, in the same order and with the
 *   same options. All of them then get the same status and message.
 * - After a failure the context and its arrays are still usable.
 * - Options may be NULL, for the defaults. To change some, start from ts_NAME_defaults(). A field
 *   has the name of the command's option, and messages use that name: max_iter is --max-iter. A
 *   real number is NaN where it is not given, a count TS_UNSET, and a choice TS_AUTO.
 * - Pointers that you pass need to last only for the call, unless the function says otherwise.
 * - One thread at a time may use a context. Different contexts are independent.
 * - The library does not print, catch signals, or start or end MPI. */
#ifndef TESSERA_H
#define TESSERA_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

#define TS_VERSION "0.1.0"
#define TS_UNSET INT64_MIN
#define TS_AUTO (-1)

/* The TS_VERSION of the library that is loaded. */
const char *ts_version(void);

/* ---- Errors */

/* The values are also the program's exit codes. */
typedef enum {
    TS_OK = 0,
    TS_FAILED = 1,       /* for a cause in the system, such as a full disk */
    TS_BAD_INPUT = 2,    /* an operand or an option is wrong, or the problem does not fit */
    TS_CHECK_FAILED = 3, /* or a tolerance was missed; the result is complete all the same */
    TS_STOPPED = 75      /* the `interrupted` callback asked for it */
} ts_status;

/* Why this thread's last failed call failed. The text lasts until the thread's next call. */
const char *ts_last_error(void);

/* ---- Contexts */

/* A group of ranks, with a device and a pool of memory on each. */
typedef struct ts_context ts_context;

typedef enum { TS_DEVICE_AUTO, TS_DEVICE_CUDA, TS_DEVICE_CPU } ts_device_choice;
typedef enum { TS_IO_AUTO, TS_IO_POSIX, TS_IO_MPI } ts_io_mode;
typedef enum { TS_TRANSPORT_AUTO, TS_TRANSPORT_STAGED, TS_TRANSPORT_NCCL } ts_transport_choice;

/* With a smaller `memory`, a rank's buffers would hold next to nothing. */
enum { TS_LEAST_MEMORY = 64 << 10 };

typedef struct {
    int device;     /* a ts_device_choice */
    int gpu;        /* among the visible ones; by default the ranks of a node take them in turn */
    int threads;    /* by default OMP_NUM_THREADS, or else the rank's share of its processors */
    int io;         /* a ts_io_mode: how arrays move to and from files */
    int transport;  /* a ts_transport_choice: how memory moves between the ranks' GPUs */
    int64_t memory; /* bytes of workspace on a rank's device and on its host; 0 for what is free */
    int64_t kept_memory; /* the most of the device's that is kept between operations, or TS_AUTO */

    /* Each callback may be NULL, gets `data` last, and must not call the library. */
    void *data;

    /* On rank 0: a line of text, without its newline. */
    void (*note)(const char *text, void *data);
    void (*warning)(const char *text, void *data);

    /* On rank 0, often: how much of an activity is done. `activity` is NULL when it has ended. */
    void (*progress)(const char *activity, double fraction, void *data);

    /* On every rank, about 50 times a second during an operation. Return 0 to go on, or a signal's
     * number to stop. The operation then saves its checkpoint if it has one, and all ranks return
     * TS_STOPPED. */
    int (*interrupted)(void *data);

    /* On any thread, for a failure that cannot be returned: one of MPI or CUDA, a lack of memory
     * for bookkeeping, or a failed read or write while other ranks wait for this one. When it
     * returns, the library aborts the communicator. The default writes the text to stderr. */
    void (*fatal)(ts_status status, const char *text, void *data);

    /* For a program that owns its process. The first three go into records and SAM headers. */
    int argc;
    char **argv;            /* must outlive the context */
    double startup_seconds; /* spent before the context was made */
    bool trim_libraries;    /* give back the unused pages of cuBLAS after loading it */
} ts_context_options;

ts_context_options ts_context_defaults(void);

/* Makes a context of this process alone, which never calls MPI. The device is opened when it is
 * first needed. */
ts_status ts_context_create(const ts_context_options *options, ts_context **context);

/* Collective. Makes a context of the ranks of a communicator, which it duplicates. Pass
 * MPI_Comm_c2f(comm) from C, and the handle itself from Fortran. */
ts_status ts_context_create_mpi(int communicator, const ts_context_options *options,
                                ts_context **context);

/* Collective, after its arrays are freed and before MPI_Finalize. Takes NULL. */
void ts_context_free(ts_context *context);

/* Sets the cudaStream_t whose work an operation waits for before it touches GPU memory of yours.
 * The default, NULL, is CUDA's default stream. An operation is complete when it returns. */
void ts_context_set_stream(ts_context *context, void *stream);

/* Frees the workspace that the context keeps for its next operations. */
void ts_context_trim(ts_context *context);

/* The bytes of its node's free memory that this rank can count on, for buffers of your own. */
int64_t ts_context_free_host_bytes(ts_context *context);

/* The next four describe the last operation, if it returned TS_OK or TS_CHECK_FAILED; otherwise
 * they return NULL. The context owns what they return, until its next operation. */

/* Collective. The run record, as JSON: times, rates, the check's verdict and the `result`. */
const char *ts_context_record(ts_context *context);

/* One line about the result, such as how far a solver converged. NULL if there is none, or if it
 * was given as a warning or an error. */
const char *ts_context_outcome(const ts_context *context);

/* On rank 0, text to show: the start of a result that was not kept, or the table of ts_info or
 * ts_probe. Otherwise it is empty. */
const char *ts_context_preview(const ts_context *context);

/* One column of a solver's history, such as the residual or the energy. */
typedef struct {
    const char *name;
    const double *values; /* row r starts at values[r * stride] */
    int64_t rows, width, stride;
} ts_history_view;

/* Column number `index`, from 0. Its name is NULL past the last one. */
ts_history_view ts_context_history(const ts_context *context, int index);

/* Removes this process's unfinished output files. Call it from the handler of a signal that ends
 * the process; it is safe there. */
void ts_remove_unfinished_files(void);

/* ---- Arrays */

/* A shape, an element type and a place: a file, a generator, or a box of memory on each rank. */
typedef struct ts_array ts_array;

/* An element of TS_C64 or TS_C128 is its real part and then its imaginary part, in f32 or f64. */
typedef enum { TS_U8, TS_U16, TS_I32, TS_I64, TS_F32, TS_F64, TS_C64, TS_C128 } ts_dtype;

/* A factor. One with an imaginary part makes the result complex. */
typedef struct {
    double real, imag;
} ts_complex;

enum { TS_MAX_AXES = 8 };

/* A shape of no axes is that of a scalar, which has one element. */
typedef struct {
    int axes;
    int64_t size[TS_MAX_AXES];
} ts_shape;

/* The indices from `start` to before `start + count`. */
typedef struct {
    int64_t start, count;
} ts_range;

/* A part of an array: a range on each axis. */
typedef struct {
    int axes;
    ts_range range[TS_MAX_AXES];
} ts_box;

typedef enum { TS_HOST, TS_GPU } ts_place;

/* One rank's box of an array, in memory. */
typedef struct {
    void *data; /* the box's first element */
    ts_place place;
    ts_dtype dtype;
    ts_box box;

    /* For each axis, how many elements lie from one index to the next; any may be negative. NULL
     * means dense in C's order. A Fortran matrix has {1, its leading dimension}. */
    const int64_t *strides;
} ts_block;

enum { TS_HEADER_AUTO, TS_HEADER_YES, TS_HEADER_NO };
enum { TS_DECIMAL_AUTO, TS_DECIMAL_POINT, TS_DECIMAL_COMMA };
enum {
    TS_SEPARATOR_AUTO,
    TS_SEPARATOR_SEMICOLON,
    TS_SEPARATOR_TAB,
    TS_SEPARATOR_COMMA,
    TS_SEPARATOR_SPACE
};

/* How to read a file. All zeros are the defaults. */
typedef struct {
    int header, separator, decimal; /* of a text table, where the file cannot tell */
    bool as_stored;                 /* apply no no-data values, scales, palette or orientation */
    bool bodies;                    /* the file may be a snapshot, as ts_nbody takes */

    /* NULL, or the file that the operand's result will go to. A run that could not write that file
     * is then refused before a slow format is decoded, and scratch files lie beside it. */
    const ts_array *result;
} ts_read_options;

/* Collective. Opens FILE, FILE:/dataset or gen:KIND,key=value,... as the program does. FILE may be
 * a pattern, and a slice such as [10:20,::2] may follow. Operations read what they need of it, so
 * it may be larger than memory. */
ts_status ts_array_open(ts_context *context, const char *operand, const ts_read_options *options,
                        ts_array **array);

/* Collective. Makes an operand or a result of your memory, which is not copied and must outlive
 * the array. The ranks' boxes must cover `shape` without overlap, in any arrangement, and some may
 * be empty; every rank holds a scalar. On one rank, `shape` may be NULL if the box is all of it. */
ts_status ts_array_wrap(ts_context *context, const ts_shape *shape, const ts_block *block,
                        ts_array **array);

/* Sets block->data to dense memory for the block's place, type and box, or leaves it NULL if there
 * is none. That memory stays yours. */
typedef void ts_allocator(ts_block *block, void *data);

/* Makes an empty result in memory. The operation that first fills it chooses its shape, its type
 * and the ranks' boxes. TS_GPU falls back to the host where the context computes on the CPU. With
 * a NULL `allocator`, the array owns its memory. */
ts_status ts_array_create(ts_context *context, ts_place place, ts_allocator *allocator, void *data,
                          ts_array **array);

/* Makes a result that goes to a file, in the format of its extension. The file appears whole when
 * an operation fills the array, or not at all. One that exists is refused unless `replace`. */
ts_status ts_array_create_file(ts_context *context, const char *path, bool replace,
                               ts_array **array);

/* Takes NULL. */
void ts_array_free(ts_array *array);

/* The shape and type of an array that has values. */
ts_shape ts_array_shape(const ts_array *array);
ts_dtype ts_array_dtype(const ts_array *array);

/* This rank's box of an array in memory, valid as long as the array. For a file or a generator,
 * `data` is NULL. */
ts_block ts_array_block(const ts_array *array);

/* Collective. Copies a box of any array into each rank's `block`, in the block's type. The boxes
 * may overlap, so every rank may ask for the whole. */
ts_status ts_array_read(ts_context *context, const ts_array *array, const ts_block *block);

/* ---- Operations
 *
 * All are collective, and each is the command of the same name in the manual. The last parameter
 * is the result: an empty array, one in memory that has the result's shape and type, or a file. It
 * may share memory with an operand. If it is NULL, only ts_context_preview is kept. After a
 * failure an empty array is still empty and a file is untouched, but your memory may have been
 * written. */

/* The options that all operations have. */
typedef struct {
    int dtype;      /* the ts_dtype to compute in and to store; by default from the operands */
    bool check;     /* verify the result by an independent test */
    int64_t repeat; /* time the computation so often after a warm-up, for the record's `samples` */

    /* Only for ts_matmul, ts_solve, ts_filter, ts_align, ts_laplace and ts_nbody: a file to resume
     * from and to save to, and the seconds between two saves (default: 1800). */
    const char *checkpoint;
    double checkpoint_every;
} ts_options;

ts_options ts_defaults(void);

/* A copy of `a`, in the result's place and format. Values that the type cannot hold saturate. */
ts_status ts_convert(ts_context *context, const ts_array *a, const ts_options *options,
                     ts_array *result);

/* a + b, by * a, and alpha * x + y, for arrays of one shape. */
ts_status ts_add(ts_context *context, const ts_array *a, const ts_array *b,
                 const ts_options *options, ts_array *result);
ts_status ts_scale(ts_context *context, const ts_array *a, ts_complex by, const ts_options *options,
                   ts_array *result);
ts_status ts_axpy(ts_context *context, const ts_array *x, const ts_array *y, ts_complex alpha,
                  const ts_options *options, ts_array *result);

enum { TS_MAX_VARIABLES = 16 };

/* A name in an expression, and the array or else the number that it stands for. */
typedef struct {
    const char *name;
    const ts_array *array;
    double value;
} ts_variable;

/* An element-wise expression with NumPy's operators, functions and broadcasting, in one pass:
 * "where(x > 0, (x - m) / s, 0)". The result is f32 or f64, and that of a comparison u8. */
ts_status ts_eval(ts_context *context, const char *expression, const ts_variable *variables,
                  int count, const ts_options *options, ts_array *result);

typedef enum {
    TS_REDUCE_MIN,
    TS_REDUCE_MAX,
    TS_REDUCE_SUM,
    TS_REDUCE_MEAN,
    TS_REDUCE_STD,
    TS_REDUCE_VAR,
    TS_REDUCE_COUNT /* of the values that are not NaN */
} ts_reduce_op;

typedef struct {
    ts_options common;
    int op;            /* a ts_reduce_op; the default is the sum */
    int64_t axis;      /* from 0, or from -1 at the end; by default all axes */
    const char *axes;  /* in its place, several or by name: "0,2" or "time" */
    int64_t ddof;      /* a variance divides by the number of values less this (default: 0) */
    bool skip_nan;     /* leave out every NaN, not only what a file marks as missing */
    bool keep_missing; /* leave out nothing */
} ts_reduce_options;

ts_reduce_options ts_reduce_defaults(void);

/* The minimum, maximum, sum, mean, standard deviation, variance or count. */
ts_status ts_reduce(ts_context *context, const ts_array *a, const ts_reduce_options *options,
                    ts_array *result);

typedef struct {
    ts_options common;
    bool transpose;
} ts_matvec_options;

ts_matvec_options ts_matvec_defaults(void);

/* The matrix `a`, or its transpose, times the vector `x`. */
ts_status ts_matvec(ts_context *context, const ts_array *a, const ts_array *x,
                    const ts_matvec_options *options, ts_array *result);

/* The integral of 4 / (1 + x^2) over [0, 1] by the midpoint rule. */
ts_status ts_pi(ts_context *context, int64_t intervals, const ts_options *options,
                ts_array *result);

typedef enum {
    TS_MATMUL_AUTO,
    TS_MATMUL_BLAS,
    TS_MATMUL_MODULAR,
    TS_MATMUL_MODULAR_IF_FASTER /* fails with TS_BAD_INPUT where TS_MATMUL_AUTO takes BLAS */
} ts_matmul_method;

typedef struct {
    ts_options common;
    bool transpose_a, transpose_b, conjugate_a, conjugate_b;
    int method; /* a ts_matmul_method; modular gives the same bits on any ranks and device */
    ts_complex alpha, beta; /* both 1 by default */
    const ts_array *plus;   /* C, or NULL. It is not read if beta is 0, and it may be the result */
} ts_matmul_options;

ts_matmul_options ts_matmul_defaults(void);

/* alpha A B + beta C. Where B is the transpose of A, in the same dataset, generator or memory, the
 * product takes half the work and is exactly symmetric or Hermitian. Operands that the method
 * refuses, and a lack of memory, leave the result untouched. */
ts_status ts_matmul(ts_context *context, const ts_array *a, const ts_array *b,
                    const ts_matmul_options *options, ts_array *result);

typedef struct {
    double blas_seconds, modular_seconds; /* INFINITY where nothing is known, as on the CPU */
    bool is_modular_faster;               /* by enough for TS_MATMUL_AUTO to try it */
} ts_matmul_times;

/* Estimates the time that the context's GPUs take for an m x k times a k x n matrix of ordinary
 * numbers, which they hold already. It takes about a microsecond on one rank, once the device is
 * open, and waits for no kernel. */
ts_status ts_matmul_forecast(ts_context *context, ts_dtype dtype, int64_t m, int64_t k, int64_t n,
                             ts_matmul_times *times);

typedef enum { TS_SOLVE_AUTO, TS_SOLVE_LU, TS_SOLVE_CHOLESKY, TS_SOLVE_QR } ts_solve_method;

typedef struct {
    ts_options common;
    int method;    /* a ts_solve_method */
    int64_t block; /* the columns that a rank takes at a time (default: by size and device) */
} ts_solve_options;

ts_solve_options ts_solve_defaults(void);

/* X with A X = B, or for a tall A the X of the least squares. `b` is a matrix or a vector. If A is
 * singular, or too ill-conditioned for any correct digit, the status is TS_CHECK_FAILED. */
ts_status ts_solve(ts_context *context, const ts_array *a, const ts_array *b,
                   const ts_solve_options *options, ts_array *result);

typedef enum { TS_LAPLACE_MULTIGRID, TS_LAPLACE_JACOBI } ts_laplace_method;

typedef enum {
    TS_WALL_OF_GRID, /* fixed at the grid's values, or at 0 without a grid */
    TS_WALL_FIXED,   /* at `value` */
    TS_WALL_FLUX,    /* `value` is the inflow, k du/dn along the outward normal; 0 insulates */
    TS_WALL_PERIODIC /* as the opposite wall must be too */
} ts_wall_kind;

typedef struct {
    int kind; /* a ts_wall_kind */
    double value;
} ts_wall;

typedef struct {
    ts_options common;
    ts_shape shape; /* in place of a grid: one of this size, full of zeros */

    /* The two ends of the last axis, of the one before it, and of the first of three. */
    ts_wall left, right, top, bottom, front, back;

    /* Arrays of the grid's shape. Each may be NULL. */
    const ts_array *source;      /* f (default: 0) */
    const ts_array *coefficient; /* k (default: 1); it can also give the shape */
    const ts_array *fixed;       /* where this is not 0, the grid keeps its values */

    double spacing[3];  /* one for all axes or one for each, and then zeros */
    int method;         /* a ts_laplace_method */
    double tol, atol;   /* stop at this residual: relative to the first, or absolute */
    int64_t max_iter;   /* cycles or sweeps */
    int64_t test_every; /* Jacobi's sweeps between tests of the residual (default: 100) */
} ts_laplace_options;

ts_laplace_options ts_laplace_defaults(void);

/* Solves -div(k grad u) = f on the points of a 2-D or 3-D grid. `grid` has the fixed values, and
 * elsewhere the first guess. It is NULL if the options give a shape or a coefficient instead. */
ts_status ts_laplace(ts_context *context, const ts_array *grid, const ts_laplace_options *options,
                     ts_array *result);

typedef enum { TS_NBODY_LEAPFROG, TS_NBODY_EULER, TS_NBODY_HERMITE } ts_nbody_integrator;
typedef enum { TS_GRAVITY_DIRECT, TS_GRAVITY_TREE } ts_gravity;
enum { TS_MAX_EXTERNALS = 8 };

typedef struct {
    ts_options common; /* `dtype` is that of the pair forces */
    double dt;
    int64_t steps; /* give either this or `until`, an absolute time */
    double until;
    int integrator;             /* a ts_nbody_integrator */
    double eta;                 /* Hermite's accuracy (default: 0.01) */
    int gravity;                /* a ts_gravity */
    double accuracy;            /* of 99% of the tree's accelerations (default: 1e-3) */
    double softening, G;        /* by default the snapshot's; for a table 0 and 1 */
    const char *type_softening; /* as in "1=1.0,2=0.4"; overrules `softening` for those types */
    const char *external[TS_MAX_EXTERNALS]; /* as in "nfw,mass=100,a=16", up to the first NULL */
    bool isolated;          /* take a periodic or comoving snapshot as an isolated system */
    double max_drift;       /* of the energy, as a fraction, before TS_CHECK_FAILED */
    int64_t snapshot_every; /* steps between numbered files beside an HDF5 result */
    int64_t log_every;      /* steps between rows of the history */
} ts_nbody_options;

ts_nbody_options ts_nbody_defaults(void);

/* Moves bodies under their gravity. The operand is a snapshot, or a table with a row of
 * m x y z vx vy vz for each body. The result is such a table in f64, or in HDF5 a snapshot. */
ts_status ts_nbody(ts_context *context, const ts_array *bodies, const ts_nbody_options *options,
                   ts_array *result);

/* As in scipy.ndimage; the constant is 0. */
typedef enum {
    TS_BORDER_NEAREST,
    TS_BORDER_REFLECT,
    TS_BORDER_MIRROR,
    TS_BORDER_WRAP,
    TS_BORDER_CONSTANT
} ts_border;

enum { TS_MAX_KERNELS = 16 };

/* Set one of the two. */
typedef struct {
    const char *name; /* a built-in kernel, such as "gaussian:2", or an operand to open */
    const ts_array *weights;
} ts_filter_kernel;

typedef enum { TS_FILTER_AUTO, TS_FILTER_DIRECT } ts_filter_method;

typedef struct {
    ts_options common;                       /* `dtype` rounds only the result */
    ts_filter_kernel kernel[TS_MAX_KERNELS]; /* they run in order, up to the first that is empty */
    ts_read_options reading;                 /* for the kernels that are operands to open */
    const char *axes;                        /* such as "zyx", where the array does not tell */
    int border;                              /* a ts_border */
    bool correlate;                          /* do not turn the kernels round */
    bool gray;                               /* first take 0.299 R + 0.587 G + 0.114 B */
    bool abs;                                /* take the result's magnitude */
    int method;                              /* a ts_filter_method */
} ts_filter_options;

ts_filter_options ts_filter_defaults(void);

/* Filters an image or a volume along its axes z, y and x. Its axes t and c are not filtered. */
ts_status ts_filter(ts_context *context, const ts_array *image, const ts_filter_options *options,
                    ts_array *result);

typedef enum { TS_SPIRAL_LOG, TS_SPIRAL_SIN, TS_SPIRAL_COS, TS_SPIRAL_TAN } ts_spiral_mode;

typedef struct {
    ts_options common;
    ts_shape shape;
    double center[2]; /* its column and row */
    double symmetry;  /* the number of arms */
    double curve;     /* how far they bend, in degrees */
    int mode;         /* a ts_spiral_mode: the function of the radius that bends them */
    double radius;    /* in pixels */
    int64_t seed;     /* draws those of the five above that are not given */
} ts_spiral_options;

ts_spiral_options ts_spiral_defaults(void);

/* Renders a spiral, in u8. */
ts_status ts_spiral(ts_context *context, const ts_spiral_options *options, ts_array *result);

/* DNA or protein sequences, the same on every rank. Set either `operand` or the other two. */
typedef struct {
    const char *operand; /* a FASTA or FASTQ file, gen:dna,... or gen:protein,... */
    int64_t count;
    const char *const *residues; /* a string of letters for each sequence */
} ts_sequence_list;

typedef struct {
    int64_t query, target; /* their indices, from 0 */
    double score;
    const char *cigar; /* not terminated, and valid only during the callback that gets it */
    int64_t cigar_bytes;
    int64_t column; /* with `top`, its place among the query's hits; else the same as `target` */

    /* The parts of the two sequences that the CIGAR covers, counted from 0 in each as it was given.
     * With `is_reverse`, the target's part is aligned with the reverse complement of the query's.
     */
    ts_range query_part, target_part;
    bool is_reverse;
} ts_alignment;

typedef enum { TS_PAIRS_ALL, TS_PAIRS_ZIP } ts_align_pairs;
typedef enum { TS_STRANDS_FORWARD, TS_STRANDS_BOTH } ts_align_strands;

enum { TS_MOST_HITS = 1000000 };

typedef struct {
    ts_options common;
    int pairs;                   /* a ts_align_pairs: each query with each target, or k with k */
    int strands;                 /* a ts_align_strands */
    int64_t top;                 /* keep only so many best targets of each query; or TS_UNSET */
    double match, mismatch;      /* scores (default: 1 and -1) */
    const char *matrix;          /* in their place: a name such as "blosum62", or a file */
    const char *unknown;         /* the letter that stands for residues which the matrix lacks */
    double gap_open, gap_extend; /* costs (default: 1 and 1, and with a matrix 10 and 0.5) */
    bool local, free_end_gaps, score_only;

    /* May be NULL. Gets each pair's alignment once, on the rank that made it. */
    void (*alignment)(const ts_alignment *pair, void *data);

    /* May be NULL. With `top`, it gets the targets of each query's hits, best first, on every rank
     * and in the order of the queries. There are `top` of them, with -1 for none. */
    void (*hits)(const int64_t *targets, void *data);
    void *data;
} ts_align_options;

ts_align_options ts_align_defaults(void);

/* Aligns sequences optimally, from end to end or locally. With NULL `targets`, it aligns the
 * queries with each other. The result is the array of scores; an HDF5, SAM, PAF or .m8 file also
 * gets the alignments. */
ts_status ts_align(ts_context *context, const ts_sequence_list *queries,
                   const ts_sequence_list *targets, const ts_align_options *options,
                   ts_array *result);

/* Describes the build and the ranks, and tries a kernel. The result is each rank's GPU. */
ts_status ts_info(ts_context *context, const ts_options *options, ts_array *result);

/* Measures the devices, the links and the file system, each for about so many seconds. The result
 * has a row of rates for each rank, and the record the rest. */
ts_status ts_probe(ts_context *context, double seconds, const ts_options *options,
                   ts_array *result);

/* ---- Plans */

/* Says how so many ranks would divide a problem that fits in their memory, and what they would send
 * each other. It needs no context, MPI or device. `problem` and *plan are JSON objects, whose keys
 * are in docs/design/model.md. Release *plan with free(); after a failure it is NULL. */
ts_status ts_plan(const char *problem, int ranks, char **plan);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
