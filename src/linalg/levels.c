#include "linalg/levels.h"

#include <math.h>

/* `steps` holds 2^(phase / TS_OCTAVE), and
 * `phase_below` the last phase below each mantissa 1 + i / 256. They are built from square roots
 * and products, which unlike exp2 give the same bits in every maths library. */
static double steps[TS_OCTAVE + 1];
static uint8_t phase_below[256];

__attribute__((constructor)) static void tabulate(void) {
    double root = 2;
    for (int parts = 1; parts < TS_OCTAVE; parts *= 2)
        root = sqrt(root);
    for (int phase = 0; phase < TS_OCTAVE; phase++)
        steps[phase] = phase ? steps[phase - 1] * root : 1;
    steps[TS_OCTAVE] = 2;
    for (int part = 1; part < 256; part++)
        phase_below[part] =
            phase_below[part - 1] + (steps[phase_below[part - 1] + 1] < 1 + part / 256.0);
}

double ts_level_value(int level) {
    return steps[ts_level_phase(level)] * ts_power_of_two(ts_level_octave(level));
}

int ts_level_above(double value) {
    uint64_t bits = ts_real_to_bits(value);
    int level = ((int)(bits >> 52) - 1023) * TS_OCTAVE + phase_below[bits >> 44 & 255] + 1;
    return level + (ts_level_value(level) < value);
}

/* By linear interpolation of that convex function. */
double ts_power_above(double octaves) {
    if (octaves > 120)
        return INFINITY;
    int level = (int)(octaves * TS_OCTAVE);
    double past = octaves * TS_OCTAVE - level;
    return (1 - past) * ts_level_value(level) + past * ts_level_value(level + 1);
}
