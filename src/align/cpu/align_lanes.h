/* What C's vector extensions lack. These are macros because a function that took a vector would
 * have another calling convention in each instruction set. */
#pragma once

/* For aarch64, GCC takes a vector that is filled lane by lane for uninitialised. */
#if defined(__aarch64__) && !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

#define TS_LANES(vector) ((int)(sizeof(vector) / sizeof((vector)[0])))

/* The vector of `type` whose lanes are `value`, an expression in `lane`. */
#define TS_EACH_LANE(type, value)                                                                  \
    __extension__({                                                                                \
        type each_;                                                                                \
        _Pragma("GCC unroll 32") for (int lane = 0; lane < TS_LANES(each_); lane++) each_[lane] =  \
            (value);                                                                               \
        each_;                                                                                     \
    })

/* Raises each lane of the variable `vector` to that of `other`. */
#define TS_RAISE(vector, other)                                                                    \
    do {                                                                                           \
        __typeof__(vector) own_ = (vector), other_ = (other), most_;                               \
        _Pragma("omp simd") for (int lane = 0; lane < TS_LANES(own_); lane++) most_[lane] =        \
            own_[lane] > other_[lane] ? own_[lane] : other_[lane];                                 \
        (vector) = most_;                                                                          \
    } while (0)

/* Lanes of `low` and then `high`, by their numbers in `places`. */
#ifdef __clang__
#define TS_PICK(low, high, places)                                                                 \
    __extension__({                                                                                \
        __typeof__(+(low)) from_[2] = {(low), (high)}, places_ = (places);                         \
        TS_EACH_LANE(__typeof__(places_),                                                          \
                     from_[places_[lane] / TS_LANES(low)][places_[lane] % TS_LANES(low)]);         \
    })
#else
#define TS_PICK __builtin_shuffle
#endif
