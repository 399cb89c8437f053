/* The modular product as a method of the panels pattern: runs the guard (linalg/guard.h), and gives
 * each tile its powers of two, its workspace and its passes. */
#pragma once

#include "linalg/profiles.h"

typedef struct {
    /* For the caller to set. */
    const ts_modular_kernels *kernels;
    ts_dtype dtype;
    int most_moduli;
    bool must_gain;     /* refuses where it would take longer than BLAS */
    int affordable;     /* the number of moduli that takes as long as BLAS */
    bool may_fall_back; /* to BLAS, after a refusal */

    /* The outcome of the last trial. */
    ts_guard_verdict verdict;
    char *refusal;  /* or NULL */
    int64_t redone; /* of this rank's elements, by ordered sums */

    ts_panels_method method;
    ts_profiles profiles;
    ts_modular_tile tile;
    ts_modular_pass pass;
    uint8_t *sums;      /* the tile's margins and residues */
    int64_t sums_bytes; /* of those, for each element */
    int64_t *doubts;    /* the host's copy of the tile's */
} ts_scales;

/* Adds the method's workspace to the problem's memory needs. */
void ts_scales_reserve(const ts_scales *scales, ts_panels_problem *problem);

/* Collective; returns the agreed status. Installs the method in a product whose plan is made. */
ts_status ts_scales_attach(ts_scales *scales, ts_engine *engine, ts_panels *product);

/* Collective. Also takes scales that are not attached. */
void ts_scales_free(ts_scales *scales);
