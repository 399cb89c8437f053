/* The header is "CDF", a version, the number of records, and three lists: of dimensions, attributes
 * and variables. Numbers are big-endian, and names and values are padded to 4 bytes. */
#include "io/arrays/netcdf3_starts.h"

#include "core/box.h"

enum { LONGEST_NAME = 256, MOST_AXES = 1024, WORD = 4 };

typedef struct {
    FILE *file;
    int64_t rest;                  /* bytes of the file */
    int count_bytes, offset_bytes; /* by the version */
    const char *fault;             /* once there is one, all numbers read as 0 */
} header;

static const char TRUNCATED[] = "truncated or damaged", DAMAGED[] = "damaged";

static uint64_t take(header *self, int bytes) {
    uint64_t number = 0;
    if (!self->fault && (self->rest -= bytes) < 0)
        self->fault = TRUNCATED;
    for (int b = 0; !self->fault && b < bytes; b++)
        number = number << 8 | (uint8_t)getc_unlocked(self->file);
    return number;
}

/* Of things that are still to come, and take a byte or more each. */
static int64_t take_count(header *self, int64_t most) {
    uint64_t count = take(self, self->count_bytes);
    if (!self->fault && count > (uint64_t)ts_min(most, self->rest))
        self->fault = count > (uint64_t)most ? DAMAGED : TRUNCATED;
    return self->fault ? 0 : (int64_t)count;
}

static void skip(header *self, int64_t bytes) {
    for (int64_t word = 0; !self->fault && word < ts_ceil_div(bytes, WORD); word++)
        take(self, WORD);
}

static void skip_name(header *self) {
    skip(self, take_count(self, LONGEST_NAME));
}

/* The length of a list, after the tag that says which it is. */
static int64_t take_list(header *self) {
    take(self, WORD);
    return take_count(self, INT32_MAX);
}

/* The size of the type. */
static int take_type(header *self) {
    static const int sizes[] = {0, 1, 1, 2, 4, 4, 8, 1, 2, 4, 8, 8};
    uint64_t type = take(self, WORD);
    int size = type < TS_LENGTH(sizes) ? sizes[type] : 0;
    if (!self->fault && size == 0)
        self->fault = DAMAGED;
    return size;
}

static void skip_attributes(header *self) {
    for (int64_t left = take_list(self); !self->fault && left > 0; left--) {
        skip_name(self);
        int size = take_type(self);
        skip(self, take_count(self, INT32_MAX) * size);
    }
}

static int64_t take_variable(header *self) {
    skip_name(self);
    skip(self, take_count(self, MOST_AXES) * self->count_bytes);
    skip_attributes(self);
    take_type(self);
    take(self, self->count_bytes); /* its size, which may have overflowed */
    uint64_t start = take(self, self->offset_bytes);
    if (start > INT64_MAX)
        self->fault = DAMAGED;
    return (int64_t)start;
}

ts_status ts_netcdf3_find_starts(const char *path, FILE *file, int64_t size, int64_t **starts,
                                 int *count) {
    header self = {.file = file, .rest = size};
    uint8_t version = (uint8_t)take(&self, WORD);
    self.count_bytes = version == 5 ? 8 : 4;
    self.offset_bytes = version == 1 ? 4 : 8;
    take(&self, self.count_bytes);
    for (int64_t left = take_list(&self); !self.fault && left > 0; left--) {
        skip_name(&self);
        if (take(&self, self.count_bytes) > INT64_MAX)
            self.fault = DAMAGED;
    }
    skip_attributes(&self);
    *starts = NULL;
    *count = 0;
    for (int64_t left = take_list(&self); !self.fault && left > 0; left--) {
        if (*count == 0 || *count == ts_floor_power_of_two(*count))
            *starts = ts_realloc(*starts, 2 * (size_t)*count + 1, sizeof **starts);
        (*starts)[(*count)++] = take_variable(&self);
    }
    if (self.fault)
        return ts_fail(TS_BAD_INPUT, "%s: its header is %s; copy or write it again", path,
                       self.fault);
    return TS_OK;
}
