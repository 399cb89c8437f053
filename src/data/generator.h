/* Generated arrays. An element depends on the parameters and its global index alone. */
#pragma once

#include "runtime/backend.h"

typedef enum {
    TS_GENERATE_UNIFORM,
    TS_GENERATE_NORMAL,
    TS_GENERATE_CONSTANT,
    TS_GENERATE_IDENTITY,
    TS_GENERATE_INDEXSUM,
    TS_GENERATE_SPARSE,
    TS_GENERATE_DEFINITE,
    TS_GENERATE_PLUMMER,
    TS_GENERATE_CUBE,
    TS_GENERATE_DNA, /* sequences are made on the host, and no kernel sees these two */
    TS_GENERATE_PROTEIN
} ts_generator_kind;

typedef struct {
    ts_generator_kind kind;
    ts_shape shape; /* of at least one axis */
    ts_dtype dtype; /* values are rounded to this type before any conversion */
    uint64_t seed;
    double low, span, top; /* uniform values are low + span * [0, 1), and at most top */
    double density;
    ts_complex value; /* of a constant */
} ts_generator;

typedef struct {
    ts_generator generator;
    ts_box box;
    ts_dtype dtype;
    void *to;          /* holds the box */
    int64_t run, skip; /* unless `skip` is 0, it leaves out so many places after each run */
} ts_generation;

typedef struct ts_generator_kernels {
    void (*generate)(ts_queue *queue, const ts_generation *generation);
} ts_generator_kernels;
