/* A ptframe decoder in plain C, for a made-up trace of a machine with 4-byte instructions.
 *
 * The trace has a record for each taken branch: two little-endian 64-bit words, its source and its
 * target. The two low bits of the target give the kind of branch. A source of 0 begins the trace,
 * and a target of 0 ends it. A fourth kind of record says that an instruction stalled, and for how
 * many cycles. That becomes a sample of the plugin's own.
 *
 * ptframe calls `open_log` once, and splits each stream into segments at the places that
 * `next_sync` finds. It then calls `decode` for each segment, on many threads at once. */

#include <ptframe.h>
#include <stdlib.h>
#include <string.h>

enum {
    WORD_SIZE = 8,
    RECORD_SIZE = 2 * WORD_SIZE,
    INSTRUCTION_SIZE = 4,
    /* The bits of a record's second word that hold its kind. */
    KIND_BITS = 2,
    KIND_MASK = (1 << KIND_BITS) - 1,
    /* A run of this many bytes without a taken branch is treated as damage. */
    MAX_RUN_SIZE = 1 << 20
};

enum kind { JUMP, CALL, RETURN, STALL };

struct record {
    uint64_t source;
    uint64_t target;
    enum kind kind;
};

/* Reads a little-endian word, at any alignment. */
static uint64_t word_at(const uint8_t *bytes) {
    uint64_t word = 0;
    for (int i = WORD_SIZE - 1; i >= 0; i--)
        word = word << 8 | bytes[i];
    return word;
}

static struct record record_at(const uint8_t *bytes) {
    uint64_t target_and_kind = word_at(bytes + WORD_SIZE);
    return (struct record){.source = word_at(bytes),
                           .target = target_and_kind & ~(uint64_t)KIND_MASK,
                           .kind = (enum kind)(target_and_kind & KIND_MASK)};
}

/* Gives the host the reason for a failure, and returns the status that goes with it. */
static uint32_t fail(ptframe_writer *error, const char *message) {
    error->write(error->handle, (ptframe_text){message, strlen(message)});
    return PTFRAME_STATUS_FAILED;
}

/* Makes each buffer a stream. The array of streams is all the state that an instance has, so the
 * table's `close` is just `free`. */
static uint32_t open_log(const ptframe_input *input, void **instance,
                         ptframe_description *description, ptframe_streams *streams,
                         ptframe_writer *error) {
    (void)description; /* The host has filled it in for a trace without times. */
    /* The spare item keeps `calloc` from returning null when there are no buffers. */
    ptframe_stream *list = calloc(input->buffers.count + 1, sizeof *list);
    if (!list)
        return fail(error, "out of memory");
    for (size_t i = 0; i < input->buffers.count; i++) {
        const ptframe_buffer *buffer = &input->buffers.pointer[i];
        list[i] = (ptframe_stream){.length = buffer->bytes.count,
                                   .id = buffer->queue,
                                   .cpu = buffer->cpu,
                                   .tid = buffer->tid};
    }
    *instance = list;
    *streams = (ptframe_streams){list, input->buffers.count};
    return PTFRAME_STATUS_OK;
}

/* Decoding can start at any record, so this rounds `from` up to the next one. */
static uint32_t next_sync(const void *instance, const ptframe_input *input, uint32_t stream,
                          uint64_t from, ptframe_sync_point *found, ptframe_writer *error) {
    (void)instance;
    (void)error;
    uint64_t length = input->buffers.pointer[stream].bytes.count;
    if (from >= length)
        return PTFRAME_STATUS_OK;
    uint64_t offset = (from + RECORD_SIZE - 1) / RECORD_SIZE * RECORD_SIZE;
    if (offset < length)
        *found = (ptframe_sync_point){.offset = offset, .buffer = stream};
    return PTFRAME_STATUS_OK;
}

/* Returns the address space that holds an address. */
static uint32_t space_of(const ptframe_scope *scope, uint64_t address) {
    return address < scope->split ? scope->low_space : scope->high_space;
}

/* Returns the edge that ends in a record's branch. Its instructions start at `start`, which is the
 * target of the record before, or 0 if there is none. */
static ptframe_edge edge_of(uint64_t start, struct record record, const ptframe_scope *scope) {
    ptframe_edge edge = {.target = record.target,
                         .flags = PTFRAME_BRANCH_TAKEN | PTFRAME_BRANCH_BRANCH,
                         .space = space_of(scope, record.source),
                         .target_space = space_of(scope, record.target),
                         .level = PTFRAME_NO_LEVEL,
                         .target_level = PTFRAME_NO_LEVEL};
    if (record.source == 0) {
        edge.flags |= PTFRAME_BRANCH_TRACE_BEGIN;
        return edge;
    }
    /* After damage, only the branch itself is known to have run. */
    if (start == 0 || record.source - start >= MAX_RUN_SIZE)
        start = record.source;
    edge.start = start;
    edge.end = record.source + INSTRUCTION_SIZE;
    edge.instructions = (uint32_t)(edge.end - edge.start) / INSTRUCTION_SIZE;
    edge.last_length = INSTRUCTION_SIZE;
    if (record.kind == CALL)
        edge.flags |= PTFRAME_BRANCH_CALL;
    if (record.kind == RETURN)
        edge.flags |= PTFRAME_BRANCH_RETURN;
    if (record.target == 0)
        edge.flags |= PTFRAME_BRANCH_TRACE_END;
    return edge;
}

/* Reports an event that has two values and no address. */
static void report_event(const ptframe_host_table *host, const ptframe_scope *scope, uint32_t kind,
                         uint64_t first, uint64_t second) {
    ptframe_event event = {.kind = kind, .space = scope->low_space, .values = {first, second}};
    host->event(host->handle, &event);
}

/* Reports a stall as a sample of the first kind in `kinds`. An older host has no table for that,
 * and still gets the branches. */
static void report_stall(const ptframe_host_table *host, const ptframe_scope *scope,
                         struct record record) {
    const ptframe_samples_table *table =
        host->extension(host->handle, (ptframe_text)PTFRAME_TEXT(PTFRAME_SAMPLES_ID));
    uint64_t cycles = record.target >> KIND_BITS;
    ptframe_sample sample = {.address = record.source,
                             .weight = cycles,
                             .values = {cycles},
                             .kinds = 1 << 0,
                             .space = space_of(scope, record.source),
                             .target_space = scope->low_space,
                             .data_space = scope->low_space,
                             .level = PTFRAME_NO_LEVEL};
    if (table)
        table->samples(host->handle, (ptframe_samples){&sample, 1});
}

/* Returns the target of the last branch before the offset `at`, or 0. That branch may lie in
 * another segment. Reading it anyway makes the result the same wherever the host splits. */
static uint64_t last_target(const uint8_t *bytes, uint64_t at) {
    for (; at > 0; at -= RECORD_SIZE) {
        struct record record = record_at(bytes + at - RECORD_SIZE);
        if (record.kind != STALL)
            return record.target;
    }
    return 0;
}

/* Reports one segment: first the thread that runs, and then an edge or a sample for each record. */
static uint32_t decode(const void *instance, void **worker, const ptframe_input *input,
                       const ptframe_segment *segment, const ptframe_host_table *host,
                       ptframe_writer *error) {
    (void)instance;
    (void)worker;
    (void)error;
    const uint8_t *bytes = input->buffers.pointer[segment->stream].bytes.pointer;
    /* The trace says nothing about the CPU's state. Note that "unknown" is mostly not 0. */
    ptframe_context context = {.buffer = segment->stream,
                               .source = PTFRAME_NONE,
                               .cpu = -1,
                               .tid = -1,
                               .level = PTFRAME_NO_LEVEL,
                               .outer_level = PTFRAME_NO_LEVEL,
                               .host_level = PTFRAME_NO_LEVEL,
                               .security = PTFRAME_NO_LEVEL};
    ptframe_scope scope = host->resolve(host->handle, &context);
    report_event(host, &scope, PTFRAME_EVENT_ENTER, scope.actor, 0);

    for (uint64_t at = segment->start; at < segment->end; at += RECORD_SIZE) {
        uint64_t size = segment->end - at;
        if (size < RECORD_SIZE) {
            /* Damage is reported as an event, and does not make `decode` fail. */
            report_event(host, &scope, PTFRAME_EVENT_ERROR, PTFRAME_ERROR_BAD_PACKET, at);
            report_event(host, &scope, PTFRAME_EVENT_SKIPPED, PTFRAME_ERROR_BAD_PACKET, size);
            continue;
        }
        struct record record = record_at(bytes + at);
        if (record.kind == STALL) {
            report_stall(host, &scope, record);
            continue;
        }
        ptframe_edge edge = edge_of(last_target(bytes, at), record, &scope);
        /* The host gives the edge a number, its step, and the step as a token says that it ran. A
         * fast decoder would cache steps in its worker, and report a thousand tokens at a time. */
        uint32_t step = host->edge(host->handle, &edge);
        host->tokens(host->handle, (ptframe_u32s){&step, 1});
    }
    return PTFRAME_STATUS_OK;
}

/* The plugin's one kind of sample. The host shows it by default, and with `--itrace=M`. */
static ptframe_sample_kinds kinds(const void *instance) {
    (void)instance;
    static const ptframe_sample_kind stall = {
        .name = PTFRAME_TEXT("stall"),
        .value_names = {PTFRAME_TEXT("cycles")},
        .flags = PTFRAME_SAMPLE_KIND_DEFAULT | PTFRAME_SAMPLE_KIND_REPORTED |
                 PTFRAME_SAMPLE_KIND_WEIGHT,
        .letter = 'M'};
    return (ptframe_sample_kinds){&stall, 1};
}

/* Offers the host the table in which it finds `kinds`. */
static const void *extension(ptframe_text id) {
    static const ptframe_sample_kinds_table kinds_table = {kinds};
    const char *wanted = PTFRAME_SAMPLE_KINDS_ID;
    if (id.count == strlen(wanted) && memcmp(id.pointer, wanted, id.count) == 0)
        return &kinds_table;
    return NULL;
}

/* The numbers that identify this format in a recording's AUXTRACE_INFO record. Those with the top
 * bit set are free for private use. */
static const uint32_t auxtrace_types[] = {0x80000002};

static const ptframe_plugin_table table = {
    .abi_version = PTFRAME_ABI_VERSION,
    .size = sizeof table,
    .info = {.name = PTFRAME_TEXT("branch-log"),
             .version = PTFRAME_TEXT("1.0.0"),
             .summary = PTFRAME_TEXT("A made-up log of taken branches"),
             .auxtrace_types = {auxtrace_types, 1}},
    .open = open_log,
    .close = free,
    .next_sync = next_sync,
    .decode = decode,
    .extension = extension,
};

const ptframe_plugin_table *ptframe_plugin_v1(void) {
    return &table;
}
