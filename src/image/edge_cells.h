/* The arithmetic of Canny's edges, as skimage.feature.canny has it, for the host and the GPU. */
#pragma once

#include "image/kernels.h"

TS_SHARED int64_t ts_gradient_clamp(const ts_gradient *job, int axis, int64_t index) {
    return ts_min(ts_max(index, 0), job->size[axis] - 1);
}

/* The share of the Gaussian's weights along an axis that fell inside the image. The smoothed image
 * is divided by these, so that the zeros around it make no edge. */
TS_SHARED double ts_gradient_share(const ts_gradient *job, int axis, int64_t index) {
    int64_t radius = job->radius[axis];
    return job->sums[axis][radius + 1 + ts_min(radius, job->size[axis] - 1 - index)] -
           job->sums[axis][ts_max(radius - index, 0)];
}

/* What Sobel's weights make of three neighbours in a row. */
typedef struct {
    double change, sum;
} ts_sobel_row;

TS_SHARED ts_sobel_row ts_sobel_row_of(double left, double middle, double right) {
    ts_sobel_row row = {right - left, (left + right) + (middle + middle)};
    return row;
}

typedef struct {
    double down, across;
} ts_slope;

TS_SHARED ts_slope ts_slope_of(ts_sobel_row above, ts_sobel_row own, ts_sobel_row below) {
    ts_slope slope = {below.sum - above.sum,
                      (above.change + below.change) + (own.change + own.change)};
    return slope;
}

TS_SHARED double ts_slope_length(ts_slope slope) {
    return sqrt(slope.down * slope.down + slope.across * slope.across);
}

/* The indices of the pixels that may be edges: those that are not on the image's border. */
TS_SHARED ts_range ts_gradient_inside(const ts_gradient *job, int axis) {
    return ts_range_between(1, job->size[axis] - 1);
}

/* The class of such a pixel. `length` points at its slope's length, among those of its neighbours
 * in rows `pitch` apart. It must be no less than the lengths that are interpolated one pixel uphill
 * and one downhill. */
TS_SHARED uint8_t ts_edge_class(const ts_gradient *job, ts_slope slope, const double *length,
                                int pitch) {
    double own = *length, down = fabs(slope.down), across = fabs(slope.across);
    if (!(own >= job->low && own > 0))
        return TS_EDGE_NONE;
    int row = slope.down < 0 ? -pitch : pitch, column = slope.across < 0 ? -1 : 1;
    bool is_steep = down > across;
    int straight = is_steep ? row : column, diagonal = row + column;
    double larger = is_steep ? down : across, smaller = is_steep ? across : down;
    bool is_ridge = true;
    for (int side = -1; side <= 1; side += 2) {
        double near = length[side * straight];
        is_ridge &= (length[side * diagonal] - near) * smaller <= (own - near) * larger;
    }
    return !is_ridge ? TS_EDGE_NONE : own >= job->high ? TS_EDGE : TS_EDGE_WEAK;
}

/* Threads flood side by side. A class only ever rises, so one that misses another's write merely
 * repeats some work. */
#ifdef __CUDACC__
#define TS_CLASS_AT(place) (*(place))
#define TS_MAKE_EDGE(place) (*(place) = TS_EDGE)
#else
#define TS_CLASS_AT(place) __atomic_load_n(place, __ATOMIC_RELAXED)
#define TS_MAKE_EDGE(place) __atomic_store_n(place, TS_EDGE, __ATOMIC_RELAXED)
#endif

/* A bit for each of the 3 x 3 pixels about one that is in the box and has that class. */
TS_SHARED unsigned ts_flood_neighbours(const ts_flood *job, const uint8_t *centre, int64_t y,
                                       int64_t x, uint8_t wanted) {
    const int64_t *strides = job->classes.strides;
    unsigned found = 0, inside = 0757;
    inside &= y == job->box.range[TS_Y].start ? 0770 : 0777;
    inside &= y + 1 == ts_range_end(job->box.range[TS_Y]) ? 0077 : 0777;
    inside &= x == job->box.range[TS_X].start ? 0666 : 0777;
    inside &= x + 1 == ts_range_end(job->box.range[TS_X]) ? 0333 : 0777;
    for (int n = 0; n < 9; n++) {
        const uint8_t *other =
            centre +
            (inside >> n & 1 ? (n / 3 - 1) * strides[TS_Y] + (n % 3 - 1) * strides[TS_X] : 0);
        found |= (unsigned)(TS_CLASS_AT(other) == wanted) << n;
    }
    return found & inside;
}

/* For a weak pixel: if it touches an edge, follows the weak pixels from it. Returns whether it had
 * to leave a branch behind. */
TS_SHARED bool ts_flood_from(const ts_flood *job, uint8_t *start, int64_t y, int64_t x) {
    enum { MOST_BRANCHES = 32 };
    if (!ts_flood_neighbours(job, start, y, x, TS_EDGE))
        return false;
    TS_MAKE_EDGE(start);
    const int64_t *strides = job->classes.strides;
    struct {
        int down, across;
    } branches[MOST_BRANCHES], at = {0, 0};
    bool has_left = false;
    for (int count = 0;; at = branches[--count]) {
        uint8_t *centre = start + at.down * strides[TS_Y] + at.across * strides[TS_X];
        unsigned weak = ts_flood_neighbours(job, centre, y + at.down, x + at.across, TS_EDGE_WEAK);
        for (int n = 0; weak >> n; n++) {
            if (!(weak >> n & 1))
                continue;
            has_left |= count == MOST_BRANCHES;
            if (count == MOST_BRANCHES)
                break;
            TS_MAKE_EDGE(centre + (n / 3 - 1) * strides[TS_Y] + (n % 3 - 1) * strides[TS_X]);
            branches[count].down = at.down + n / 3 - 1;
            branches[count++].across = at.across + n % 3 - 1;
        }
        if (count == 0)
            return has_left;
    }
}
