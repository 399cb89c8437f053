#include "io/hdf5/h5_storage.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "io/files/file.h"

enum { DEEPEST_NESTING = 16, MOST_OPEN_SOURCES = 16 };

/* A file that holds elements, and the size below which it is truncated. */
typedef struct {
    char *path;
    ino_t inode;
    int64_t bytes;
} backing_file;

typedef struct source source;

/* A dataset, or one of the sources below a virtual one. */
typedef struct {
    int file_count;
    backing_file *files;
    bool is_virtual;
    int64_t source_count;
    source *sources;
    hid_t fill; /* of a virtual dataset: properties that hold its fill value */
} node;

/* The least box around a selection. */
typedef struct {
    int axes;
    hsize_t first[H5S_MAX_RANK], last[H5S_MAX_RANK];
} bounds;

struct source {
    ts_h5_mapping mapping; /* its file is the path that was found */
    bounds in_virtual;
    node node;
};

struct ts_h5_storage {
    const char *name;
    bool has_holes;
    node root;
    int64_t opened; /* sources so far; they take the slots in turn */
    struct {
        const source *source;
        hid_t dataset;
    } open[MOST_OPEN_SOURCES];
};

static bounds bounds_of(hid_t selection) {
    bounds around = {0};
    if (H5Sget_select_bounds(selection, around.first, around.last) >= 0)
        around.axes = H5Sget_simple_extent_ndims(selection);
    return around;
}

static bool overlap(const bounds *one, const bounds *other) {
    for (int axis = 0; axis < one->axes && axis < other->axes; axis++)
        if (one->last[axis] < other->first[axis] || other->last[axis] < one->first[axis])
            return false;
    return true;
}

/* `needed` is the size that the file must have now, or negative for whichever it has. */
static ts_status add_file(node *self, const char *path, int64_t needed,
                          const ts_input_file *input) {
    struct stat file;
    if (stat(path, &file) != 0)
        return ts_file_unreadable(path);
    if (file.st_size < needed)
        return ts_fail(TS_BAD_INPUT, "its elements lie in %s, which ends before the last of them",
                       path);
    self->files = ts_realloc(self->files, self->file_count + 1, sizeof *self->files);
    self->files[self->file_count++] =
        (backing_file){ts_sprintf("%s", path), file.st_ino, needed < 0 ? file.st_size : needed};
    return ts_input_spare(input, path);
}

/* Raw files that hold the elements one after the other. */
static ts_status add_external_files(node *self, hid_t dataset, hid_t creation,
                                    const ts_input_file *input) {
    char prefix[PATH_MAX] = "";
    hid_t access = H5Dget_access_plist(dataset), type = H5Dget_type(dataset);
    hid_t space = H5Dget_space(dataset);
    H5Pget_efile_prefix(access, prefix, sizeof prefix);
    hsize_t rest = H5Sget_simple_extent_npoints(space) * H5Tget_size(type);
    ts_h5_release(space);
    ts_h5_release(type);
    ts_h5_release(access);
    ts_status status = TS_OK;
    for (int index = 0; !status && rest > 0 && index < H5Pget_external_count(creation); index++) {
        char name[PATH_MAX] = "";
        off_t offset = 0;
        hsize_t bytes = 0;
        H5Pget_external(creation, index, sizeof name - 1, name, &offset, &bytes);
        bytes = bytes < rest ? bytes : rest;
        rest -= bytes;
        bool has_prefix = *prefix && *name != '/';
        char *path = ts_sprintf("%s%s%s", has_prefix ? prefix : "", has_prefix ? "/" : "", name);
        status = add_file(self, path, offset + (int64_t)bytes, input);
        free(path);
    }
    return status;
}

static bool is_never_filled(hid_t creation) {
    H5D_fill_time_t time = H5D_FILL_TIME_IFSET;
    H5D_fill_value_t value = H5D_FILL_VALUE_DEFAULT;
    H5Pget_fill_time(creation, &time);
    H5Pfill_value_defined(creation, &value);
    return time == H5D_FILL_TIME_NEVER || value == H5D_FILL_VALUE_UNDEFINED;
}

static bool is_partly_unwritten(hid_t dataset, hid_t creation) {
    hsize_t sizes[H5S_MAX_RANK], chunk[H5S_MAX_RANK], chunks = 1, written = 0;
    hid_t space = H5Dget_space(dataset);
    int axes = H5Sget_simple_extent_dims(space, sizes, NULL);
    if (H5Sget_simple_extent_npoints(space) <= 0)
        chunks = 0;
    if (H5Pget_layout(creation) != H5D_CHUNKED) {
        written = H5Dget_storage_size(dataset) > 0;
    } else if (H5Pget_chunk(creation, axes, chunk) == axes) {
        for (int axis = 0; axis < axes; axis++)
            chunks *= (sizes[axis] + chunk[axis] - 1) / chunk[axis];
        H5Dget_num_chunks(dataset, space, &written);
    }
    ts_h5_release(space);
    return written < chunks;
}

/* The survey of one dataset, of which only the `wanted` selection matters. */
typedef struct {
    ts_h5_storage *storage;
    const ts_input_file *input;
    node *node;
    hid_t wanted;
    int depth;
    char home[PATH_MAX]; /* the dataset's file: another, after an external link */
} survey;

static ts_status survey_dataset(survey *self, hid_t dataset);

static ts_status open_source(const ts_h5_mapping *mapping, const ts_input_file *input,
                             hid_t *dataset) {
    hid_t file = ts_h5_open_path(mapping->file, H5F_ACC_RDONLY, false);
    ts_status status = ts_input_spare(input, mapping->file);
    *dataset = H5I_INVALID_HID;
    if (!status && file >= 0)
        status = ts_h5_open_dataset(file, mapping->dataset, input, 0, dataset);
    if (!status && *dataset < 0) {
        char *cause = ts_sprintf("cannot be opened (%s)", ts_h5_cause());
        bool is_absent = file >= 0 && H5Lexists(file, mapping->dataset, H5P_DEFAULT) <= 0;
        status = ts_fail(TS_BAD_INPUT, "this virtual dataset's source %s:%s %s", mapping->file,
                         mapping->dataset, is_absent ? "is missing" : cause);
        free(cause);
    }
    ts_h5_release(file);
    return status;
}

static ts_status survey_source(const survey *self, source *own) {
    ts_h5_mapping *mapping = &own->mapping;
    char *path = ts_h5_mapping_locate(mapping, self->home);
    if (!path)
        return ts_fail(TS_BAD_INPUT, "this virtual dataset's source %s:%s is missing",
                       mapping->file, mapping->dataset);
    free(mapping->file);
    mapping->file = path;
    hid_t dataset;
    ts_status status = open_source(mapping, self->input, &dataset);
    if (status)
        return status;
    hid_t space = H5Dget_space(dataset);
    survey below = {self->storage, self->input, &own->node, .depth = self->depth + 1};
    if (ts_h5_mapping_fit(mapping, space)) {
        below.wanted =
            H5Sselect_project_intersection(mapping->in_virtual, mapping->in_source, self->wanted);
        status = survey_dataset(&below, dataset);
    } else {
        status = ts_fail(TS_BAD_INPUT,
                         "this virtual dataset's source %s:%s does not have the shape that is "
                         "mapped; is it unfinished?",
                         mapping->file, mapping->dataset);
    }
    ts_h5_release(below.wanted);
    ts_h5_release(space);
    ts_h5_release(dataset);
    return status;
}

static ts_status take_mapping(void *context, ts_h5_mapping mapping) {
    const survey *self = context;
    node *parent = self->node;
    bounds filled = bounds_of(mapping.in_virtual), wanted = bounds_of(self->wanted);
    if (H5Sget_select_npoints(mapping.in_virtual) == 0 || !overlap(&filled, &wanted)) {
        ts_h5_mapping_free(&mapping);
        return TS_OK;
    }
    int64_t count = parent->source_count++;
    if (count == 0 || count == ts_floor_power_of_two(count))
        parent->sources = ts_realloc(parent->sources, 2 * count + 1, sizeof(source));
    parent->sources[count] = (source){mapping, .in_virtual = filled};
    return survey_source(self, &parent->sources[count]);
}

/* Without the mappings, which take memory and are kept apart. */
static hid_t fill_of(hid_t dataset, hid_t creation) {
    hid_t fill = H5Pcreate(H5P_DATASET_CREATE), type = H5Dget_type(dataset);
    void *value = ts_calloc(H5Tget_size(type), 1);
    if (H5Pget_fill_value(creation, type, value) >= 0)
        H5Pset_fill_value(fill, type, value);
    free(value);
    ts_h5_release(type);
    return fill;
}

static ts_status survey_dataset(survey *self, hid_t dataset) {
    if (self->depth > DEEPEST_NESTING)
        return ts_fail(TS_BAD_INPUT,
                       "this virtual dataset is its own source, or has sources more than %d deep",
                       DEEPEST_NESTING);
    H5Fget_name(dataset, self->home, sizeof self->home);
    ts_status status = add_file(self->node, self->home, -1, self->input);
    if (status)
        return status;
    hid_t creation = H5Dget_create_plist(dataset);
    self->node->is_virtual = H5Pget_layout(creation) == H5D_VIRTUAL;
    if (self->node->is_virtual) {
        self->node->fill = fill_of(dataset, creation);
        status = ts_h5_each_mapping(dataset, take_mapping, self);
    } else if (H5Pget_external_count(creation) > 0) {
        status = add_external_files(self->node, dataset, creation, self->input);
    } else {
        status = ts_h5_require_filters(creation);
        self->storage->has_holes |=
            is_never_filled(creation) && is_partly_unwritten(dataset, creation);
    }
    ts_h5_release(creation);
    return status;
}

ts_status ts_h5_storage_open(hid_t dataset, const char *name, const ts_input_file *input,
                             ts_h5_storage **storage) {
    *storage = ts_calloc(1, sizeof **storage);
    (*storage)->name = name;
    survey self = {*storage, input, &(*storage)->root, .wanted = H5Dget_space(dataset)};
    ts_status status = survey_dataset(&self, dataset);
    ts_h5_release(self.wanted);
    return status ? ts_fail(status, "%s: %s", name, ts_last_error()) : TS_OK;
}

bool ts_h5_storage_has_holes(const ts_h5_storage *storage) {
    return storage->has_holes;
}

/* A file that was renamed or replaced meanwhile is still open, and so still whole. */
static ts_status require_whole_files(const node *self) {
    for (const backing_file *file = self->files; file < self->files + self->file_count; file++) {
        struct stat now;
        if (stat(file->path, &now) == 0 && now.st_ino == file->inode && now.st_size < file->bytes)
            return ts_file_changed(file->path);
    }
    return TS_OK;
}

ts_status ts_h5_storage_require_whole(const ts_h5_storage *storage) {
    return require_whole_files(&storage->root);
}

/* Keeps only the latest few sources open, as there may be more than a process can have. */
static ts_status dataset_of(ts_h5_storage *self, const source *wanted, hid_t *dataset) {
    for (int slot = 0; slot < MOST_OPEN_SOURCES; slot++) {
        *dataset = self->open[slot].dataset;
        if (self->open[slot].source == wanted)
            return TS_OK;
    }
    int slot = (int)(self->opened++ % MOST_OPEN_SOURCES);
    ts_h5_release(self->open[slot].dataset);
    ts_status status = open_source(&wanted->mapping, &(ts_input_file){0}, dataset);
    self->open[slot].dataset = *dataset;
    self->open[slot].source = status ? NULL : wanted;
    if (status)
        return ts_fail(status, "%s: %s", self->name, ts_last_error());
    hid_t space = H5Dget_space(*dataset);
    bool fits = H5Sextent_copy(wanted->mapping.in_source, space) >= 0 &&
                H5Sselect_valid(wanted->mapping.in_source) > 0 &&
                H5Sget_select_npoints(wanted->mapping.in_source) ==
                    H5Sget_select_npoints(wanted->mapping.in_virtual);
    ts_h5_release(space);
    return fits ? TS_OK : ts_file_changed(wanted->mapping.file);
}

/* The arguments of H5Dread. */
typedef struct {
    hid_t memory_type, in_memory, in_file;
    void *to;
} transfer;

static ts_status unreadable(const ts_h5_storage *self) {
    return ts_fail(TS_BAD_INPUT, "cannot read %s: %s; the file may be damaged", self->name,
                   ts_h5_cause());
}

static ts_status read_stored(const ts_h5_storage *self, const node *from, hid_t dataset,
                             const transfer *part) {
    bool is_read = H5Dread(dataset, part->memory_type, part->in_memory, part->in_file, H5P_DEFAULT,
                           part->to) >= 0;
    ts_status status = require_whole_files(from);
    return status || is_read ? status : unreadable(self);
}

static ts_status read_virtual(ts_h5_storage *self, const node *from, const transfer *all);

static ts_status read_source(ts_h5_storage *self, const source *from, const transfer *all) {
    const ts_h5_mapping *mapping = &from->mapping;
    transfer part = *all;
    part.in_memory =
        H5Sselect_project_intersection(all->in_file, all->in_memory, mapping->in_virtual);
    hssize_t count = H5Sget_select_npoints(part.in_memory);
    hid_t dataset = H5I_INVALID_HID;
    ts_status status = count < 0 ? unreadable(self) : TS_OK;
    if (count > 0 && !from->node.is_virtual)
        status = dataset_of(self, from, &dataset);
    if (count > 0 && !status) {
        part.in_file =
            H5Sselect_project_intersection(mapping->in_virtual, mapping->in_source, all->in_file);
        status = from->node.is_virtual ? read_virtual(self, &from->node, &part)
                                       : read_stored(self, &from->node, dataset, &part);
        ts_h5_release(part.in_file);
    }
    ts_h5_release(part.in_memory);
    return status;
}

/* Elements that no source covers get the fill value. If any source has holes, they count as holes
 * too. */
static ts_status read_virtual(ts_h5_storage *self, const node *from, const transfer *all) {
    _Alignas(8) char fill[8] = {0};
    if (!self->has_holes &&
        (H5Pget_fill_value(from->fill, all->memory_type, fill) < 0 ||
         H5Dfill(fill, all->memory_type, all->to, all->memory_type, all->in_memory) < 0))
        return unreadable(self);
    bounds wanted = bounds_of(all->in_file);
    ts_status status = TS_OK;
    for (int64_t s = 0; !status && s < from->source_count; s++)
        if (overlap(&from->sources[s].in_virtual, &wanted))
            status = read_source(self, &from->sources[s], all);
    return status;
}

ts_status ts_h5_storage_read(ts_h5_storage *storage, hid_t dataset, hid_t memory_type,
                             hid_t in_memory, hid_t in_file, void *to) {
    transfer all = {memory_type, in_memory, in_file, to};
    return storage->root.is_virtual ? read_virtual(storage, &storage->root, &all)
                                    : read_stored(storage, &storage->root, dataset, &all);
}

static void free_node(node *self) {
    for (int64_t s = 0; s < self->source_count; s++) {
        ts_h5_mapping_free(&self->sources[s].mapping);
        free_node(&self->sources[s].node);
    }
    for (int f = 0; f < self->file_count; f++)
        free(self->files[f].path);
    ts_h5_release(self->fill);
    free(self->sources);
    free(self->files);
}

void ts_h5_storage_close(ts_h5_storage *storage) {
    if (!storage)
        return;
    for (int slot = 0; slot < MOST_OPEN_SOURCES; slot++)
        ts_h5_release(storage->open[slot].dataset);
    free_node(&storage->root);
    free(storage);
}
