#include "align/operands.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/random.h"
#include "data/generator_spec.h"
#include "runtime/clock.h"
#include "runtime/comm.h"
#include "runtime/current.h"

/* Each half of a draw is a fraction of 64 bits, whose first digits in base `letters` are residues.
 * Eight of base 20 leave enough bits over that they are uniform to 2e-9. */
typedef struct {
    int letters, per_half;
} alphabet;

static const alphabet DNA = {4, 32}, PROTEIN = {20, 8};

static ts_residue_set draw_residues(uint8_t *residues, int64_t count, alphabet kind,
                                    uint64_t seed) {
    ts_residue_set seen = 0;
    int64_t per_draw = 2 * kind.per_half, draws = ts_ceil_div(count, per_draw);
#pragma omp parallel for reduction(| : seen) if (draws > 1 << 12)
    for (int64_t draw = 0; draw < draws; draw++) {
        philox4x32_ctr_t bits = ts_random_bits(seed, draw);
        int64_t at = draw * per_draw;
        for (int half = 0; half < 2; half++) {
            uint64_t fraction = (uint64_t)bits.v[2 * half] << 32 | bits.v[2 * half + 1];
            for (int64_t end = ts_min(at + kind.per_half, count); at < end; at++) {
                unsigned __int128 scaled = (unsigned __int128)fraction * (uint64_t)kind.letters;
                int code = (int)(scaled >> 64);
                fraction = (uint64_t)scaled;
                residues[at] = code;
                seen |= 1U << code;
            }
        }
    }
    return seen;
}

/* Makes room for sequences without names, unless they would take more than `room`. */
static ts_status make_unnamed(ts_source *source, int64_t count, double residues, int64_t room) {
    int64_t name_bytes = snprintf(NULL, 0, TS_UNNAMED_PREFIX "%" PRId64, count) + 1;
    if (ts_sequence_set_bytes((double)count, residues, (double)count * (double)name_bytes, false) >
        (double)room)
        return ts_fail(TS_BAD_INPUT,
                       "%s: every rank holds its sequences whole, and they need more than the %s "
                       "that a rank has; lower n or length, or run fewer ranks on a node",
                       source->text, ts_text_bytes(room).text);
    ts_sequence_set *set = source->sequences;
    *set = (ts_sequence_set){
        .sequences = {count, ts_calloc(count + 1, sizeof(int64_t)), ts_calloc((size_t)residues, 1)},
        .names = ts_calloc(count, name_bytes),
        .name_starts = ts_calloc(count + 1, sizeof(int64_t))};
    for (int64_t index = 0, named = 0; index < count; index++) {
        named += snprintf(set->names + named, name_bytes, TS_UNNAMED_PREFIX "%" PRId64, index + 1);
        set->name_starts[index + 1] = ++named;
    }
    return TS_OK;
}

static ts_status encode_string(ts_source *source, int64_t index, const char *letters) {
    ts_sequence_set *set = source->sequences;
    int64_t first = set->sequences.starts[index], length = 0;
    for (; letters[length]; length++) {
        int code = ts_residue_code((unsigned char)letters[length]);
        if (code < 0)
            return ts_fail(
                TS_BAD_INPUT,
                "%s, sequence %" PRId64 ": '%c' at position %" PRId64 " is not a residue",
                source->text, index + 1,
                isprint((unsigned char)letters[length]) ? letters[length] : '?', length + 1);
        set->sequences.residues[first + length] = (uint8_t)code;
        set->letters |= 1U << code;
    }
    set->sequences.starts[index + 1] = first + length;
    return TS_OK;
}

static ts_status take_strings(ts_source *source, const ts_sequence_list *list, int64_t room) {
    if (list->count < 1 || !list->residues)
        return ts_fail(TS_BAD_INPUT, "%s holds no sequence", source->text);
    double residues = 0;
    for (int64_t index = 0; index < list->count; index++) {
        const char *letters = list->residues[index];
        if (!letters || (int64_t)strlen(letters) > TS_LONGEST_SEQUENCE)
            return ts_fail(TS_BAD_INPUT,
                           "%s, sequence %" PRId64 ": it is NULL, or longer than %" PRId64
                           " residues",
                           source->text, index + 1, TS_LONGEST_SEQUENCE);
        residues += (double)strlen(letters);
    }
    ts_status status = make_unnamed(source, list->count, residues, room);
    for (int64_t index = 0; !status && index < list->count; index++)
        status = encode_string(source, index, list->residues[index]);
    return status;
}

/* The ranks plan from the lengths, and differing plans would hang. */
static ts_status require_alike(const ts_source *source) {
    const ts_sequences *set = &source->sequences->sequences;
    uint64_t digest = 0;
    for (int64_t index = 0; index <= set->count; index++)
        digest += ts_digest_term(index, (double)set->starts[index]);
    if (ts_comm_any(ts_comm_least((int64_t)digest) != (int64_t)digest))
        return ts_fail(TS_BAD_INPUT, "%s is not the same on every rank", source->text);
    return TS_OK;
}

static ts_status generate(ts_source *source, int64_t room) {
    ts_generator parsed, *generator = &parsed;
    ts_status status = ts_generator_parse(source->text, generator);
    if (status)
        return status;
    if (!ts_generator_makes_sequences(generator))
        return ts_fail(TS_BAD_INPUT,
                       "%s is an array, and align takes sequences: FASTA, FASTQ, "
                       "gen:dna,n=N,length=L or gen:protein,n=N,length=L",
                       source->text);
    int64_t count = generator->shape.size[0], length = generator->shape.size[1];
    status = make_unnamed(source, count, (double)count * (double)length, room);
    if (status)
        return status;
    ts_sequence_set *set = source->sequences;
    for (int64_t index = 0; index <= count; index++)
        set->sequences.starts[index] = index * length;
    set->letters =
        draw_residues(set->sequences.residues, count * length,
                      generator->kind == TS_GENERATE_DNA ? DNA : PROTEIN, generator->seed);
    return TS_OK;
}

/* The size of the largest set that each rank holds a copy of. */
static int64_t most_held(int64_t room) {
    enum { LEAST_STORED = 1 << 20, MOST_COPIED = 64 << 20 };
    int64_t cap = ts_current()->options.memory, most = room / 3;
    most = cap ? ts_min(most, ts_max(cap / 4, LEAST_STORED)) : most;
    return ts_comm_size() > 1 ? ts_min(most, MOST_COPIED) : most;
}

/* Rank 0 alone reads, which spares the file system and lets the file be a pipe. */
static ts_status read_file(ts_source *source, const ts_input_file *input, ts_sequence_needs needs) {
    source->sequences_path = source->text;
    ts_sequence_store *store = ts_sequence_store_make(source->text, input->output);
    needs.most_held = most_held(needs.room);
    ts_status status = TS_OK;
    if (ts_comm_rank() == 0 && !(status = ts_input_spare(input, source->text)))
        status = ts_fasta_read(source->text, needs, store, source->sequences);
    return ts_sequence_store_share(store, status, source->sequences);
}

ts_status ts_sequences_open(ts_source *source, const ts_sequence_list *list, const char *name,
                            const char *output, ts_sequence_needs *needs) {
    ts_sequence_set *set = ts_calloc(1, sizeof *set);
    *source =
        (ts_source){.text = list->operand ? list->operand : name, .dtype = TS_U8, .sequences = set};
    ts_phase before = ts_clock_enter(TS_PHASE_READ);
    ts_status status;
    if (!list->operand)
        status = ts_comm_agree(take_strings(source, list, needs->room));
    else if (ts_generator_is_named(list->operand))
        status = generate(source, needs->room);
    else
        status = read_file(source, &(ts_input_file){.output = output}, *needs);
    if (!status && !list->operand)
        status = require_alike(source);
    ts_clock_enter(before);
    if (status)
        return status;
    int64_t count = set->sequences.count, residues = ts_sequence_set_residues(set);
    source->given_shape = (ts_shape){1, {count}};
    source->shape = (ts_shape){1, {residues}};
    if (!set->store)
        needs->room -= (int64_t)ts_sequence_set_bytes(
            (double)count, (double)residues, (double)set->name_starts[count], set->qualities);
    needs->room = ts_max(needs->room, 0);
    return TS_OK;
}

void ts_sequences_close(ts_source *source) {
    ts_sequence_set_close(source->sequences);
    free(source->sequences);
}
