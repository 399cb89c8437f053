/* What the peers share. Each takes DTYPE N REPEAT and prints the seconds of each timed run, after
 * one warm-up, as tessera's --repeat does. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __CUDACC__
#define PEER_SHARED static inline __host__ __device__
#else
#define PEER_SHARED static inline
#endif

typedef struct {
    bool single;
    int64_t n;
    int repeat;
} peer_request;

static inline peer_request peer_parse(int argc, char **argv) {
    if (argc < 4) {
        fprintf(stderr, "usage: %s f32|f64 N REPEAT\n", argv[0]);
        exit(2);
    }
    peer_request request = {strcmp(argv[1], "f32") == 0, strtoll(argv[2], NULL, 10),
                            (int)strtol(argv[3], NULL, 10)};
    return request;
}

/* A standard normal value for each index. Speed depends on the data, through power and heat. */
PEER_SHARED double peer_normal(uint64_t index) {
    uint64_t bits = (index + 1) * 0x9e3779b97f4a7c15;
    for (int round = 0; round < 2; round++)
        bits = (bits ^ bits >> 31) * 0xd6e8feb86659fd93;
    double radius = sqrt(-2 * log(((double)(bits >> 32) + 1) * 0x1p-32));
    return radius * cos(2 * M_PI * (double)(uint32_t)bits * 0x1p-32);
}
