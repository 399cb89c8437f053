/* What the peers that align one pair share. Each takes QUERY.fa TARGET.fa REPEAT MODE, and prints
 * the cost of the best alignment and then the seconds of each run. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef struct {
    char *query, *target;
    int rows, columns;
    const char *mode;
} peer_pair;

/* The second line of the file. */
static inline char *peer_read_sequence(const char *path, int *length) {
    FILE *file = fopen(path, "re");
    char *line = NULL;
    size_t room = 0;
    for (int count = 0; count < 2; count++)
        if (!file || getline(&line, &room, file) < 0) {
            fprintf(stderr, "cannot read %s\n", path);
            exit(2);
        }
    fclose(file);
    *length = (int)strcspn(line, "\n");
    return line;
}

static inline int peer_time_pair(int argc, char **argv, int (*align)(const peer_pair *pair)) {
    if (argc != 5) {
        fprintf(stderr, "usage: %s QUERY.fa TARGET.fa REPEAT MODE\n", argv[0]);
        return 2;
    }
    peer_pair pair = {.mode = argv[4]};
    pair.query = peer_read_sequence(argv[1], &pair.rows);
    pair.target = peer_read_sequence(argv[2], &pair.columns);
    for (long run = 0; run < strtol(argv[3], NULL, 10); run++) {
        struct timespec start, end;
        clock_gettime(CLOCK_MONOTONIC, &start);
        int cost = align(&pair);
        clock_gettime(CLOCK_MONOTONIC, &end);
        if (run == 0)
            printf("%d\n", cost);
        printf("%.6f\n",
               (double)(end.tv_sec - start.tv_sec) + 1e-9 * (double)(end.tv_nsec - start.tv_nsec));
    }
    free(pair.query);
    free(pair.target);
    return 0;
}
