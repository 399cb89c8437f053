/* What the HDF5 files share. Main thread only. */
#pragma once

#include <hdf5.h>

#include "io/hdf5/h5.h"

#ifndef H5_HAVE_PARALLEL
#error "This HDF5 is serial. Load or install a parallel one (Debian: libhdf5-openmpi-dev)."
#endif

/* Root attributes of a result: the name of its variable, and in NetCDF its record. */
#define TS_H5_VARIABLE "tessera_variable"
#define TS_H5_RECORD "tessera_run"

/* NetCDF adds only to a file whose links and attributes keep their order. Such attributes may also
 * pass 64 KiB. */
#define TS_H5_IN_ORDER (H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED)

/* Why the last call failed, in the library's or the system's words. */
const char *ts_h5_cause(void);

/* Releases an identifier of any kind, or does nothing for an invalid one. Keeps ts_h5_cause. */
void ts_h5_release(hid_t id);

/* Opens a file for this rank alone. `mode` is H5F_ACC_RDONLY or H5F_ACC_RDWR. */
hid_t ts_h5_open_path(const char *path, unsigned mode, bool through_mpi);

/* Empties or makes a file, for this rank alone. Objects of `alignment` bytes or more start on a
 * multiple of that. */
hid_t ts_h5_create_file(const char *path, hsize_t alignment);

/* The same, with a root that is TS_H5_IN_ORDER. */
hid_t ts_h5_create_ordered_file(const char *path, hsize_t alignment);

/* The caller releases it. */
hid_t ts_h5_space(const ts_shape *shape);

/* The library's predefined type for the host's own form of an element type. */
/* For a complex type, that of its parts. */
hid_t ts_h5_native_type(ts_dtype dtype);

/* UTF-8 of any length. The caller releases it. */
hid_t ts_h5_text_type(void);

bool ts_h5_has_attribute(hid_t object, const char *name);

/* How many values it holds; 0 if there is none. */
int ts_h5_attribute_length(hid_t object, const char *name);

/* Reads an attribute's values as `type`. Returns their count, or -1 if they are of another kind or
 * more than `most`. ts_h5_number_attribute reads them as f64. */
int ts_h5_read_attribute(hid_t object, const char *name, hid_t type, void *values, int most);
int ts_h5_number_attribute(hid_t object, const char *name, double *values, int most);

/* "" unless the attribute is one string. The caller frees it. */
char *ts_h5_text_attribute(hid_t object, const char *name);

/* Whether the attribute is a string that starts with `prefix`, in either case. */
bool ts_h5_attribute_starts(hid_t object, const char *name, const char *prefix);

/* Stores `length` numbers as `type`; a `length` of 0 stores one number as a scalar. */
bool ts_h5_write_attribute(hid_t object, const char *name, hid_t type, const double *values,
                           int length);

/* Two spaces for the caller to release, with a box selected in each: the dataset's, and that of a
 * buffer that holds the box `held`. The box must be below 2 GiB, as slabs are. */
bool ts_h5_select_box(hid_t dataset, const ts_box *box, const ts_box *held, hid_t *in_file,
                      hid_t *in_memory);

/* Writes a buffer that holds the box, independently. */
bool ts_h5_write_box(hid_t dataset, hid_t memory_type, const ts_box *box, const void *from);

/* Opens a dataset of an input, with a chunk cache of so many bytes, or with 0 the default one.
 * Fails only if a link on the way lies in the run's output; any other failure leaves `*dataset`
 * invalid. */
ts_status ts_h5_open_dataset(hid_t file, const char *path, const ts_input_file *input,
                             size_t cache_bytes, hid_t *dataset);

/* Refuses a dataset with these creation properties if the library lacks one of its filters. */
ts_status ts_h5_require_filters(hid_t creation);

/* The path of the numeric dataset that an operand names: the selector's, else /data, else the only
 * one. The caller frees it. */
ts_status ts_h5_find_dataset(hid_t file, const ts_input_file *input, char **path);

/* For reading, by this rank alone. A refusal says what the file is instead. */
ts_status ts_h5_open_file(const ts_input_file *input, hid_t *file);

/* As ts_h5_open, but for this rank alone. So integers that could be missing read as f64, unless the
 * input asks for them as stored. It is for a part of an operand, and leaves the description alone.
 */
ts_status ts_h5_open_alone(const ts_input_file *input, ts_reader **reader);

/* The steps of ts_h5_format. */
ts_status ts_h5_open(const ts_input_file *input, ts_reader **reader);
ts_status ts_h5_lay_out(const ts_output_file *output, int64_t *offset);
ts_status ts_h5_seal(const ts_output_file *output, const char *record, const ts_history *history);

/* That of ts_netcdf_format. */
ts_status ts_h5_seal_netcdf(const ts_output_file *output, const char *record,
                            const ts_history *history);

/* ts_h5_lay_out, with another name for /data. */
ts_status ts_h5_lay_out_as(const ts_output_file *output, const char *dataset, int64_t *offset);

/* A contiguous dataset that is allocated and not filled, and the byte at which it starts. */
bool ts_h5_create_array(hid_t group, const char *name, const ts_shape *shape, ts_dtype dtype,
                        int64_t *offset);

/* Writes the root attribute, /run and /history of a Tessera file. */
bool ts_h5_write_run(hid_t file, const char *record, const ts_history *history);

/* The same, with the record in an attribute, since NetCDF's programs would take /run for data. */
bool ts_h5_write_netcdf_run(hid_t file, const char *record, const ts_history *history);

/* Closes a file that was written, if it is open. Fails unless the writes `succeeded` and so does
 * the closing; `name` is for that message. */
ts_status ts_h5_close_output(hid_t file, const char *name, bool succeeded);
