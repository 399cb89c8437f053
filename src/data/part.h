/* Reads a slice of another reader's array, and touches little else of it. */
#pragma once

#include "core/slice.h"
#include "data/generator.h"
#include "io/format.h"

/* Takes over `whole`. `memory` is the user's cap, or 0. */
ts_reader *ts_part_reader(ts_reader *whole, const ts_slice *slice, int64_t memory);

/* The `open` of a ts_wanted_part. */
ts_reader *ts_part_open(ts_reader *whole, const char *text);

/* Makes a generator's values on the host. The generator must outlive it. */
ts_reader *ts_generator_reader(const ts_generator *generator);
