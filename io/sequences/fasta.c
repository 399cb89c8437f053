#include "io/sequences/fasta.h"

#include <ctype.h>
#include <inttypes.h>
#include <kseq.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "io/files/file.h"
#include "io/text/gzip.h"
#include "runtime/log.h"

/* What a byte of a sequence's line is, where it is no residue. */
enum { BLANK = TS_RESIDUES, FOREIGN };

typedef struct reading reading;
static int fetch(reading *self, unsigned char *buffer, int size);
KSEQ_INIT(reading *, fetch) /* NOLINT: the library's own code */

struct reading {
    const char *path;
    ts_sequence_needs needs;
    ts_sequence_store *store;
    ts_sequence_set *set;
    FILE *stored, *file; /* one and the same, unless it is in gzip */
    const char *gzip_fault;
    int64_t file_bytes, fetched;
    kseq_t *record;
    int marker;       /* that starts the file's records: > or @ */
    ts_status status; /* why `fetch` ended the file early */
    uint16_t ending;  /* the last two bytes fetched, the last one lowest */
    uint8_t codes[256];
    int64_t record_capacity, residue_capacity, name_capacity;
};

static ts_status refuse_stream(const reading *self) {
    if (!self->gzip_fault)
        return ts_file_unreadable(self->path);
    return ts_fail(TS_BAD_INPUT, "%s: its gzip data is %s; copy or compress it again", self->path,
                   self->gzip_fault);
}

/* The index of the record being read. */
static int64_t record_index(const reading *self) {
    return ts_sequence_store_count(self->store) + self->set->sequences.count;
}

static double held_bytes(const ts_sequence_set *set) {
    int64_t count = set->sequences.count;
    return ts_sequence_set_bytes((double)count, (double)ts_sequence_set_residues(set),
                                 (double)set->name_starts[count], set->qualities);
}

/* kseq takes a record of any size into buffers of its own, so the limits are tested as it reads. */
static ts_status require_room(const reading *self) {
    const kseq_t *record = self->record;
    if (record->seq.l > TS_LONGEST_SEQUENCE || record->name.l > TS_LONGEST_SEQUENCE ||
        record->comment.l > TS_LONGEST_SEQUENCE || record->qual.l > TS_LONGEST_SEQUENCE)
        return ts_fail(TS_BAD_INPUT,
                       "%s, record %" PRId64 ": it is longer than %" PRId64 " residues; split it",
                       self->path, record_index(self) + 1, TS_LONGEST_SEQUENCE);
    size_t pending = 2 * (record->seq.l + record->qual.l) + record->name.l + record->comment.l;
    if ((int64_t)pending > self->needs.room - self->needs.most_held)
        return ts_fail(
            TS_BAD_INPUT,
            "%s, record %" PRId64 ": a record is read whole, and this one needs more "
            "than the %s that a rank has for that; split it, or run fewer ranks on a node",
            self->path, record_index(self) + 1,
            ts_text_bytes(self->needs.room - self->needs.most_held).text);
    return TS_OK;
}

/* kseq hangs on an error, and counts some CRs as residues. So a failure here is the end of the
 * file, and a CR ends a line: the empty line that CRLF then makes is skipped. */
static int fetch(reading *self, unsigned char *buffer, int size) {
    if (self->status)
        return 0;
    int count = (int)fread(buffer, 1, size, self->file);
    if (ferror(self->file))
        self->status = refuse_stream(self);
    else if (memchr(buffer, 0, count))
        self->status = ts_fail(TS_BAD_INPUT,
                               "%s: not FASTA or FASTQ: it has zero bytes, as UTF-16 and binary "
                               "files do; save it as UTF-8 text, plain or in gzip",
                               self->path);
    else
        self->status = require_room(self);
    if (self->status)
        return 0;
#pragma omp simd
    for (int at = 0; at < count; at++)
        buffer[at] = buffer[at] == '\r' ? '\n' : buffer[at];
    for (int at = (int)ts_max(count - 2, 0); at < count; at++)
        self->ending = (uint16_t)(self->ending << 8 | buffer[at]);
    self->fetched += count;
    if (self->file_bytes > 0)
        ts_progress(self->path, (double)ftello(self->stored) / (double)self->file_bytes);
    return count;
}

/* An expression with the value TS_BAD_INPUT: keeps a message about the record being added. */
#define fail_in_record(self, ...) (ts_set_error(__VA_ARGS__), locate_failure(self), TS_BAD_INPUT)

static void locate_failure(const reading *self) {
    const char *name = ts_sequence_name(self->set, self->set->sequences.count);
    ts_set_error("%s, %s: %s", self->path, ts_sequence_label(record_index(self), name).text,
                 ts_last_error());
}

static void make_room(reading *self, int64_t name_bytes) {
    ts_sequence_set *set = self->set;
    ts_sequences *sequences = &set->sequences;
    if (sequences->count + 2 > self->record_capacity) {
        self->record_capacity = 2 * (sequences->count + 2);
        sequences->starts = ts_realloc(sequences->starts, self->record_capacity, sizeof(int64_t));
        set->name_starts = ts_realloc(set->name_starts, self->record_capacity, sizeof(int64_t));
    }
    int64_t held = ts_sequence_set_residues(set), more = (int64_t)self->record->seq.l + 1;
    if (held + more > self->residue_capacity) {
        self->residue_capacity = held + held / 4 + more;
        sequences->residues = ts_realloc(sequences->residues, self->residue_capacity, 1);
        if (self->needs.keeps_qualities && self->marker == '@')
            set->qualities = ts_realloc(set->qualities, self->residue_capacity, 1);
    }
    held = set->name_starts[sequences->count];
    if (held + name_bytes > self->name_capacity) {
        self->name_capacity = held + held / 4 + name_bytes;
        set->names = ts_realloc(set->names, self->name_capacity, 1);
    }
}

/* The header's first word. Control characters, which a terminal would obey, become _. */
static void add_name(reading *self) {
    const kseq_t *record = self->record;
    ts_sequence_set *set = self->set;
    const char *word = record->name.l || !record->comment.l ? record->name.s : record->comment.s;
    word += strspn(word, " \t");
    char numbered[32];
    if (!*word) {
        snprintf(numbered, sizeof numbered, TS_UNNAMED_PREFIX "%" PRId64, record_index(self) + 1);
        word = numbered;
    }
    int64_t length = (int64_t)strcspn(word, " \t");
    make_room(self, length + 1);
    int64_t *start = &set->name_starts[set->sequences.count];
    char *name = set->names + *start;
    for (int64_t at = 0; at < length; at++)
        name[at] = iscntrl((unsigned char)word[at]) ? '_' : word[at];
    name[length] = '\0';
    start[1] = *start + length + 1;
}

static ts_status refuse_foreign(const reading *self) {
    const unsigned char *byte = (const unsigned char *)self->record->seq.s;
    int64_t position = 1;
    for (; self->codes[*byte] != FOREIGN; byte++)
        position += self->codes[*byte] != BLANK;
    char shown[16];
    snprintf(shown, sizeof shown, isgraph(*byte) ? "'%c'" : "the byte 0x%02x", *byte);
    return fail_in_record(self, "%s at position %" PRId64 " is not a residue; %s", shown, position,
                          *byte == '-' || *byte == '.' ? "remove the gaps of aligned sequences"
                          : *byte == '>'               ? "start each header on a line of its own"
                                                       : "a sequence holds letters and * alone");
}

static ts_status add_residues(reading *self) {
    ts_sequences *sequences = &self->set->sequences;
    const unsigned char *text = (const unsigned char *)self->record->seq.s;
    const uint8_t *restrict codes = self->codes;
    uint8_t *restrict residues = sequences->residues;
    int64_t end = sequences->starts[sequences->count];
    ts_residue_set seen = 0;
    for (size_t at = 0, length = self->record->seq.l; at < length; at++) {
        uint8_t code = codes[text[at]];
        residues[end] = code;
        end += code != BLANK;
        seen |= 1U << code;
    }
    sequences->starts[sequences->count + 1] = end;
    self->set->letters |= seen & ~(1U << BLANK);
    return seen >> FOREIGN ? refuse_foreign(self) : TS_OK;
}

static ts_status add_qualities(const reading *self) {
    const ts_sequence_set *set = self->set;
    const kseq_t *record = self->record;
    int64_t end = ts_sequence_set_residues(set);
    for (size_t at = 0; at < record->qual.l; at++) {
        if (self->codes[(unsigned char)record->seq.s[at]] == BLANK)
            continue;
        if (record->qual.s[at] < '!' || record->qual.s[at] > '~')
            return fail_in_record(self, "quality %zu is not a character from ! to ~", at + 1);
        set->qualities[end++] = record->qual.s[at];
    }
    return TS_OK;
}

/* `outcome` is kseq's. It has read the next record's marker, unless this one had qualities. */
static ts_status add_record(reading *self, int outcome) {
    int next = self->record->last_char;
    add_name(self);
    if (self->marker == '>' && (outcome < 0 || next != '>'))
        return fail_in_record(self, "a line starts with + or @, as in FASTQ; keep to one format");
    if (self->marker == '@' && (outcome < 0 || next))
        return fail_in_record(self, "it needs a line with + and then a quality for each residue; "
                                    "was the file cut short?");
    ts_status status = add_residues(self);
    if (!status && self->set->qualities)
        status = add_qualities(self);
    self->set->sequences.count += !status;
    if (status || held_bytes(self->set) <= (double)self->needs.most_held)
        return status;
    /* About half of a FASTQ file is residues. */
    return ts_sequence_store_add(self->store, self->set, self->file_bytes / 2);
}

/* The next character but for white space and byte order marks, or -1. kseq would skip anything
 * before a marker, and with it a damaged record. */
static int next_marker(const reading *self) {
    int byte;
    do
        byte = ks_getc(self->record->f);
    while (byte > 0 && strchr(" \t\n\xEF\xBB\xBF", byte));
    return byte;
}

static ts_status read_records(reading *self) {
    kseq_t *record = self->record;
    self->marker = record->last_char = next_marker(self);
    if (self->status)
        return self->status;
    if (self->marker != '>' && self->marker != '@')
        return ts_fail(TS_BAD_INPUT, "%s: %s; a sequence needs a header line, such as >name",
                       self->path,
                       self->marker < 0 ? "it holds no sequences"
                                        : "not FASTA or FASTQ: it starts with neither > nor @");
    for (int outcome; record->last_char == self->marker && (outcome = kseq_read(record)) != -1;) {
        ts_status status = self->status ? self->status : require_room(self);
        if (status || (status = add_record(self, outcome)))
            return status;
        record->seq.l = record->qual.l = 0; /* so that require_room counts them once */
        if (!record->last_char)
            record->last_char = next_marker(self);
    }
    if (!self->status && record->last_char >= 0 && record->last_char != self->marker)
        return ts_fail(TS_BAD_INPUT, "%s, record %" PRId64 ": its first line must start with @",
                       self->path, record_index(self) + 1);
    /* kseq takes a marker with nothing after it for the end of the file. */
    bool is_pending =
        self->marker == '@' ? record->last_char == '@' : self->ending == ('\n' << 8 | '>');
    if (!self->status && (is_pending || record_index(self) == 0))
        return ts_fail(TS_BAD_INPUT,
                       "%s: it ends in the header of record %" PRId64 "; was it cut short?",
                       self->path, record_index(self) + 1);
    return self->status;
}

ts_status ts_fasta_read(const char *path, ts_sequence_needs needs, ts_sequence_store *store,
                        ts_sequence_set *set) {
    reading self = {.path = path, .needs = needs, .store = store, .set = set};
    if (ts_file_open(path, &self.stored, &self.file_bytes))
        return TS_BAD_INPUT;
    FILE *decompressed = ts_gzip_open(self.stored, &self.gzip_fault);
    self.file = decompressed ? decompressed : self.stored;
    for (int byte = 0; byte < TS_LENGTH(self.codes); byte++) {
        int code = ts_residue_code(byte);
        self.codes[byte] = code >= 0 ? code : isspace(byte) ? BLANK : FOREIGN;
    }
    *set = (ts_sequence_set){.sequences.starts = ts_calloc(1, sizeof(int64_t)),
                             .name_starts = ts_calloc(1, sizeof(int64_t))};
    self.record = kseq_init(&self);
    ts_status status = read_records(&self);
    struct stat file;
    if (!status && stat(path, &file) == 0 && file.st_size < self.file_bytes)
        status = ts_file_changed(path);
    ts_progress_end();
    kseq_destroy(self.record);
    if (decompressed)
        fclose(decompressed);
    fclose(self.stored);
    return status;
}
