/* The contents of a gzip file, as a stream. zlib's own gzread may take a file that is cut short for
 * a whole one, and passes over whatever follows a member and does not look like another. */
#pragma once

#include <stdio.h>

/* NULL if `stored` is not in gzip. Else a stream that can be read and rewound, and that borrows
 * `stored`. If a read fails because of the data, it sets `*fault` to "cut short" or "damaged". */
FILE *ts_gzip_open(FILE *stored, const char **fault);
