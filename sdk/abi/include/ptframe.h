/* The plugin ABI of ptframe, version 1, for C11 and C++11. The contract is in ptframe's `spec` folder.
 * SPDX-License-Identifier: MIT OR Apache-2.0 */

#ifndef PTFRAME_H
#define PTFRAME_H

#include <assert.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PTFRAME_ABI_VERSION UINT32_C(1)
/* Stands for "no index" in uint32_t fields. */
#define PTFRAME_NONE UINT32_MAX
/* The level on a machine without exception levels, or when the trace does not tell. */
#define PTFRAME_NO_LEVEL 0xff
#define PTFRAME_MAX_PATH_EDGES 255

/* A borrowed array. The pointer may be null when the count is zero. */
#define PTFRAME_SLICE(name, type) typedef struct name { const type *pointer; size_t count; } name

PTFRAME_SLICE(ptframe_bytes, uint8_t);
PTFRAME_SLICE(ptframe_u32s, uint32_t);
PTFRAME_SLICE(ptframe_u64s, uint64_t);
/* Text without a terminating zero. It should be UTF-8, but no reader relies on that. */
PTFRAME_SLICE(ptframe_text, char);
/* Initialises a ptframe_text from a string literal. */
#define PTFRAME_TEXT(literal) {"" literal, sizeof(literal) - 1}

/* Where a plugin writes text for the host: an error message, a packet dump or an instruction. */
typedef struct ptframe_writer {
    void *handle;
    void (*write)(void *handle, ptframe_text text);
} ptframe_writer;

/* ---- What the host tells a plugin about a recording ---- */

/* The fields of a `perf_event_attr` that bear on trace. */
typedef struct ptframe_attr {
    /* The PMU's type number. */
    uint32_t kind;
    uint32_t aux_sample_size;
    uint64_t config[4];
    uint64_t sample_type;
    /* The word of bit fields that starts with `disabled`, in little-endian bit order. */
    uint64_t flags;
} ptframe_attr;

#define PTFRAME_ATTR_EXCLUDE_KERNEL (UINT64_C(1) << 5)
#define PTFRAME_ATTR_AUX_OUTPUT (UINT64_C(1) << 31)
/* In `sample_type`. */
#define PTFRAME_ATTR_SAMPLE_TIME (UINT64_C(1) << 2)

/* One piece of trace: an AUXTRACE record's payload, the trace inside a sample, or a file. */
typedef struct ptframe_buffer {
    ptframe_bytes bytes;
    /* Its position in the AUX area's stream of bytes. */
    uint64_t offset;
    /* The recorder's reading of the trace's clock after it copied the buffer, or 0. */
    uint64_t reference;
    /* The time of the sample that holds it, in nanoseconds, or 0. */
    uint64_t time;
    /* Buffers of one AUX area share a queue. */
    uint32_t queue;
    /* -1 in a per-thread recording. */
    int32_t cpu;
    /* -1 in a per-CPU recording. */
    int32_t tid;
    uint32_t flags;
} ptframe_buffer;

/* The buffer is the trace inside a sample. */
#define PTFRAME_BUFFER_IN_SAMPLE UINT32_C(1)

/* A kernel record about the AUX area. */
typedef struct ptframe_aux_record {
    /* perf's record type. */
    uint32_t kind;
    /* An index into `attrs`, or `NONE`. */
    uint32_t attr;
    int32_t cpu;
    int32_t tid;
    /* In nanoseconds, or 0. */
    uint64_t time;
    /* AUX: offset, size, flags. ITRACE_START: pid, tid. AUX_OUTPUT_HW_ID: the id. */
    uint64_t values[3];
} ptframe_aux_record;

#define PTFRAME_AUX_RECORD_AUX UINT32_C(11)
#define PTFRAME_AUX_RECORD_ITRACE_START UINT32_C(12)
#define PTFRAME_AUX_RECORD_HARDWARE_ID UINT32_C(21)

/* A key and its value. */
typedef struct ptframe_property {
    ptframe_text key;
    ptframe_text value;
} ptframe_property;

/* Converts the trace's ticks to the recording's nanoseconds, as `perf_event_mmap_page` describes. */
typedef struct ptframe_clock {
    uint32_t shift;
    uint32_t multiplier;
    uint64_t zero;
    /* A counter narrower than 64 bits is extended from `base` with `mask`; a mask of 0 means 64 bits. */
    uint64_t base;
    uint64_t mask;
} ptframe_clock;

PTFRAME_SLICE(ptframe_attrs, ptframe_attr);
PTFRAME_SLICE(ptframe_buffers, ptframe_buffer);
PTFRAME_SLICE(ptframe_aux_records, ptframe_aux_record);
PTFRAME_SLICE(ptframe_properties, ptframe_property);

/* A recording, as far as a decoder needs it. The host passes the same input to every call on an instance. */
typedef struct ptframe_input {
    /* The type in the AUXTRACE_INFO record; 0 for a raw trace or an Arm snapshot. */
    uint32_t auxtrace_type;
    /* Bits from `wants`. */
    uint32_t wants;
    /* The words of the AUXTRACE_INFO record, in this machine's byte order. */
    ptframe_u64s info;
    ptframe_attrs attrs;
    /* The trace data, in file order. */
    ptframe_buffers buffers;
    /* The AUX, ITRACE_START and AUX_OUTPUT_HW_ID records, in time order. */
    ptframe_aux_records records;
    /* Facts about the recording, such as `cpuid`. Unknown keys are ignored. */
    ptframe_properties properties;
    /* The user's `--option KEY=VALUE`, with keys that the plugin declares. */
    ptframe_properties options;
    /* From the TIME_CONV record; the multiplier is 0 when there is none. */
    ptframe_clock clock;
    /* Where the traced kernel changes thread (`__switch_to`), or 0 if unknown. */
    uint64_t switch_address;
} ptframe_input;

/* What the output needs beyond edges and errors. A plugin may leave out what is not wanted, to save time. */

/* Time tokens and events. */
#define PTFRAME_WANTS_TIME (UINT32_C(1) << 0)
#define PTFRAME_WANTS_CYCLES (UINT32_C(1) << 1)
/* Clock tokens and events, which drive sampling by time. */
#define PTFRAME_WANTS_CLOCK (UINT32_C(1) << 2)
/* SYNC, FREQUENCY and the four sleep events. */
#define PTFRAME_WANTS_POWER (UINT32_C(1) << 3)
#define PTFRAME_WANTS_PAYLOADS (UINT32_C(1) << 4)
#define PTFRAME_WANTS_TRANSACTIONS (UINT32_C(1) << 5)
/* CONTROL_FLOW and INTERRUPT_FLAG. */
#define PTFRAME_WANTS_INTERRUPTS (UINT32_C(1) << 6)
#define PTFRAME_WANTS_SAMPLES (UINT32_C(1) << 7)
#define PTFRAME_WANTS_LOG (UINT32_C(1) << 8)
/* Do not walk the code: report only the addresses in the trace (`--itrace=q`). */
#define PTFRAME_WANTS_QUICK (UINT32_C(1) << 9)
/* Report only the addresses at sync points (`--itrace=qq`). */
#define PTFRAME_WANTS_QUICKER (UINT32_C(1) << 10)
/* Decode as if the trace had no timestamps (`--itrace=Z`). */
#define PTFRAME_WANTS_TIMELESS (UINT32_C(1) << 11)
/* Take the trace's timestamps for the kernel's time (`--itrace=T`). */
#define PTFRAME_WANTS_TRUST_TIMESTAMPS (UINT32_C(1) << 12)

/* ---- The flow of execution ---- */

/* A straight run of instructions, and how it ended. */
typedef struct ptframe_edge {
    uint64_t start;
    /* Exclusive. */
    uint64_t end;
    /* Where execution went next; 0 if that is not traced. */
    uint64_t target;
    uint32_t instructions;
    /* Bits from `branch`. */
    uint32_t flags;
    /* The address space of the run. */
    uint32_t space;
    uint32_t target_space;
    /* The branch's source is `end - last_length`. */
    uint8_t last_length;
    /* The instruction set, a number of the plugin's choice that the host passes back to it. 0 must stand for the
     * plugin's usual one, because the host passes 0 when it does not know. */
    uint8_t isa;
    /* The exception level of the run, 0 to 3, or `NO_LEVEL`. */
    uint8_t level;
    uint8_t target_level;
    /* Zero. */
    uint32_t reserved;
} ptframe_edge;

/* An edge's flags. The low 16 bits are perf's `PERF_IP_FLAG_*`. */

#define PTFRAME_BRANCH_BRANCH (UINT32_C(1) << 0)
#define PTFRAME_BRANCH_CALL (UINT32_C(1) << 1)
#define PTFRAME_BRANCH_RETURN (UINT32_C(1) << 2)
#define PTFRAME_BRANCH_CONDITIONAL (UINT32_C(1) << 3)
/* With `CALL` a system call, with `RETURN` its return. */
#define PTFRAME_BRANCH_SYSCALL (UINT32_C(1) << 4)
#define PTFRAME_BRANCH_ASYNC (UINT32_C(1) << 5)
#define PTFRAME_BRANCH_INTERRUPT (UINT32_C(1) << 6)
#define PTFRAME_BRANCH_TRANSACTION_ABORT (UINT32_C(1) << 7)
#define PTFRAME_BRANCH_TRACE_BEGIN (UINT32_C(1) << 8)
#define PTFRAME_BRANCH_TRACE_END (UINT32_C(1) << 9)
#define PTFRAME_BRANCH_IN_TRANSACTION (UINT32_C(1) << 10)
#define PTFRAME_BRANCH_VM_ENTRY (UINT32_C(1) << 11)
#define PTFRAME_BRANCH_VM_EXIT (UINT32_C(1) << 12)
#define PTFRAME_BRANCH_INTERRUPTS_DISABLED (UINT32_C(1) << 13)
#define PTFRAME_BRANCH_INTERRUPTS_TOGGLED (UINT32_C(1) << 14)
/* The bits that perf knows. */
#define PTFRAME_BRANCH_PERF_BITS UINT32_C(0xffff)
/* The target came from a register or memory. A jump that perf's flags call a return needs this to be told apart. */
#define PTFRAME_BRANCH_INDIRECT_JUMP (UINT32_C(1) << 28)
#define PTFRAME_BRANCH_PREDICTED (UINT32_C(1) << 29)
#define PTFRAME_BRANCH_MISPREDICTED (UINT32_C(1) << 30)
/* The edge ends in a transfer of control, and so gives a branch sample. */
#define PTFRAME_BRANCH_TAKEN (UINT32_C(1) << 31)

/* A token is a `u32`: its kind in the top two bits, and a number below them. */

#define PTFRAME_TOKEN_KIND (UINT32_C(3) << 30)
#define PTFRAME_TOKEN_NUMBER UINT32_C(0x3fffffff)
/* The edge or path with this number ran. */
#define PTFRAME_TOKEN_STEP UINT32_C(0)
/* Time moves on by this many ticks. The new time dates the end of the next edge, and all that follows. */
#define PTFRAME_TOKEN_TIME (UINT32_C(1) << 30)
/* This many more cycles have passed by the end of the next edge. */
#define PTFRAME_TOKEN_CYCLES (UINT32_C(2) << 30)
/* A timing packet, before the next edge starts, set the hardware's clock this many ticks after the current time. */
#define PTFRAME_TOKEN_CLOCK (UINT32_C(3) << 30)

/* ---- Events ---- */

/* Something that happened between two edges, at the current time. */
typedef struct ptframe_event {
    /* One of `event`. The host skips kinds that it does not know. */
    uint32_t kind;
    /* The `branch` flags to print with it. */
    uint32_t flags;
    /* The instruction that it concerns, or 0. */
    uint64_t address;
    /* What to print as its `addr` field, or 0. */
    uint64_t target;
    /* The address space of both addresses. */
    uint32_t space;
    /* Zero. */
    uint32_t reserved;
    uint64_t values[3];
    /* Copied by the host during the call. */
    ptframe_bytes data;
} ptframe_event;

/* Event kinds, with the meaning of `values` and `data`. */

/* What follows ran as the actor `values[0]`, from a `Scope`. Each segment starts with one. */
#define PTFRAME_EVENT_ENTER UINT32_C(0)
/* A time token with the absolute time in `values[0]`. Each segment of a timed trace starts with one. */
#define PTFRAME_EVENT_TIME UINT32_C(1)
/* A clock token with the absolute time in `values[0]`. */
#define PTFRAME_EVENT_CLOCK UINT32_C(2)
/* Decoding lost the flow at `address`. `values[0]` is from `error`, and `values[1]` the offset in the stream. `data`
 * may hold a message in place of the usual one. */
#define PTFRAME_EVENT_ERROR UINT32_C(3)
/* `values[1]` bytes of trace were not decoded because of an error of kind `values[0]` at `address`. */
#define PTFRAME_EVENT_SKIPPED UINT32_C(4)
/* What follows does not continue what came before, as between two snapshots: call stacks start afresh. */
#define PTFRAME_EVENT_RESTART UINT32_C(5)
/* The instruction at `address` ran, in the instruction set `values[0]`; those around it are unknown. */
#define PTFRAME_EVENT_INSTRUCTION UINT32_C(6)
/* A sync point at offset `values[0]` of the stream. */
#define PTFRAME_EVENT_SYNC UINT32_C(7)
/* The core's clock: its ratio to the bus, kHz, and the highest ratio without turbo. The host drops repeats. */
#define PTFRAME_EVENT_FREQUENCY UINT32_C(8)
/* A sleep was requested with the hints and extensions in `values[0]` (Intel's MWAIT payload). */
#define PTFRAME_EVENT_SLEEP_REQUEST UINT32_C(9)
/* A sleep began, in the state `values[0]` (Intel's PWRE payload). */
#define PTFRAME_EVENT_SLEEP_ENTRY UINT32_C(10)
/* Execution stopped; `values[0]` is 1 if `address` is exact. */
#define PTFRAME_EVENT_EXECUTION_STOP UINT32_C(11)
/* A sleep ended, as `values[0]` tells (Intel's PWRX payload). */
#define PTFRAME_EVENT_SLEEP_EXIT UINT32_C(12)
/* The program wrote `values[0]` to the trace; `values[1]` is 1 if `address` is exact. */
#define PTFRAME_EVENT_PAYLOAD UINT32_C(13)
/* A transaction began, committed or aborted, as `flags` tell. */
#define PTFRAME_EVENT_TRANSACTION UINT32_C(14)
/* An interrupt or the like: type, vector, and 1 if `address` is exact. `data` holds pairs of little-endian words: a
 * type and its payload. */
#define PTFRAME_EVENT_CONTROL_FLOW UINT32_C(15)
/* The interrupt flag became `values[0]`; `values[1]` is 1 if a branch changed it. */
#define PTFRAME_EVENT_INTERRUPT_FLAG UINT32_C(16)
/* The hardware sampled the event `attrs[values[0]]`. `data` holds pairs of little-endian words: a key from
 * `sample_key` and its value. */
#define PTFRAME_EVENT_SAMPLE UINT32_C(17)
/* `data` holds lines for the decoder's log. */
#define PTFRAME_EVENT_LOG UINT32_C(18)
/* `data` holds one line for the user, which the host shows once. */
#define PTFRAME_EVENT_NOTE UINT32_C(19)
/* The running guest's clock is `values[0]` ticks ahead of the trace's, wrapping. `values[1]` names its virtual CPU. */
#define PTFRAME_EVENT_GUEST_CLOCK UINT32_C(20)

/* Kinds of error, numbered as perf numbers those of Intel PT. */

#define PTFRAME_ERROR_INTERNAL UINT64_C(2)
#define PTFRAME_ERROR_BAD_PACKET UINT64_C(3)
#define PTFRAME_ERROR_NO_CODE UINT64_C(5)
#define PTFRAME_ERROR_MISMATCH UINT64_C(6)
#define PTFRAME_ERROR_OVERFLOW UINT64_C(7)
#define PTFRAME_ERROR_LOST_DATA UINT64_C(8)
#define PTFRAME_ERROR_UNKNOWN UINT64_C(9)
#define PTFRAME_ERROR_ENDLESS_LOOP UINT64_C(10)
#define PTFRAME_ERROR_BROKEN_PAYLOAD UINT64_C(11)

/* The keys in a `SAMPLE` event's data. */

/* In ticks. */
#define PTFRAME_SAMPLE_KEY_TIME UINT64_C(1)
#define PTFRAME_SAMPLE_KEY_DATA_ADDRESS UINT64_C(2)
#define PTFRAME_SAMPLE_KEY_WEIGHT UINT64_C(3)
#define PTFRAME_SAMPLE_KEY_INSTRUCTION_LATENCY UINT64_C(4)
#define PTFRAME_SAMPLE_KEY_DATA_SOURCE UINT64_C(5)
#define PTFRAME_SAMPLE_KEY_TRANSACTION UINT64_C(6)
/* perf's `PERF_SAMPLE_REGS_ABI_*`. */
#define PTFRAME_SAMPLE_KEY_REGISTER_ABI UINT64_C(7)
/* One last branch is these three keys in order; the newest comes first. The flags are perf's `branch_flags`. */
#define PTFRAME_SAMPLE_KEY_BRANCH_SOURCE UINT64_C(8)
#define PTFRAME_SAMPLE_KEY_BRANCH_TARGET UINT64_C(9)
#define PTFRAME_SAMPLE_KEY_BRANCH_FLAGS UINT64_C(10)
/* Plus perf's number for the register, below 64. */
#define PTFRAME_SAMPLE_KEY_REGISTER UINT64_C(64)

/* ---- What a plugin may ask of the host ---- */

/* What the trace says about the state of a CPU. The host decides what it means. */
typedef struct ptframe_context {
    /* In ticks; ignored in an untimed trace. */
    uint64_t time;
    /* The buffer being decoded, or `NONE`. Trace inside a sample belongs to that sample's thread. */
    uint32_t buffer;
    /* The id that names the source in `--format ranges`, or `NONE` for the stream's. */
    uint32_t source;
    /* -1 for the stream's. */
    int32_t cpu;
    /* -1 for the stream's, or else the thread that the recording has on the CPU at that time. */
    int32_t tid;
    uint32_t flags;
    /* The exception level, or `NO_LEVEL` to let addresses decide. */
    uint8_t level;
    /* The level from which level 0 was last entered, or `NO_LEVEL`. */
    uint8_t outer_level;
    /* The level of the host's kernel, or `NO_LEVEL` if the trace does not tell. */
    uint8_t host_level;
    /* 0 non-secure, 1 secure, 2 realm, 3 root, or `NO_LEVEL`. */
    uint8_t security;
} ptframe_context;

/* The CPU runs a guest (x86 non-root operation). */
#define PTFRAME_CONTEXT_GUEST UINT32_C(1)
/* The kernel is changing thread: take the incoming thread of the switch nearest in time. */
#define PTFRAME_CONTEXT_AT_SWITCH UINT32_C(2)

/* The answer for a context. An address space never changes, so blocks may be cached by space and address. */
typedef struct ptframe_scope {
    /* The answer holds before this time, in ticks. */
    uint64_t until;
    /* Addresses from here up are in `high_space`. */
    uint64_t split;
    uint32_t low_space;
    uint32_t high_space;
    /* The thread on its CPU, for an `ENTER` event. */
    uint32_t actor;
    /* The host's thread, or -1. */
    int32_t tid;
} ptframe_scope;

/* A region of an address space. */
typedef struct ptframe_code {
    /* The address of the first byte. When there is no code, the address asked for. */
    uint64_t start;
    /* Empty when there is no code. */
    ptframe_bytes bytes;
    /* The recording's name for the mapped file, or empty. */
    ptframe_text file;
    /* The offset of `start` in that file. */
    uint64_t file_offset;
    /* 32 or 64, or 0 if unknown. */
    uint32_t bitness;
    /* Zero. */
    uint32_t reserved;
} ptframe_code;

/* The host's side of one `decode` call. It is valid during that call, on that thread. */
typedef struct ptframe_host_table {
    /* The first argument of every function below. */
    void *handle;
    /* Finds who runs in a context, and in which address spaces. It has no effect on the output. */
    ptframe_scope (*resolve)(void *handle, const ptframe_context *context);
    /* Lends the region of code around an address until `decode` returns. */
    ptframe_code (*code)(void *handle, uint32_t space, uint64_t address);
    /* Numbers an edge. Equal edges get equal numbers, which hold for all workers until the instance is closed. */
    uint32_t (*edge)(void *handle, const ptframe_edge *edge);
    /* Numbers a path: 1 to `MAX_PATH_EDGES` edges that ran in a row. */
    uint32_t (*path)(void *handle, ptframe_u32s edges);
    /* Reports a batch of tokens. */
    void (*tokens)(void *handle, ptframe_u32s tokens);
    /* Reports an event, after the tokens so far. */
    void (*event)(void *handle, const ptframe_event *event);
    /* The table of a later addition to the ABI, or null if the host does not know it. */
    const void *(*extension)(void *handle, ptframe_text id);
} ptframe_host_table;

/* ---- The plugin ---- */

/* What a plugin is, and what it takes. */
typedef struct ptframe_info {
    /* Lower-case letters, digits and hyphens. */
    ptframe_text name;
    ptframe_text version;
    ptframe_text summary;
    /* The AUXTRACE_INFO types that it decodes. */
    ptframe_u32s auxtrace_types;
    /* The keys that `--option` may give, each with one line of help as its value. */
    ptframe_properties options;
} ptframe_info;

/* What a plugin found out about a recording when it opened it. */
typedef struct ptframe_description {
    /* Needed when the trace is timed, and for periods in units of time. */
    ptframe_clock clock;
    /* Bit `n` is set if events of kind `n` can occur in such a recording. */
    uint64_t events;
    /* The index of the event that recorded the trace, or `NONE`. */
    uint32_t attr;
    uint32_t flags;
} ptframe_description;

/* The trace has times, and the host orders streams and sideband by them. */
#define PTFRAME_DESCRIPTION_TIMED (UINT32_C(1) << 0)
/* Cycle tokens are exact for the next edge. Otherwise they are estimates that hold until the next. */
#define PTFRAME_DESCRIPTION_CYCLE_ACCURATE (UINT32_C(1) << 1)
/* Samples show their CPU. */
#define PTFRAME_DESCRIPTION_SHOWS_CPU (UINT32_C(1) << 2)
/* The trace can count cycles, so `--itrace=y` applies. */
#define PTFRAME_DESCRIPTION_COUNTS_CYCLES (UINT32_C(1) << 3)
/* Times only order the streams and are not the kernel's, so sideband applies as to an untimed trace. */
#define PTFRAME_DESCRIPTION_FOREIGN_CLOCK (UINT32_C(1) << 4)
/* Of the `NO_CODE` errors in one missing file only the first two are printed, as perf does for Intel PT. */
#define PTFRAME_DESCRIPTION_BRIEF_ABOUT_MISSING_FILES (UINT32_C(1) << 5)
/* A step is used only with the worker that defined it, so the host may number each worker's steps apart. */
#define PTFRAME_DESCRIPTION_STEPS_STAY_IN_WORKER (UINT32_C(1) << 6)

/* The trace of one CPU or one thread. Offsets in it run from 0 to `length`; only the plugin knows what they mean. */
typedef struct ptframe_stream {
    /* About the number of bytes of trace. */
    uint64_t length;
    /* Its name in `--format ranges`. */
    uint32_t id;
    /* -1 if it is not one CPU's. */
    int32_t cpu;
    /* -1 if it is not one thread's. */
    int32_t tid;
    /* Zero. */
    uint32_t reserved;
} ptframe_stream;

/* A place where a stream can be split. */
typedef struct ptframe_sync_point {
    uint64_t offset;
    /* The time there in ticks, which nothing after it precedes; 0 if unknown. */
    uint64_t time;
    /* The buffer that holds it, or `NONE`. */
    uint32_t buffer;
    /* Zero. */
    uint32_t reserved;
} ptframe_sync_point;

/* A part of a stream. `start` is 0 or a sync point; `end` is a sync point or the stream's length. The segments of a
 * stream, one after another, must report what the whole stream does. A plugin may read before `start` and past `end`
 * to achieve that. */
typedef struct ptframe_segment {
    uint64_t start;
    uint64_t end;
    /* An index into the streams. */
    uint32_t stream;
    /* Zero. */
    uint32_t reserved;
} ptframe_segment;

PTFRAME_SLICE(ptframe_streams, ptframe_stream);

/* What the table's functions return. After a failure the `error` writer holds the message. */

#define PTFRAME_STATUS_OK UINT32_C(0)
#define PTFRAME_STATUS_FAILED UINT32_C(1)
#define PTFRAME_STATUS_PANICKED UINT32_C(2)

/* The styles of `disassemble`. A plugin takes one that it does not know for the usual one. */

/* The usual one on Linux: AT&T's for x86. */
#define PTFRAME_SYNTAX_USUAL UINT32_C(0)
/* The vendor's, where that differs: Intel's for x86. */
#define PTFRAME_SYNTAX_VENDOR UINT32_C(1)

/* Only `open`, `close` and `decode` are required. All but `close` may be called from many threads at once. */
typedef struct ptframe_plugin_table {
    /* `ABI_VERSION`. */
    uint32_t abi_version;
    /* The size of this table. */
    uint32_t size;
    ptframe_info info;
    /* Reads a recording's settings, and finds its streams. Those must stay valid until `close`. */
    uint32_t (*open)(const ptframe_input *input, void **instance, ptframe_description *description,
                     ptframe_streams *streams, ptframe_writer *error);
    void (*close)(void *instance);
    /* Sets `*found` to the first sync point at or after `from`, or leaves it alone if there is none. */
    uint32_t (*next_sync)(const void *instance, const ptframe_input *input, uint32_t stream, uint64_t from,
                          ptframe_sync_point *found, ptframe_writer *error);
    /* `*worker` is null at a thread's first call. The plugin may keep caches there for its next. */
    uint32_t (*decode)(const void *instance, void **worker, const ptframe_input *input,
                       const ptframe_segment *segment, const ptframe_host_table *host, ptframe_writer *error);
    void (*free_worker)(void *worker);
    /* Writes the packets of a buffer, or for `NONE` the contents of AUXTRACE_INFO. */
    uint32_t (*dump)(const void *instance, const ptframe_input *input, uint32_t buffer, ptframe_writer *out,
                     ptframe_writer *error);
    /* Sets `*length` to that of the instruction at the start of `code`, or leaves it 0. */
    uint32_t (*instruction_length)(uint8_t isa, ptframe_bytes code, uint32_t *length, ptframe_writer *error);
    /* Writes the instruction at the start of `code`, in a `syntax`. */
    uint32_t (*disassemble)(uint8_t isa, uint32_t syntax, uint64_t address, ptframe_bytes code, ptframe_writer *out,
                            ptframe_writer *error);
    /* The table of a later addition to the ABI, or null if the plugin does not know it. */
    const void *(*extension)(ptframe_text id);
} ptframe_plugin_table;

/* The one function that a plugin exports. The table must last until the process ends. */
__attribute__((visibility("default"))) const ptframe_plugin_table *ptframe_plugin_v1(void);

/* ---- The layout, which no compiler option may change ---- */

#define PTFRAME_SIZE(type, bytes) static_assert(sizeof(type) == bytes, "the size of " #type)
#define PTFRAME_AT(type, field, offset) static_assert(offsetof(type, field) == offset, #type "." #field)

PTFRAME_SIZE(ptframe_text, 16);
PTFRAME_AT(ptframe_text, pointer, 0);
PTFRAME_AT(ptframe_text, count, 8);

PTFRAME_SIZE(ptframe_writer, 16);
PTFRAME_AT(ptframe_writer, handle, 0);
PTFRAME_AT(ptframe_writer, write, 8);

PTFRAME_SIZE(ptframe_attr, 56);
PTFRAME_AT(ptframe_attr, kind, 0);
PTFRAME_AT(ptframe_attr, aux_sample_size, 4);
PTFRAME_AT(ptframe_attr, config, 8);
PTFRAME_AT(ptframe_attr, sample_type, 40);
PTFRAME_AT(ptframe_attr, flags, 48);

PTFRAME_SIZE(ptframe_buffer, 56);
PTFRAME_AT(ptframe_buffer, bytes, 0);
PTFRAME_AT(ptframe_buffer, offset, 16);
PTFRAME_AT(ptframe_buffer, reference, 24);
PTFRAME_AT(ptframe_buffer, time, 32);
PTFRAME_AT(ptframe_buffer, queue, 40);
PTFRAME_AT(ptframe_buffer, cpu, 44);
PTFRAME_AT(ptframe_buffer, tid, 48);
PTFRAME_AT(ptframe_buffer, flags, 52);

PTFRAME_SIZE(ptframe_aux_record, 48);
PTFRAME_AT(ptframe_aux_record, kind, 0);
PTFRAME_AT(ptframe_aux_record, attr, 4);
PTFRAME_AT(ptframe_aux_record, cpu, 8);
PTFRAME_AT(ptframe_aux_record, tid, 12);
PTFRAME_AT(ptframe_aux_record, time, 16);
PTFRAME_AT(ptframe_aux_record, values, 24);

PTFRAME_SIZE(ptframe_property, 32);
PTFRAME_AT(ptframe_property, key, 0);
PTFRAME_AT(ptframe_property, value, 16);

PTFRAME_SIZE(ptframe_clock, 32);
PTFRAME_AT(ptframe_clock, shift, 0);
PTFRAME_AT(ptframe_clock, multiplier, 4);
PTFRAME_AT(ptframe_clock, zero, 8);
PTFRAME_AT(ptframe_clock, base, 16);
PTFRAME_AT(ptframe_clock, mask, 24);

PTFRAME_SIZE(ptframe_input, 144);
PTFRAME_AT(ptframe_input, auxtrace_type, 0);
PTFRAME_AT(ptframe_input, wants, 4);
PTFRAME_AT(ptframe_input, info, 8);
PTFRAME_AT(ptframe_input, attrs, 24);
PTFRAME_AT(ptframe_input, buffers, 40);
PTFRAME_AT(ptframe_input, records, 56);
PTFRAME_AT(ptframe_input, properties, 72);
PTFRAME_AT(ptframe_input, options, 88);
PTFRAME_AT(ptframe_input, clock, 104);
PTFRAME_AT(ptframe_input, switch_address, 136);

PTFRAME_SIZE(ptframe_edge, 48);
PTFRAME_AT(ptframe_edge, start, 0);
PTFRAME_AT(ptframe_edge, end, 8);
PTFRAME_AT(ptframe_edge, target, 16);
PTFRAME_AT(ptframe_edge, instructions, 24);
PTFRAME_AT(ptframe_edge, flags, 28);
PTFRAME_AT(ptframe_edge, space, 32);
PTFRAME_AT(ptframe_edge, target_space, 36);
PTFRAME_AT(ptframe_edge, last_length, 40);
PTFRAME_AT(ptframe_edge, isa, 41);
PTFRAME_AT(ptframe_edge, level, 42);
PTFRAME_AT(ptframe_edge, target_level, 43);
PTFRAME_AT(ptframe_edge, reserved, 44);

PTFRAME_SIZE(ptframe_event, 72);
PTFRAME_AT(ptframe_event, kind, 0);
PTFRAME_AT(ptframe_event, flags, 4);
PTFRAME_AT(ptframe_event, address, 8);
PTFRAME_AT(ptframe_event, target, 16);
PTFRAME_AT(ptframe_event, space, 24);
PTFRAME_AT(ptframe_event, reserved, 28);
PTFRAME_AT(ptframe_event, values, 32);
PTFRAME_AT(ptframe_event, data, 56);

PTFRAME_SIZE(ptframe_context, 32);
PTFRAME_AT(ptframe_context, time, 0);
PTFRAME_AT(ptframe_context, buffer, 8);
PTFRAME_AT(ptframe_context, source, 12);
PTFRAME_AT(ptframe_context, cpu, 16);
PTFRAME_AT(ptframe_context, tid, 20);
PTFRAME_AT(ptframe_context, flags, 24);
PTFRAME_AT(ptframe_context, level, 28);
PTFRAME_AT(ptframe_context, outer_level, 29);
PTFRAME_AT(ptframe_context, host_level, 30);
PTFRAME_AT(ptframe_context, security, 31);

PTFRAME_SIZE(ptframe_scope, 32);
PTFRAME_AT(ptframe_scope, until, 0);
PTFRAME_AT(ptframe_scope, split, 8);
PTFRAME_AT(ptframe_scope, low_space, 16);
PTFRAME_AT(ptframe_scope, high_space, 20);
PTFRAME_AT(ptframe_scope, actor, 24);
PTFRAME_AT(ptframe_scope, tid, 28);

PTFRAME_SIZE(ptframe_code, 56);
PTFRAME_AT(ptframe_code, start, 0);
PTFRAME_AT(ptframe_code, bytes, 8);
PTFRAME_AT(ptframe_code, file, 24);
PTFRAME_AT(ptframe_code, file_offset, 40);
PTFRAME_AT(ptframe_code, bitness, 48);
PTFRAME_AT(ptframe_code, reserved, 52);

PTFRAME_SIZE(ptframe_host_table, 64);
PTFRAME_AT(ptframe_host_table, handle, 0);
PTFRAME_AT(ptframe_host_table, resolve, 8);
PTFRAME_AT(ptframe_host_table, code, 16);
PTFRAME_AT(ptframe_host_table, edge, 24);
PTFRAME_AT(ptframe_host_table, path, 32);
PTFRAME_AT(ptframe_host_table, tokens, 40);
PTFRAME_AT(ptframe_host_table, event, 48);
PTFRAME_AT(ptframe_host_table, extension, 56);

PTFRAME_SIZE(ptframe_info, 80);
PTFRAME_AT(ptframe_info, name, 0);
PTFRAME_AT(ptframe_info, version, 16);
PTFRAME_AT(ptframe_info, summary, 32);
PTFRAME_AT(ptframe_info, auxtrace_types, 48);
PTFRAME_AT(ptframe_info, options, 64);

PTFRAME_SIZE(ptframe_description, 48);
PTFRAME_AT(ptframe_description, clock, 0);
PTFRAME_AT(ptframe_description, events, 32);
PTFRAME_AT(ptframe_description, attr, 40);
PTFRAME_AT(ptframe_description, flags, 44);

PTFRAME_SIZE(ptframe_stream, 24);
PTFRAME_AT(ptframe_stream, length, 0);
PTFRAME_AT(ptframe_stream, id, 8);
PTFRAME_AT(ptframe_stream, cpu, 12);
PTFRAME_AT(ptframe_stream, tid, 16);
PTFRAME_AT(ptframe_stream, reserved, 20);

PTFRAME_SIZE(ptframe_sync_point, 24);
PTFRAME_AT(ptframe_sync_point, offset, 0);
PTFRAME_AT(ptframe_sync_point, time, 8);
PTFRAME_AT(ptframe_sync_point, buffer, 16);
PTFRAME_AT(ptframe_sync_point, reserved, 20);

PTFRAME_SIZE(ptframe_segment, 24);
PTFRAME_AT(ptframe_segment, start, 0);
PTFRAME_AT(ptframe_segment, end, 8);
PTFRAME_AT(ptframe_segment, stream, 16);
PTFRAME_AT(ptframe_segment, reserved, 20);

PTFRAME_SIZE(ptframe_plugin_table, 160);
PTFRAME_AT(ptframe_plugin_table, abi_version, 0);
PTFRAME_AT(ptframe_plugin_table, size, 4);
PTFRAME_AT(ptframe_plugin_table, info, 8);
PTFRAME_AT(ptframe_plugin_table, open, 88);
PTFRAME_AT(ptframe_plugin_table, close, 96);
PTFRAME_AT(ptframe_plugin_table, next_sync, 104);
PTFRAME_AT(ptframe_plugin_table, decode, 112);
PTFRAME_AT(ptframe_plugin_table, free_worker, 120);
PTFRAME_AT(ptframe_plugin_table, dump, 128);
PTFRAME_AT(ptframe_plugin_table, instruction_length, 136);
PTFRAME_AT(ptframe_plugin_table, disassemble, 144);
PTFRAME_AT(ptframe_plugin_table, extension, 152);

#undef PTFRAME_AT
#undef PTFRAME_SIZE
#undef PTFRAME_SLICE

#ifdef __cplusplus
}
#endif

#endif
