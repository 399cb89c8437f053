#include "io/encoding.h"

#include <math.h>
#include <string.h>

#include "core/box.h"
#include "core/narrow.h"
#include "core/vectorised.h"

enum { BATCH = 1024, PARALLEL_BATCHES = 64 };

ts_encoding ts_encoding_of(ts_dtype dtype) {
    ts_number_kind kind = ts_dtype_is_complex(dtype)    ? TS_COMPLEX
                          : ts_dtype_is_float(dtype)    ? TS_FLOATING
                          : ts_integer_least(dtype) < 0 ? TS_SIGNED
                                                        : TS_UNSIGNED;
    return (ts_encoding){.kind = kind, .size = (int)ts_dtype_size(dtype)};
}

ts_dtype ts_encoding_dtype(ts_encoding encoding) {
    switch (encoding.kind) {
    case TS_FLOATING: return encoding.size <= 4 ? TS_F32 : TS_F64;
    case TS_COMPLEX: return encoding.size == 8 ? TS_C64 : TS_C128;
    case TS_SIGNED: return encoding.size <= 4 ? TS_I32 : TS_I64;
    default: return encoding.size == 1 ? TS_U8 : encoding.size == 2 ? TS_U16 : TS_I64;
    }
}

bool ts_encoding_is(ts_encoding encoding, ts_dtype dtype) {
    ts_encoding own = ts_encoding_of(dtype);
    return encoding.kind == own.kind && encoding.size == own.size && !encoding.swapped;
}

/* The stored bits of each element, in the host's byte order and zero-extended. */
TS_SHARED void load_bits(uint64_t *restrict bits, const void *restrict from, ts_encoding encoding,
                         int64_t count) {
    const uint8_t *u8 = from;
    const uint16_t *u16 = from;
    const uint32_t *u32 = from;
    const uint64_t *u64 = from;
    if (encoding.size == 1)
        for (int64_t i = 0; i < count; i++)
            bits[i] = u8[i];
    else if (encoding.size == 2)
        for (int64_t i = 0; i < count; i++)
            bits[i] = encoding.swapped ? __builtin_bswap16(u16[i]) : u16[i];
    else if (encoding.size == 4)
        for (int64_t i = 0; i < count; i++)
            bits[i] = encoding.swapped ? __builtin_bswap32(u32[i]) : u32[i];
    else
        for (int64_t i = 0; i < count; i++)
            bits[i] = encoding.swapped ? __builtin_bswap64(u64[i]) : u64[i];
}

/* IEEE binary16: a sign, 5 bits of exponent with a bias of 15, and 10 bits of fraction. */
TS_SHARED double half_value(uint64_t bits) {
    int exponent = (int)(bits >> 10 & 31), fraction = (int)(bits & 1023);
    double size = exponent == 31  ? (fraction ? NAN : INFINITY)
                  : exponent == 0 ? fraction * 0x1p-24
                                  : (1024 + fraction) * 0x1p-25 * (1 << exponent);
    return bits >> 15 ? -size : size;
}

TS_SHARED bool has_long_integer(const uint64_t *bits, ts_encoding encoding, int64_t count) {
    uint64_t exact = (uint64_t)1 << 53, below_zero = encoding.kind == TS_SIGNED ? exact : 0;
    int found = 0;
    for (int64_t i = 0; i < count; i++)
        found |= bits[i] + below_zero > exact + below_zero;
    return found;
}

TS_VECTORISED static int decode_batch(void *to, ts_dtype dtype, const void *from,
                                      ts_encoding encoding, int64_t count) {
    uint64_t bits[BATCH];
    double reals[BATCH];
    load_bits(bits, from, encoding, count);
    bool rounds = encoding.kind != TS_FLOATING && encoding.size == 8 && ts_dtype_is_float(dtype) &&
                  has_long_integer(bits, encoding, count);
    int lost = rounds ? TS_LOST_DIGITS : 0;

    if (encoding.kind == TS_FLOATING && encoding.size == 8) {
        memcpy(reals, bits, count * sizeof *reals);
    } else if (encoding.kind == TS_FLOATING && encoding.size == 2) {
        for (int64_t i = 0; i < count; i++)
            reals[i] = half_value(bits[i]);
    } else if (encoding.kind == TS_FLOATING) {
        for (int64_t i = 0; i < count; i++) {
            union {
                uint32_t bits;
                float value;
            } single = {(uint32_t)bits[i]};
            reals[i] = single.value;
        }
    } else if (ts_dtype_is_float(dtype) && ts_encoding_dtype(encoding) != TS_I64) {
        /* Only integers of 32 bits have vector conversions on every CPU. */
        int unused = encoding.kind == TS_SIGNED ? 32 - 8 * encoding.size : 0;
        for (int64_t i = 0; i < count; i++)
            reals[i] = (int32_t)((uint32_t)bits[i] << unused) >> unused;
    } else if (encoding.kind == TS_UNSIGNED && ts_dtype_is_float(dtype)) {
        for (int64_t i = 0; i < count; i++)
            reals[i] = ts_real_is_single(dtype) ? (float)bits[i] : (double)bits[i];
    } else {
        int unused = 64 - 8 * encoding.size;
        bool past_i64 = false;
        for (int64_t i = 0; i < count; i++) {
            if (encoding.kind == TS_SIGNED) {
                bits[i] = (uint64_t)((int64_t)(bits[i] << unused) >> unused);
            } else if (bits[i] > INT64_MAX) {
                bits[i] = INT64_MAX;
                past_i64 = true;
            }
        }
        bool clipped = ts_narrow_integers(to, dtype, (const int64_t *)bits, count) || past_i64;
        return lost | (clipped ? TS_LOST_RANGE : 0);
    }
    return lost | (ts_narrow_reals(to, dtype, reals, count) ? TS_LOST_RANGE : 0);
}

int ts_decode(void *to, ts_dtype dtype, const void *from, ts_encoding encoding, int64_t count) {
    if (encoding.kind == TS_COMPLEX)
        return ts_decode(to, ts_dtype_part(dtype), from,
                         (ts_encoding){TS_FLOATING, encoding.size / 2, encoding.swapped},
                         2 * count);
    if (count <= BATCH) /* as from within a parallel loop, where even a team of one is costly */
        return count > 0 ? decode_batch(to, dtype, from, encoding, count) : 0;
    int64_t batches = ts_ceil_div(count, BATCH);
    int lost = 0;
#pragma omp parallel for reduction(| : lost) if (batches > PARALLEL_BATCHES)
    for (int64_t batch = 0; batch < batches; batch++) {
        int64_t first = batch * BATCH;
        lost |= decode_batch((char *)to + first * ts_dtype_size(dtype), dtype,
                             (const char *)from + first * encoding.size, encoding,
                             ts_min(BATCH, count - first));
    }
    return lost;
}
