/* Includes the file that LOOPS names once for each type of real. There the type is `Real`, and
 * NAMED(name) is name_f32 or name_f64. */

#define Real float
#define NAMED(name) name##_f32
#include LOOPS
#undef Real
#undef NAMED

#define Real double
#define NAMED(name) name##_f64
#include LOOPS /* NOLINT(readability-duplicate-include) */
#undef Real
#undef NAMED
