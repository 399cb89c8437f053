#include "io/zarr/zarr.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "io/cf/axes.h"
#include "io/files/path.h"
#include "io/zarr/contents.h"
#include "io/zarr/find.h"
#include "io/zarr/ome.h"
#include "io/zarr/ome_output.h"
#include "io/zarr/reader.h"
#include "io/zarr/store.h"
#include "io/zarr/variables.h"
#include "runtime/comm.h"
#include "runtime/log.h"

bool ts_zarr_recognise(const char *path) {
    struct stat folder;
    return stat(path, &folder) == 0 && S_ISDIR(folder.st_mode) &&
           (ts_zarr_node_file(path) || ts_path_has_extension(path, ts_zarr_format.extensions));
}

static bool may_have_coordinates(const ts_cf_variable *variable) {
    bool has_names = false;
    for (int axis = 0; axis < variable->shape.axes; axis++)
        has_names |= variable->dimensions[axis] != NULL;
    return has_names || *ts_cf_text(variable->attributes, "coordinates");
}

/* `group` is NULL for an array that stands alone. */
static void describe(const ts_input_file *input, const ts_zarr_node *group, ts_ome_level image,
                     const ts_cf_variable *variable) {
    ts_zarr_members members = {0};
    if (group && !image.level && may_have_coordinates(variable)) {
        if (ts_zarr_members_load(group, &members))
            ts_log_warning("%s; if it is a coordinate, it is left out of results", ts_last_error());
    } else if (group) {
        members.arrays.attributes = json_incref(group->attributes);
    }
    const ts_cf_variable *member = ts_cf_find(&members.arrays, variable->name);
    ts_cf_describe(&members.arrays, member ? member : variable, input);
    ts_ome_describe(image, &variable->shape, input->description);
    ts_ome_strip(input->description->file_attributes);
    ts_zarr_members_free(&members);
}

static ts_status read_packing(const ts_cf_variable *variable, const char *name, ts_reader *reader,
                              ts_packing *packing) {
    ts_cf_variable plain = {.attributes = json_copy(variable->attributes)};
    bool is_complex = reader->encoding.kind == TS_COMPLEX;
    json_t *parts = json_object_get(plain.attributes, "_FillValue");
    if (is_complex && json_is_array(parts))
        json_object_set(plain.attributes, "_FillValue", json_array_get(parts, 0));
    ts_status status = ts_cf_read_packing(&plain, name, false, &reader->encoding, packing);
    ts_cf_variable_free(&plain);
    if (status || !is_complex)
        return status;
    bool is_plain = !packing->scales && isinf(packing->least) && isinf(packing->most);
    for (int m = 0; m < packing->mark_count; m++)
        is_plain &= isnan(packing->marks[m]) != 0;
    ts_packing_free(packing);
    return is_plain ? TS_OK
                    : ts_fail(TS_BAD_INPUT,
                              "%s is complex, and its metadata scales it or marks values as "
                              "missing; remove that, " TS_OR_AS_STORED,
                              name);
}

static ts_status open_array(const ts_input_file *input, ts_zarr_place *place, ts_reader **reader,
                            ts_packing *packing) {
    ts_status status = ts_zarr_reader_open(&place->array, place->dataset, input->memory, reader);
    if (status)
        return status;
    const ts_zarr_node *group = place->depth > 0 ? place->groups : NULL;
    ts_ome_level image = {0};
    for (int g = 0; !image.level && g < place->depth; g++)
        if ((image = ts_ome_find(&place->groups[g], place->array.folder)).level)
            group = &place->groups[g];
    ts_cf_variable variable =
        ts_zarr_variable(&place->array, group ? place->name : "", image.level);
    if (image.level)
        ts_ome_name_axes(image, &variable, (*reader)->axes);
    else
        ts_cf_letters(variable.dimensions, variable.shape.axes, (*reader)->axes);
    if (!input->options.as_stored)
        status = read_packing(&variable, place->array.folder, *reader, packing);
    if (!status && input->description)
        describe(input, group, image, &variable);
    ts_cf_variable_free(&variable);
    return status;
}

static ts_status open_store(const ts_input_file *input, ts_reader **opened) {
    ts_zarr_place place;
    ts_reader *reader = NULL;
    ts_packing packing = ts_packing_none();
    ts_status status = ts_zarr_find(input, &place);
    status = ts_comm_agree(status ? status : open_array(input, &place, &reader, &packing));
    ts_zarr_place_free(&place);
    return ts_unpack(input, status, reader, &packing, opened);
}

const ts_format ts_zarr_format = {.extensions = "zarr",
                                  .holds_complex = true,
                                  .open = open_store,
                                  .variant = ts_ome_variant,
                                  .seal = ts_zarr_seal,
                                  .fill_folder = ts_zarr_fill_folder,
                                  .require_replaceable = ts_zarr_require_only_store};
