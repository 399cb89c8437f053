/* An .npz file is a zip archive of .npy files. One that is stored is read where it lies, and one
 * that is compressed is first decoded into a spool. */
#include "io/arrays/npz.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unzip.h>

#include "io/arrays/member.h"
#include "io/arrays/npy.h"
#include "io/files/signature.h"
#include "runtime/log.h"

enum { PIECE_BYTES = 1 << 20, STORED = 0, DEFLATED = 8, IS_ENCRYPTED = 1 };
static const char SUFFIX[] = ".npy";

typedef struct {
    unzFile zip;
    char *name; /* FILE:NAME, for messages */
    bool has_failed;
} archive;

static ts_status damaged(const char *name) {
    return ts_fail(TS_BAD_INPUT, "%s: the archive is damaged or truncated; copy or write it again",
                   name);
}

static bool read_member(void *state, void *to, int64_t bytes) {
    archive *self = state;
    int count = bytes ? unzReadCurrentFile(self->zip, to, (unsigned)bytes) : 0;
    self->has_failed |= count < 0;
    return count == bytes;
}

/* Of the current member. The name has no suffix, and is "" unless the member is an array. */
static bool describe(const archive *self, unz_file_info64 *about, char *name, size_t size) {
    memset(name, 0, size);
    if (unzGetCurrentFileInfo64(self->zip, about, name, size - 1, NULL, 0, NULL, 0) != UNZ_OK)
        return false;
    size_t stem = strlen(name) - strlen(SUFFIX);
    name[strlen(name) > strlen(SUFFIX) && strcmp(name + stem, SUFFIX) == 0 ? stem : 0] = '\0';
    return true;
}

/* Makes the wanted member the current one, or else the only one. Of two with one name, NumPy takes
 * the later. */
static ts_status choose(const archive *self, const ts_input_file *input, unz_file_info64 *about,
                        ts_member *member) {
    const char *wanted = ts_member_wanted(input);
    char *name = member->name + 1;
    json_t *names = json_array();
    unz64_file_pos chosen;
    int found = 0, code = unzGoToFirstFile(self->zip);
    for (; code == UNZ_OK && describe(self, about, name, sizeof member->name - 1);
         code = unzGoToNextFile(self->zip)) {
        if (*name)
            json_array_append_new(names, ts_json_text(name));
        if (*name && (!wanted || strcmp(name, wanted) == 0))
            found += unzGetFilePos64(self->zip, &chosen) == UNZ_OK;
    }
    ts_status status = TS_OK;
    if (code == UNZ_END_OF_LIST_OF_FILE && (found == 0 || (found > 1 && !wanted)))
        status = ts_member_refuse_choice(input, names);
    else if (code != UNZ_END_OF_LIST_OF_FILE || unzGoToFilePos64(self->zip, &chosen) != UNZ_OK ||
             !describe(self, about, name, sizeof member->name - 1))
        status = damaged(input->path);
    *member->name = '/';
    json_decref(names);
    return status;
}

static ts_status open_member(archive *self, const ts_input_file *input,
                             const unz_file_info64 *about, ts_member *member) {
    bool is_stored = about->compression_method == STORED;
    if (about->flag & IS_ENCRYPTED || (!is_stored && about->compression_method != DEFLATED))
        return ts_fail(TS_BAD_INPUT,
                       "%s is encrypted, or compressed in another way than NumPy's; unzip it",
                       self->name);
    struct stat file;
    if (stat(input->path, &file) != 0)
        return ts_file_unreadable(input->path);
    if (unzOpenCurrentFile(self->zip) != UNZ_OK)
        return damaged(self->name);
    uint64_t start = unzGetCurrentFileZStreamPos64(self->zip), size = file.st_size;
    if (start > size || about->compressed_size > size - start ||
        about->uncompressed_size > about->compressed_size * (is_stored ? 1 : TS_BEST_DEFLATE_RATIO))
        return damaged(self->name);
    ts_npy_header header;
    ts_status status = ts_npy_read_header(self->name, (int64_t)about->uncompressed_size,
                                          read_member, self, &header);
    if (status)
        return self->has_failed ? damaged(self->name) : status;
    member->shape = header.shape;
    member->encoding = header.encoding;
    member->column_major = header.fortran_order;
    member->offset = is_stored ? (int64_t)start + header.bytes : 0;
    return TS_OK;
}

static ts_status find(void *state, const ts_input_file *input, ts_member *member) {
    archive *self = state;
    self->zip = unzOpen64(input->path);
    if (!self->zip)
        return ts_signature_has(input->path, TS_ZIP_FILE)
                   ? damaged(input->path)
                   : ts_signature_refuse(input->path, "an .npz file", "write it with numpy.savez");
    unz_file_info64 about;
    ts_status status = choose(self, input, &about, member);
    self->name = ts_sprintf("%s:%s", input->path, member->name + 1);
    return status ? status : open_member(self, input, &about, member);
}

static ts_status decode(void *state, const ts_member *member, ts_spool *spool) {
    archive *self = state;
    ts_range all = {0, ts_shape_elements(&member->shape)};
    int64_t size = member->encoding.size;
    char *buffer = ts_calloc(PIECE_BYTES, 1);
    ts_status status = TS_OK;
    for (int64_t index = 0; !status && index * PIECE_BYTES < all.count * size; index++) {
        ts_range piece = ts_range_piece(all, PIECE_BYTES / size, index);
        status = read_member(self, buffer, piece.count * size)
                     ? ts_spool_move(spool, piece, buffer, true)
                     : damaged(self->name);
        ts_progress(self->name, (double)ts_range_end(piece) / (double)all.count);
    }
    /* Closing tests the checksum, but only of a member that was read to its end. */
    while (!status && read_member(self, buffer, PIECE_BYTES))
        continue;
    if (!status && (self->has_failed || unzCloseCurrentFile(self->zip) != UNZ_OK))
        status = damaged(self->name);
    free(buffer);
    return status;
}

static ts_status open_npz(const ts_input_file *input, ts_reader **reader) {
    archive self = {0};
    ts_status status = ts_member_open(&(ts_member_finder){find, decode}, &self, input, reader);
    if (self.zip)
        unzClose(self.zip);
    free(self.name);
    return status;
}

const ts_format ts_npz_format = {.extensions = "npz", .open = open_npz};
