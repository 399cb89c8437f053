/* What one node adds to a series of series.h, for each `Real` (core/each_real.h).
 *
 * `apart` leads from the group's middle to the node, and `inverse` is 1 over its softened length.
 * The moments are given times 3, and their trace times 3/2. They enter the pull and its slope; in
 * the curvature they would be of a higher order than the node's own error. The terms lie `stride`
 * apart. */
TS_SHARED void NAMED(ts_series_add_node)(const Real *apart, Real inverse, Real mass,
                                         const Real *moments, Real trace, Real radius, Real *terms,
                                         int stride) {
#define ADD(term, factor, value)                                                                   \
    terms[(term) * stride] = TS_MAD(factor, value, terms[(term) * stride])
    Real n[3], turned[3], per_square = inverse * inverse, along = 0, scaled[6];
    TS_UNROLLED
    for (int m = 0; m < 6; m++)
        scaled[m] = moments[m] * per_square;
    TS_UNROLLED
    for (int i = 0; i < 3; i++)
        n[i] = apart[i] * inverse;
    TS_UNROLLED
    for (int i = 0; i < 3; i++) {
        int j = i == 0 ? 1 : 0, k = i == 2 ? 1 : 2;
        turned[i] =
            TS_MAD(scaled[i], n[i], TS_MAD(scaled[2 + i + j], n[j], scaled[2 + i + k] * n[k]));
        along = TS_MAD(n[i], turned[i], along);
    }
    Real spread = trace * per_square, radial = TS_MAD((Real)2.5, along, 1 - spread);
    Real pull = mass * per_square, slope = pull * (radius * inverse),
         curve = slope * (radius * inverse);
    ADD(0, mass * inverse, TS_MAD((Real)0.5, along, TS_MAD(spread, (Real)(-1.0 / 3), 1)));

    /* The slope is radial * 1 - scaled + n v' + v n'. */
    Real v[3], squeeze = TS_MAD((Real)8.75, along, TS_MAD((Real)-2.5, spread, (Real)1.5));
    TS_UNROLLED
    for (int i = 0; i < 3; i++) {
        ADD(TS_TERM_PULL + i, pull, TS_MAD(radial, n[i], -turned[i]));
        v[i] = TS_MAD(5, turned[i], -squeeze * n[i]);
    }
    TS_UNROLLED
    for (int m = 0; m < 6; m++) {
        int i = ts_moment_row(m), j = ts_moment_column(m);
        ADD(TS_TERM_SLOPE + m, slope,
            TS_MAD(n[i], v[j], TS_MAD(v[i], n[j], i == j ? radial - scaled[m] : -scaled[m])));
    }
    TS_UNROLLED
    for (int i = 0; i < 3; i++) {
        Real shape = TS_MAD(15 * n[i], n[i], -3);
        ADD(TS_TERM_CURVE + i, curve * n[i], shape - 6);
        ADD(TS_TERM_CURVE + 3 + 2 * i, curve * n[i == 0 ? 1 : 0], shape);
        ADD(TS_TERM_CURVE + 4 + 2 * i, curve * n[i == 2 ? 1 : 2], shape);
    }
    ADD(TS_TERM_CURVE + 9, curve * n[0], 15 * n[1] * n[2]);
#undef ADD
}
