/* The text of a generated operand: gen:KIND,key=value,... */
#pragma once

#include "kernels/generator.h"

#define TS_GENERATOR_PREFIX "gen:"

/* Takes the whole operand, prefix included. */
ts_status ts_generator_parse(const char *text, ts_generator *generator);
