#include "core/digest.h"

#include "core/bits.h"
#include "core/box.h"
#include "core/vectorised.h"

enum { WORD = sizeof(uint64_t), PIECE_WORDS = 1 << 20 };

TS_VECTORISED static uint64_t digest_words(const char *bytes, ts_range words, int64_t first) {
    uint64_t digest = 0;
    for (int64_t w = words.start; w < ts_range_end(words); w++) {
        uint64_t word;
        memcpy(&word, bytes + w * WORD, WORD);
        digest += ts_digest_bits(first + w, word);
    }
    return digest;
}

uint64_t ts_digest_bytes(const void *bytes, int64_t count, int64_t position) {
    ts_range words = {0, count / WORD};
    uint64_t digest = 0, rest = 0;
#pragma omp parallel for reduction(+ : digest) if (words.count > PIECE_WORDS)
    for (int64_t piece = 0; piece < ts_ceil_div(words.count, PIECE_WORDS); piece++)
        digest += digest_words(bytes, ts_range_piece(words, PIECE_WORDS, piece), position / WORD);
    if (count % WORD == 0)
        return digest;
    memcpy(&rest, (const char *)bytes + words.count * WORD, count % WORD);
    return digest + ts_digest_bits(position / WORD + words.count, rest);
}

/* The array's words, of up to 32 bits, are taken in lines. A word counts with the product of a key
 * for its line and a key for its place there, so a line costs one multiplication a word. */
enum { LINE = 1024, PIECE = 64 * LINE };

TS_VECTORISED static uint64_t weigh_words(const char *words, int size, const uint32_t *keys,
                                          int64_t count) {
    uint64_t sum = 0;
    if (size == 1)
        for (int64_t i = 0; i < count; i++)
            sum += (uint64_t)keys[i] * ((const uint8_t *)words)[i];
    else if (size == 2)
        for (int64_t i = 0; i < count; i++)
            sum += (uint64_t)keys[i] * ((const uint16_t *)words)[i];
    else
        for (int64_t i = 0; i < count; i++) {
            uint32_t word;
            memcpy(&word, words + 4 * i, sizeof word);
            sum += (uint64_t)keys[i] * word;
        }
    return sum;
}

uint64_t ts_digest_box(const ts_shape *shape, const ts_box *box, const void *elements,
                       ts_dtype dtype) {
    uint32_t keys[LINE];
    for (int i = 0; i < LINE; i++)
        keys[i] = (uint32_t)ts_digest_bits(i, 0) | 1;
    int size = (int)ts_min(ts_dtype_size(dtype), 4);
    ts_box whole = ts_box_whole(shape);
    ts_runs runs = ts_box_runs(box, &whole);
    int64_t each = ts_dtype_size(dtype) / size, length = runs.length * each;
    uint64_t digest = 0;
#pragma omp parallel for collapse(2) reduction(+ : digest) if (runs.count * length > PIECE)
    for (int64_t run = 0; run < runs.count; run++) {
        for (int64_t first = 0; first < length; first += PIECE) {
            int64_t start = ts_runs_offset(&runs, run) * each, end = ts_min(first + PIECE, length);
            for (int64_t at = first, count; at < end; at += count) {
                int64_t line = (start + at) / LINE, place = (start + at) % LINE;
                count = ts_min(LINE - place, end - at);
                digest += (ts_digest_bits(line, 1) | 1) *
                          weigh_words((const char *)elements + (run * length + at) * size, size,
                                      keys + place, count);
            }
        }
    }
    return digest;
}
