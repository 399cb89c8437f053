#include "io/zarr/store.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "io/cf/layout.h"
#include "io/files/file.h"
#include "io/files/path.h"
#include "io/zarr/labels.h"
#include "io/zarr/metadata.h"
#include "io/zarr/ome.h"
#include "io/zarr/shards.h"
#include "io/zarr/strided.h"
#include "io/zarr/variables.h"
#include "runtime/comm.h"
#include "runtime/halt.h"

/* An array whose metadata is written, and whose chunks are not. */
typedef struct {
    ts_zarr_layout layout;
    char member[NAME_MAX + 1]; /* "." at the root */
} new_array;

/* Takes over the document. `members` is the group's list of them, or NULL at the root. */
static ts_status create_array(const ts_output_file *file, const char *member, json_t *document,
                              json_t *members, new_array *array) {
    snprintf(array->member, sizeof array->member, "%s", member);
    ts_zarr_node node = {ts_sprintf("%s/%s", file->path, member), 3, true, .document = document};
    json_object_set(members, member, document);
    ts_status status = members && mkdir(node.folder, 0777) != 0
                           ? ts_file_unwritable(file->name)
                           : ts_zarr_node_save(node.folder, document, file->name);
    if (!status)
        status = ts_zarr_layout_parse(&node, &array->layout);
    ts_zarr_node_free(&node);
    return status;
}

static ts_status write_chunks(const ts_output_file *file, const new_array *array, ts_reader *values,
                              const json_t *labels, bool is_shared) {
    char *folder = ts_sprintf("%s/%s/", file->path, array->member);
    ts_zarr_shards job = {&array->layout,
                          folder,
                          file->name,
                          values,
                          is_shared ? ts_comm_rank() : 0,
                          is_shared ? ts_comm_size() : 1};
    ts_status status = labels ? TS_OK : ts_zarr_write_shards(&job);
    if (json_array_size(labels) > 0) {
        int64_t bytes;
        char *chunk = ts_zarr_labels_encode(labels, &bytes);
        status = ts_zarr_write_file(&job, 0, chunk, bytes);
        free(chunk);
    }
    ts_path_sync_folder(folder);
    free(folder);
    return status;
}

typedef struct {
    ts_reader reader;
    ts_strided values;
} held_array;

static ts_status read_held(ts_reader *reader, const ts_box *box, void *to) {
    ts_strided target = ts_strided_dense(to, reader->encoding.size, box, NULL);
    ts_strided_copy(&target, &((held_array *)reader)->values, box, reader->encoding.size);
    return TS_OK;
}

static json_t *labelled(json_t *document, const ts_cf_stored *variable) {
    json_t *names = json_array();
    for (int axis = 0; axis < variable->shape.axes; axis++)
        json_array_append_new(names, variable->dimensions[axis]
                                         ? ts_json_text(variable->dimensions[axis])
                                         : json_null());
    json_object_set_new(document, "dimension_names", names);
    json_object_set_new(document, "attributes",
                        variable->attributes ? json_copy(variable->attributes) : json_object());
    return document;
}

static ts_status write_coordinate(const ts_output_file *file, const ts_cf_stored *variable,
                                  json_t *members) {
    json_t *document = variable->labels
                           ? ts_zarr_labels_metadata(&variable->shape)
                           : ts_zarr_numbers_metadata(&variable->shape, variable->dtype, 0);
    new_array array;
    ts_status status =
        create_array(file, variable->name, labelled(document, variable), members, &array);
    ts_box whole = ts_box_whole(&variable->shape);
    held_array held = {
        {.encoding = ts_encoding_of(variable->dtype), .read = read_held},
        ts_strided_dense(variable->values, ts_dtype_size(variable->dtype), &whole, NULL)};
    return status ? status : write_chunks(file, &array, &held.reader, variable->labels, false);
}

static json_t *result_metadata(const ts_output_file *file, const ts_cf_stored *variable,
                               int single_axes) {
    json_t *document =
        labelled(ts_zarr_numbers_metadata(&file->shape, file->dtype, single_axes), variable);
    if (file->nan_is_missing)
        json_object_set_new(json_object_get(document, "attributes"), "_FillValue",
                            ts_zarr_nan_mark());
    return document;
}

/* Without coordinates, so that an axis may stay without a name. It borrows its parts. */
static ts_cf_stored bare_result(const ts_output_file *file) {
    const ts_description *description = file->description;
    ts_cf_stored variable = {.shape = file->shape,
                             .attributes = description ? description->attributes : NULL};
    for (int axis = 0; description && axis < file->shape.axes; axis++)
        variable.dimensions[axis] = description->axes[axis].name;
    return variable;
}

/* xarray looks for the members' metadata in the group's own, and warns if it must list them. */
static ts_status save_group(const ts_output_file *file, json_t *attributes, json_t *members) {
    json_t *document =
        json_pack("{s:i, s:s, s:O, s:{s:s, s:b, s:O}}", "zarr_format", 3, "node_type", "group",
                  "attributes", attributes, "consolidated_metadata", "kind", "inline",
                  "must_understand", false, "metadata", members);
    ts_status status = ts_zarr_node_save(file->path, document, file->name);
    json_decref(document);
    return status;
}

/* Takes over `ome`. A viewer shows one time and channel, so those axes are cut first. */
static ts_status create_image(const ts_output_file *file, json_t *ome, new_array *result) {
    ts_cf_stored variable = bare_result(file);
    const json_t *axes =
        json_object_get(json_array_get(json_object_get(ome, "multiscales"), 0), "axes");
    int single_axes = 0;
    while (strcmp(ts_zarr_text(json_array_get(axes, single_axes), "type"), "space") != 0)
        single_axes++;
    json_t *members = json_object(), *attributes = json_copy(file->description->file_attributes);
    json_object_set_new(attributes, "ome", ome);
    ts_status status =
        create_array(file, "0", result_metadata(file, &variable, single_axes), members, result);
    if (!status)
        status = save_group(file, attributes, members);
    json_decref(attributes);
    json_decref(members);
    return status;
}

static ts_status create_dataset(const ts_output_file *file, const ts_cf_layout *dataset,
                                new_array *result) {
    json_t *members = json_object();
    ts_status status = create_array(file, dataset->variables->name,
                                    result_metadata(file, dataset->variables, 0), members, result);
    for (int v = 1; !status && v < dataset->count; v++)
        status = write_coordinate(file, &dataset->variables[v], members);
    if (!status)
        status = save_group(file, dataset->attributes, members);
    json_decref(members);
    return status;
}

/* Rank 0. Writes all but the result's chunks. */
static ts_status create_store(const ts_output_file *file, new_array *result) {
    json_t *ome = ts_ome_attribute(file);
    if (ome)
        return create_image(file, ome, result);
    ts_cf_layout dataset = ts_cf_lay_out(file, NULL, "zarr.json");
    ts_cf_stored bare = bare_result(file);
    ts_status status = dataset.count > 1
                           ? create_dataset(file, &dataset, result)
                           : create_array(file, ".", result_metadata(file, &bare, 0), NULL, result);
    ts_cf_layout_free(&dataset);
    return status;
}

ts_status ts_zarr_fill_folder(const ts_output_file *file, ts_reader *array) {
    new_array result = {0};
    ts_status status = ts_comm_follow(ts_comm_rank() == 0 ? create_store(file, &result) : TS_OK);
    if (status)
        return status;
    ts_comm_broadcast(&result, sizeof result);
    status = ts_comm_agree(write_chunks(file, &result, array, NULL, true));
    return status ? status : ts_halt_agree();
}

/* The record is text, since xarray cannot write an attribute that is an object to NetCDF. */
ts_status ts_zarr_seal(const ts_output_file *file, const char *record, const ts_history *history) {
    (void)history;
    ts_zarr_node root;
    ts_status status = ts_zarr_node_load(file->path, &root) ? TS_FAILED : TS_OK;
    if (!status) {
        json_object_set_new(root.attributes, "tessera_format", json_integer(1));
        json_object_set_new(root.attributes, "tessera_run", json_string(record));
        status = ts_zarr_node_save(file->path, root.document, file->name);
    }
    ts_zarr_node_free(&root);
    return status;
}
