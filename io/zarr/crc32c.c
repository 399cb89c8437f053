#include "io/zarr/crc32c.h"

#include <pthread.h>
#include <string.h>

static uint32_t remainders[256];

static void fill_table(void) {
    const uint32_t reversed_polynomial = 0x82F63B78;
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t rest = byte;
        for (int bit = 0; bit < 8; bit++)
            rest = rest >> 1 ^ (rest & 1 ? reversed_polynomial : 0);
        remainders[byte] = rest;
    }
}

#ifdef __x86_64__
__attribute__((target("sse4.2"))) static uint32_t add_words(uint64_t sum, const uint8_t *bytes,
                                                            int64_t count) {
    for (int64_t at = 0; at < count; at += 8) {
        uint64_t word;
        memcpy(&word, bytes + at, sizeof word);
        sum = __builtin_ia32_crc32di(sum, word);
    }
    return (uint32_t)sum;
}
#endif

uint32_t ts_crc32c(const void *bytes, int64_t count) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_table);
    uint32_t sum = UINT32_MAX;
    int64_t done = 0;
#ifdef __x86_64__
    if (__builtin_cpu_supports("sse4.2")) {
        done = count / 8 * 8;
        sum = add_words(sum, bytes, done);
    }
#endif
    for (; done < count; done++)
        sum = sum >> 8 ^ remainders[(sum ^ ((const uint8_t *)bytes)[done]) & 255];
    return ~sum;
}
