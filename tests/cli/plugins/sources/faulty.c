/* A plugin with faults to choose from: those of its table with -D, and the others with `--option fault=NAME`.
 * Without any, it reports a jump from ORIGIN + 4 * N for the Nth byte of its first buffer. */

#include <ptframe.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef NAME
#define NAME "faulty"
#endif
#ifndef TYPE
#define TYPE 0x80000003
#endif
#ifndef ORIGIN
#define ORIGIN 0x1000
#endif
#ifndef ABI
#define ABI PTFRAME_ABI_VERSION
#endif
#ifndef SIZE
#define SIZE sizeof(ptframe_plugin_table)
#endif

#ifdef ANNOUNCE
__attribute__((constructor)) static void announce(void) {
    fputs("opened " NAME "\n", stderr);
}
#endif

static int has(const ptframe_input *input, const char *fault) {
    if (input->options.count == 0)
        return 0;
    ptframe_text value = input->options.pointer[0].value;
    return value.count == strlen(fault) && memcmp(value.pointer, fault, value.count) == 0;
}

static uint32_t fail(ptframe_writer *error) {
    error->write(error->handle, (ptframe_text)PTFRAME_TEXT("out of\nluck"));
    return PTFRAME_STATUS_FAILED;
}

typedef struct {
    ptframe_stream stream;
    /* One more than the step that all workers report, if they share one. */
    _Atomic uint32_t shared_step;
} state;

/* Only the first worker to get here defines it. */
static uint32_t shared_step(state *instance, const ptframe_host_table *host, ptframe_edge edge) {
    edge.start = ORIGIN, edge.end = edge.target = ORIGIN + 4;
    if (instance->shared_step == 0)
        instance->shared_step = 1 + host->edge(host->handle, &edge);
    return instance->shared_step - 1;
}

static uint32_t open_trace(const ptframe_input *input, void **instance, ptframe_description *description,
                           ptframe_streams *streams, ptframe_writer *error) {
#ifdef UNDEFINED
    void no_such_function(void);
    no_such_function();
#endif
    if (has(input, "open-fails"))
        return fail(error);
    if (has(input, "shares-against-promise"))
        description->flags |= PTFRAME_DESCRIPTION_STEPS_STAY_IN_WORKER;
    ptframe_stream *stream = *instance = calloc(1, sizeof(state));
    *streams = (ptframe_streams){stream, input->buffers.count > 0};
    if (streams->count)
        *stream = (ptframe_stream){input->buffers.pointer[0].bytes.count, 0, -1, input->buffers.pointer[0].tid, 0};
    return PTFRAME_STATUS_OK;
}

static uint32_t next_sync(const void *instance, const ptframe_input *input, uint32_t stream, uint64_t from,
                          ptframe_sync_point *found, ptframe_writer *error) {
    found->offset = has(input, "sync-stands-still") ? 0 : from;
    return has(input, "sync-fails") ? fail(error) : PTFRAME_STATUS_OK;
}

uint32_t decode(const void *instance, void **worker, const ptframe_input *input, const ptframe_segment *segment,
                const ptframe_host_table *host, ptframe_writer *error) {
    static _Atomic uint32_t calls;
    ptframe_bytes bytes = input->buffers.pointer[0].bytes;
    if (has(input, "actor"))
        host->event(host->handle, &(ptframe_event){.kind = PTFRAME_EVENT_ENTER, .values = {12345}});
    if (has(input, "segfaults"))
        *(volatile char *)bytes.pointer = 0;
    if (has(input, "exits"))
        exit(0);
    if (has(input, "empties-trace"))
        fclose(fopen("trace", "w"));
    if (has(input, "shortens-trace") && segment->start == 0) {
        FILE *file = fopen("trace", "w");
        fputc('x', file);
        fclose(file);
    }
    if (bytes.count == 1 && has(input, "crashes-when-cut"))
        raise(SIGKILL);
    if (bytes.count == 1 && has(input, "exits-when-cut"))
        exit(0);
    while (bytes.count == 1 && has(input, "hangs-when-cut"))
        sleep(1);
    for (uint64_t at = segment->start; at < segment->end; at++) {
        if (bytes.pointer[at] != 'x' && has(input, "fails-when-corrupt"))
            return fail(error);
        uint64_t start = ORIGIN + 4 * (has(input, "forgets-at-seams") ? at - segment->start : at);
        ptframe_edge edge = {.start = start, .end = start + 4, .target = start + 4, .instructions = 1,
                             .flags = PTFRAME_BRANCH_TAKEN | PTFRAME_BRANCH_BRANCH, .last_length = 4,
                             .level = PTFRAME_NO_LEVEL, .target_level = PTFRAME_NO_LEVEL};
        edge.target += has(input, "never-repeats") ? 4 * calls++ : 0;
        edge.space = has(input, "space") ? 12345 : 0;
        edge.instructions = has(input, "instructions") ? UINT32_MAX : 1;
        uint32_t step = has(input, "step") ? 12345
                        : has(input, "shares") || has(input, "shares-against-promise")
                            ? shared_step((state *)instance, host, edge)
                            : host->edge(host->handle, &edge);
        if (has(input, "path"))
            step = host->path(host->handle, (ptframe_u32s){(uint32_t[]){step, 12345}, 2});
        host->tokens(host->handle, (ptframe_u32s){&step, 1});
    }
    return PTFRAME_STATUS_OK;
}

/* One that no host knows. */
static const void *extension(ptframe_text id) {
    static const char offered[] = "org.example.faulty.1";
#ifdef ANSWERS_EVERY_ID
    return offered;
#endif
    return id.count == strlen(offered) && memcmp(id.pointer, offered, id.count) == 0 ? offered : NULL;
}

static const uint32_t types[] = {TYPE};
static const ptframe_property options[] = {{PTFRAME_TEXT("fault"), PTFRAME_TEXT("what to do wrong")}};

const ptframe_plugin_table table = {
    .abi_version = ABI,
    .size = SIZE,
    .info = {PTFRAME_TEXT(NAME), PTFRAME_TEXT("2.0"), PTFRAME_TEXT("Does wrong"), {types, 1}, {options, 1}},
    .open = open_trace,
    .close = free,
    .next_sync = next_sync,
#ifndef NO_DECODE
    .decode = decode,
#endif
    .extension = extension,
};

#ifndef NO_ENTRY
const ptframe_plugin_table *ptframe_plugin_v1(void) {
#ifdef NO_TABLE
    return NULL;
#endif
    return &table;
}
#endif
