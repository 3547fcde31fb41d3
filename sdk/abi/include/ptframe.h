/* The plugin ABI of ptframe, version 1, for C11 and C++11. The contract is in ptframe's `spec`
 * folder.
 *
 * The "host" is the program that loads a plugin: ptframe. A "tick" is one unit of the trace's own
 * clock. Comments leave out the prefix of a constant: `TAKEN` is `PTFRAME_BRANCH_TAKEN`.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0 */

#ifndef PTFRAME_H
#define PTFRAME_H

#include <assert.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The version of the plugin ABI that this header describes. */
#define PTFRAME_ABI_VERSION UINT32_C(1)
/* The value of a 32-bit index or id that refers to nothing. */
#define PTFRAME_NONE UINT32_MAX
/* The exception level to give if the machine has none, or if the trace does not record it. */
#define PTFRAME_NO_LEVEL 0xff
/* The highest number of edges in one path. */
#define PTFRAME_MAX_PATH_EDGES 255

/* A borrowed array. The pointer may be null when the count is zero. */
#define PTFRAME_SLICE(name, type) typedef struct name { const type *pointer; size_t count; } name

PTFRAME_SLICE(ptframe_bytes, uint8_t);
PTFRAME_SLICE(ptframe_u32s, uint32_t);
PTFRAME_SLICE(ptframe_u64s, uint64_t);
/* Text without a terminating zero. It should be UTF-8, but a reader must not rely on that. */
PTFRAME_SLICE(ptframe_text, char);
/* Initialises a ptframe_text from a string literal. */
#define PTFRAME_TEXT(literal) {"" literal, sizeof(literal) - 1}

/* A destination for text from a plugin: an error message, a packet dump or a disassembled
 * instruction. It is valid only during the call that it is passed to. */
typedef struct ptframe_writer {
    /* The host's state, to be passed as the first argument of `write`. */
    void *handle;
    /* Appends text, which the host copies at once. It may be called any number of times. */
    void (*write)(void *handle, ptframe_text text);
} ptframe_writer;

/* ---- What the host tells a plugin about a recording ---- */

/* The fields of a `perf_event_attr` that matter for decoding trace. */
typedef struct ptframe_attr {
    /* The `type` field: the number of the event's PMU. */
    uint32_t kind;
    /* The most bytes of trace that each of the event's samples holds, or 0 if they hold none. */
    uint32_t aux_sample_size;
    /* The fields `config`, `config1`, `config2` and `config3`. The PMU defines their meaning. */
    uint64_t config[4];
    /* The fields that the event's samples have: `PERF_SAMPLE_*` bits. */
    uint64_t sample_type;
    /* The word of bit fields, with `disabled` in bit 0 whatever the recording's byte order. */
    uint64_t flags;
} ptframe_attr;

/* A bit of `flags`: the event does not count or trace the kernel. */
#define PTFRAME_ATTR_EXCLUDE_KERNEL (UINT64_C(1) << 5)
/* A bit of `flags`: the hardware writes the event's samples into the trace. */
#define PTFRAME_ATTR_AUX_OUTPUT (UINT64_C(1) << 31)
/* A bit of `sample_type`: the event's samples have a time. */
#define PTFRAME_ATTR_SAMPLE_TIME (UINT64_C(1) << 2)

/* One piece of trace: an AUXTRACE record's payload, the trace inside a sample, or a file. */
typedef struct ptframe_buffer {
    /* The trace, at any alignment. perf pads it with zeros to a multiple of 8 bytes. */
    ptframe_bytes bytes;
    /* The position of the first byte among all the bytes written to its AUX area. Snapshots may
     * overlap. */
    uint64_t offset;
    /* The value of the trace's clock that the recorder read after it copied the buffer, or 0. */
    uint64_t reference;
    /* The time of the sample that holds the buffer, in nanoseconds, or 0. */
    uint64_t time;
    /* A number that is the same for all buffers of one AUX area. */
    uint32_t queue;
    /* The CPU that owns the AUX area, or -1 in a per-thread recording. */
    int32_t cpu;
    /* The thread that owns the AUX area, or -1 in a per-CPU recording. */
    int32_t tid;
    /* `IN_SAMPLE`, or 0. Ignore other bits. */
    uint32_t flags;
} ptframe_buffer;

/* The buffer is the trace inside a sample (`perf record --aux-sample`). */
#define PTFRAME_BUFFER_IN_SAMPLE UINT32_C(1)

/* A record from the kernel about an AUX area, the ring buffer that the hardware writes trace to. */
typedef struct ptframe_aux_record {
    /* perf's record type: `AUX`, `ITRACE_START` or `HARDWARE_ID`. Ignore any other. */
    uint32_t kind;
    /* The index in the input's `attrs` of the event that wrote the record, or `NONE`. */
    uint32_t attr;
    /* The CPU on which the record was written, or -1 if unknown. */
    int32_t cpu;
    /* The thread that was running, or -1 if unknown. */
    int32_t tid;
    /* The record's time in nanoseconds, or 0 if unknown. */
    uint64_t time;
    /* The record's fields, which depend on `kind`. */
    uint64_t values[3];
} ptframe_aux_record;

/* `PERF_RECORD_AUX`: new trace is in the AUX area. `values` holds its offset, its size in bytes and
 * `PERF_AUX_FLAG_*` bits. */
#define PTFRAME_AUX_RECORD_AUX UINT32_C(11)
/* `PERF_RECORD_ITRACE_START`: tracing of a thread began. `values` holds the pid and the tid. */
#define PTFRAME_AUX_RECORD_ITRACE_START UINT32_C(12)
/* `PERF_RECORD_AUX_OUTPUT_HW_ID`: `values[0]` is the id that the hardware uses in the trace. */
#define PTFRAME_AUX_RECORD_HARDWARE_ID UINT32_C(21)

/* A key and its value, both as text. */
typedef struct ptframe_property {
    /* The name of the property or option. */
    ptframe_text key;
    /* The value. In a plugin's list of options, it is the option's line of help. */
    ptframe_text value;
} ptframe_property;

/* The conversion from the trace's ticks to the recording's nanoseconds, as `perf_event_mmap_page`
 * describes it: `zero + (ticks * multiplier >> shift)`, with a 128-bit product.
 *
 * If `mask` is not 0, `ticks` first becomes `base + ((ticks - base) & mask)`. That extends a
 * counter of fewer than 64 bits. */
typedef struct ptframe_clock {
    /* The number of bits to shift the product right by (`time_shift`). */
    uint32_t shift;
    /* The nanoseconds in 2^`shift` ticks (`time_mult`). */
    uint32_t multiplier;
    /* The time of tick 0, in nanoseconds (`time_zero`). */
    uint64_t zero;
    /* A full 64-bit tick count from which a narrower counter is extended (`time_cycles`). */
    uint64_t base;
    /* The bits that a narrower counter has (`time_mask`), or 0 if it has all 64. */
    uint64_t mask;
} ptframe_clock;

PTFRAME_SLICE(ptframe_attrs, ptframe_attr);
PTFRAME_SLICE(ptframe_buffers, ptframe_buffer);
PTFRAME_SLICE(ptframe_aux_records, ptframe_aux_record);
PTFRAME_SLICE(ptframe_properties, ptframe_property);

/* The parts of a recording that a decoder needs. The host passes equal contents to every call on an
 * instance. They come from a file and may be wrong, so check every count and offset. */
typedef struct ptframe_input {
    /* The trace format's number, from the AUXTRACE_INFO record. It is 0 for a raw trace or an Arm
     * snapshot, which have no `info`, `attrs`, `records` or `clock`. */
    uint32_t auxtrace_type;
    /* What the output needs: bits from `PTFRAME_WANTS_*`. */
    uint32_t wants;
    /* The recorder's settings: the words of the AUXTRACE_INFO record after its type, in this
     * machine's byte order. */
    ptframe_u64s info;
    /* The attributes of each perf event in the recording. */
    ptframe_attrs attrs;
    /* The trace data: first the payloads of AUXTRACE records in file order, then the trace inside
     * samples, in the order of the samples. */
    ptframe_buffers buffers;
    /* The AUX, ITRACE_START and AUX_OUTPUT_HW_ID records, in time order. */
    ptframe_aux_records records;
    /* Facts about the recording, such as `cpuid`. Ignore keys that you do not know. */
    ptframe_properties properties;
    /* The user's `--option KEY=VALUE` arguments. The host checks that the plugin declares each key,
     * but does not check the values. If a key is repeated, the last value counts. */
    ptframe_properties options;
    /* The conversion from the TIME_CONV record. Its multiplier is 0 if there is no such record. */
    ptframe_clock clock;
    /* The address at which the traced kernel switches threads (`__switch_to`), or 0 if unknown. */
    uint64_t switch_address;
} ptframe_input;

/* The bits that say what the output needs besides edges and errors. A plugin may save time by
 * leaving out what is not wanted, or may ignore these bits. */

/* Report `TIME` tokens and events. */
#define PTFRAME_WANTS_TIME (UINT32_C(1) << 0)
/* Report `CYCLES` tokens. */
#define PTFRAME_WANTS_CYCLES (UINT32_C(1) << 1)
/* Report `CLOCK` tokens and events, which the host uses to sample by time. */
#define PTFRAME_WANTS_CLOCK (UINT32_C(1) << 2)
/* Report `SYNC`, `FREQUENCY`, `EXECUTION_STOP` and the three `SLEEP_*` events. */
#define PTFRAME_WANTS_POWER (UINT32_C(1) << 3)
/* Report `PAYLOAD` events. */
#define PTFRAME_WANTS_PAYLOADS (UINT32_C(1) << 4)
/* Report `TRANSACTION` events. */
#define PTFRAME_WANTS_TRANSACTIONS (UINT32_C(1) << 5)
/* Report `CONTROL_FLOW` and `INTERRUPT_FLAG` events. */
#define PTFRAME_WANTS_INTERRUPTS (UINT32_C(1) << 6)
/* Report `SAMPLE` events. */
#define PTFRAME_WANTS_SAMPLES (UINT32_C(1) << 7)
/* Report `LOG` events (`--itrace=d`). */
#define PTFRAME_WANTS_LOG (UINT32_C(1) << 8)
/* Do not walk the code, and report only the addresses that the trace holds (`--itrace=q`). */
#define PTFRAME_WANTS_QUICK (UINT32_C(1) << 9)
/* Report only the addresses at sync points (`--itrace=qq`). */
#define PTFRAME_WANTS_QUICKER (UINT32_C(1) << 10)
/* Decode as if the trace had no timestamps (`--itrace=Z`). */
#define PTFRAME_WANTS_TIMELESS (UINT32_C(1) << 11)
/* Treat the trace's timestamps as the kernel's time, where the plugin would otherwise set
 * `FOREIGN_CLOCK` (`--itrace=T`). */
#define PTFRAME_WANTS_TRUST_TIMESTAMPS (UINT32_C(1) << 12)

/* ---- The flow of execution ---- */

/* A run of consecutive instructions, and how it ended. `spec/flow.md` lists every case. */
typedef struct ptframe_edge {
    /* The address of the run's first instruction. */
    uint64_t start;
    /* The address just past the run's last instruction. It is less than 4 GiB after `start`. */
    uint64_t end;
    /* The address at which execution went on, or 0 if that is not traced. */
    uint64_t target;
    /* The number of instructions in the run, with its branch. It is at most 2^24, and at most the
     * run's length in bytes. */
    uint32_t instructions;
    /* How the run ended: bits from `PTFRAME_BRANCH_*`. */
    uint32_t flags;
    /* The address space of the run. */
    uint32_t space;
    /* The address space of `target`. */
    uint32_t target_space;
    /* The length in bytes of the branch that ends the run, or 0 if no branch instruction ends it.
     * The branch's address is `end - last_length`. */
    uint8_t last_length;
    /* The run's instruction set. The plugin chooses the numbers, and the host only passes them
     * back. 0 must mean the plugin's usual instruction set, because the host passes 0 when it does
     * not know. */
    uint8_t isa;
    /* The exception level of the run: 0 to 3, one that the plugin names, or `NO_LEVEL`. */
    uint8_t level;
    /* The exception level at `target`: 0 to 3, one that the plugin names, or `NO_LEVEL`. */
    uint8_t target_level;
    /* Must be 0. */
    uint32_t reserved;
} ptframe_edge;

/* The flags of an edge. The low 16 bits are perf's `PERF_IP_FLAG_*`. */

/* The run ends in a branch of any kind, taken or not. The other flags say which kind. */
#define PTFRAME_BRANCH_BRANCH (UINT32_C(1) << 0)
/* The branch is a call. The host pushes the edge's `end` on the call stack. */
#define PTFRAME_BRANCH_CALL (UINT32_C(1) << 1)
/* The branch is a return. */
#define PTFRAME_BRANCH_RETURN (UINT32_C(1) << 2)
/* The branch is conditional. `TAKEN` says which way it went. */
#define PTFRAME_BRANCH_CONDITIONAL (UINT32_C(1) << 3)
/* With `CALL`, the branch is a system call. With `RETURN`, it is the return from one. */
#define PTFRAME_BRANCH_SYSCALL (UINT32_C(1) << 4)
/* No instruction caused the transfer of control, as with a hardware interrupt. */
#define PTFRAME_BRANCH_ASYNC (UINT32_C(1) << 5)
/* With `CALL`, the branch is an interrupt or an exception. With `RETURN`, it is the return from
 * one. */
#define PTFRAME_BRANCH_INTERRUPT (UINT32_C(1) << 6)
/* A hardware transaction aborted, and `target` is its abort handler. */
#define PTFRAME_BRANCH_TRANSACTION_ABORT (UINT32_C(1) << 7)
/* Tracing begins at `target`. */
#define PTFRAME_BRANCH_TRACE_BEGIN (UINT32_C(1) << 8)
/* Tracing ends with this edge. */
#define PTFRAME_BRANCH_TRACE_END (UINT32_C(1) << 9)
/* The edge ran inside a hardware transaction. */
#define PTFRAME_BRANCH_IN_TRANSACTION (UINT32_C(1) << 10)
/* With `CALL`, the branch enters a virtual machine's guest. */
#define PTFRAME_BRANCH_VM_ENTRY (UINT32_C(1) << 11)
/* With `CALL`, the branch leaves a virtual machine's guest. */
#define PTFRAME_BRANCH_VM_EXIT (UINT32_C(1) << 12)
/* The edge ran with interrupts disabled. */
#define PTFRAME_BRANCH_INTERRUPTS_DISABLED (UINT32_C(1) << 13)
/* The branch enabled or disabled interrupts. */
#define PTFRAME_BRANCH_INTERRUPTS_TOGGLED (UINT32_C(1) << 14)
/* The mask of the flags that perf defines. The flags above it are ptframe's own. */
#define PTFRAME_BRANCH_PERF_BITS UINT32_C(0xffff)
/* With `TRACE_END`, the run's last instruction did not branch. `TAKEN` is set only so that the end
 * of the trace gives a sample. */
#define PTFRAME_BRANCH_FALLS_THROUGH (UINT32_C(1) << 26)
/* The edge gives no branch sample, because perf has none for it. It counts everywhere else. */
#define PTFRAME_BRANCH_NO_SAMPLE (UINT32_C(1) << 27)
/* The branch is a jump whose target came from a register or from memory. perf flags Arm's indirect
 * jumps as `RETURN`, and this tells them from real returns. */
#define PTFRAME_BRANCH_INDIRECT_JUMP (UINT32_C(1) << 28)
/* The CPU predicted the branch correctly. If the trace does not say, set neither this nor
 * `MISPREDICTED`. */
#define PTFRAME_BRANCH_PREDICTED (UINT32_C(1) << 29)
/* The CPU mispredicted the branch. */
#define PTFRAME_BRANCH_MISPREDICTED (UINT32_C(1) << 30)
/* The edge ends in a transfer of control, and so gives a branch sample. */
#define PTFRAME_BRANCH_TAKEN (UINT32_C(1) << 31)

/* The kinds of token. A token is a 32-bit word with its kind in the top two bits and a number `n`
 * in the other 30. */

/* The mask of a token's kind. */
#define PTFRAME_TOKEN_KIND (UINT32_C(3) << 30)
/* The mask of a token's number, and so the highest number. */
#define PTFRAME_TOKEN_NUMBER UINT32_C(0x3fffffff)
/* The edge or path with step number `n` ran. This kind is 0, so a step is its own token. */
#define PTFRAME_TOKEN_STEP UINT32_C(0)
/* The current time advances by `n` ticks. The next edge ends at the new time, and so does all that
 * follows until the time changes again. */
#define PTFRAME_TOKEN_TIME (UINT32_C(1) << 30)
/* `n` more cycles have passed by the end of the next edge. */
#define PTFRAME_TOKEN_CYCLES (UINT32_C(2) << 30)
/* Before the next edge starts, a timing packet set the hardware's clock to `n` ticks after the
 * current time. The host uses this to sample by time. The current time does not change. */
#define PTFRAME_TOKEN_CLOCK (UINT32_C(3) << 30)

/* ---- Events ---- */

/* Something that happened between two edges, at the stream's current time. */
typedef struct ptframe_event {
    /* The kind of event: one of `PTFRAME_EVENT_*`. The host skips kinds that it does not know. */
    uint32_t kind;
    /* The `PTFRAME_BRANCH_*` flags to print with the event. */
    uint32_t flags;
    /* The address of the instruction that the event is about, or 0. */
    uint64_t address;
    /* The address to print in the sample's `addr` field, or 0. */
    uint64_t target;
    /* The address space of `address` and `target`. An event with no address may use space 0. */
    uint32_t space;
    /* Must be 0. */
    uint32_t reserved;
    /* Three words whose meaning depends on `kind`. Unused ones are 0. */
    uint64_t values[3];
    /* Bytes whose meaning depends on `kind`, or empty. The host copies them during the call. */
    ptframe_bytes data;
} ptframe_event;

/* The kinds of event, and what each means by `values` and `data`. */

/* What follows ran as the actor `values[0]`, which comes from a `ptframe_scope`. Each segment
 * reports one before its first edge. */
#define PTFRAME_EVENT_ENTER UINT32_C(0)
/* Sets the current time to `values[0]` ticks. Each segment of a timed trace starts with one. */
#define PTFRAME_EVENT_TIME UINT32_C(1)
/* A timing packet set the hardware's clock to `values[0]` ticks. This is a `CLOCK` token with an
 * absolute time. */
#define PTFRAME_EVENT_CLOCK UINT32_C(2)
/* The decoder lost track of execution at `address`. `values[0]` is one of `PTFRAME_ERROR_*`, and
 * `values[1]` is the offset in the stream. `data` may hold a message that replaces the usual
 * one. */
#define PTFRAME_EVENT_ERROR UINT32_C(3)
/* `values[1]` bytes of trace were not decoded, because of an error of kind `values[0]` at
 * `address`. */
#define PTFRAME_EVENT_SKIPPED UINT32_C(4)
/* What follows does not continue what came before, as between two snapshots. The host starts new
 * call stacks. `values[0]` is 1 if the loss is counted elsewhere: by an AUX record, or by the next
 * `RESTART`, which this one announces at the start of a hole. */
#define PTFRAME_EVENT_RESTART UINT32_C(5)
/* The instruction at `address` ran, but those before and after it are unknown. `values[0]` is its
 * instruction set, as in an edge's `isa`. */
#define PTFRAME_EVENT_INSTRUCTION UINT32_C(6)
/* The trace has a sync point at offset `values[0]` of the stream. perf calls this `psb`. */
#define PTFRAME_EVENT_SYNC UINT32_C(7)
/* The core's frequency (perf's `cbr`). `values` holds the core-to-bus ratio, the frequency in kHz,
 * and the highest ratio without turbo. The host drops repeats. */
#define PTFRAME_EVENT_FREQUENCY UINT32_C(8)
/* Software asked the CPU to sleep (perf's `mwait`). `values[0]` holds the hints and extensions,
 * laid out as in Intel's MWAIT packet. */
#define PTFRAME_EVENT_SLEEP_REQUEST UINT32_C(9)
/* The CPU went to sleep (perf's `pwre`). `values[0]` holds the sleep state, laid out as in Intel's
 * PWRE packet. */
#define PTFRAME_EVENT_SLEEP_ENTRY UINT32_C(10)
/* Execution stopped (perf's `exstop`). `values[0]` is 1 if `address` is the exact instruction, and
 * otherwise 0. */
#define PTFRAME_EVENT_EXECUTION_STOP UINT32_C(11)
/* The CPU woke up (perf's `pwrx`). `values[0]` holds the sleep states and the reason for waking,
 * laid out as in Intel's PWRX packet. */
#define PTFRAME_EVENT_SLEEP_EXIT UINT32_C(12)
/* The program wrote the word `values[0]` to the trace (perf's `ptwrite`). `values[1]` is 1 if
 * `address` is the exact instruction, and otherwise 0. */
#define PTFRAME_EVENT_PAYLOAD UINT32_C(13)
/* A hardware transaction began (`flags` has `IN_TRANSACTION`), aborted (`flags` has
 * `TRANSACTION_ABORT`) or committed (neither). */
#define PTFRAME_EVENT_TRANSACTION UINT32_C(14)
/* An interrupt or a similar event occurred (perf's `evt`). `values` holds its type, its vector, and
 * 1 if `address` is the exact instruction. `data` holds pairs of little-endian 64-bit words: a type
 * and its payload. */
#define PTFRAME_EVENT_CONTROL_FLOW UINT32_C(15)
/* The interrupt flag became `values[0]` (perf's `iflag`). `values[1]` is 1 if a branch, to
 * `target`, changed it. */
#define PTFRAME_EVENT_INTERRUPT_FLAG UINT32_C(16)
/* The hardware took a sample of the perf event `attrs[values[0]]` at `address`. `data` holds pairs
 * of little-endian 64-bit words: a key from `PTFRAME_SAMPLE_KEY_*` and its value. */
#define PTFRAME_EVENT_SAMPLE UINT32_C(17)
/* `data` holds lines for the decoder's log (`--itrace=d`). */
#define PTFRAME_EVENT_LOG UINT32_C(18)
/* `data` holds one line for the user. The host shows it once, however often it is reported. */
#define PTFRAME_EVENT_NOTE UINT32_C(19)
/* The running guest's clock is `values[0]` ticks ahead of the trace's, modulo 2^64. `values[1]` is
 * a number that identifies the guest's virtual CPU. */
#define PTFRAME_EVENT_GUEST_CLOCK UINT32_C(20)
/* Trace is missing here because of an error of kind `values[0]`, of which a record or an earlier
 * `ERROR` already tells. The host marks the gap, but does not print or count it again. */
#define PTFRAME_EVENT_GAP UINT32_C(21)

/* The kinds of trace error, for `ERROR` and `SKIPPED` events. The numbers are those that perf uses
 * for Intel PT. */

/* The decoder itself is at fault. */
#define PTFRAME_ERROR_INTERNAL UINT64_C(2)
/* The trace has bytes that are not a valid packet. */
#define PTFRAME_ERROR_BAD_PACKET UINT64_C(3)
/* There is no instruction at the event's address, usually because a file is missing. */
#define PTFRAME_ERROR_NO_CODE UINT64_C(5)
/* The trace does not match the program's code. */
#define PTFRAME_ERROR_MISMATCH UINT64_C(6)
/* The hardware dropped trace. */
#define PTFRAME_ERROR_OVERFLOW UINT64_C(7)
/* Software dropped trace, for example because a buffer was full. */
#define PTFRAME_ERROR_LOST_DATA UINT64_C(8)
/* The error is of none of the other kinds. */
#define PTFRAME_ERROR_UNKNOWN UINT64_C(9)
/* The decoder is in a loop of code that consumes no trace, and so would never leave it. */
#define PTFRAME_ERROR_ENDLESS_LOOP UINT64_C(10)
/* A word that the program wrote to the trace in pieces cannot be put together. */
#define PTFRAME_ERROR_BROKEN_PAYLOAD UINT64_C(11)

/* The keys in the data of a `SAMPLE` event. */

/* The sample's time in ticks, which is used in place of the current time. */
#define PTFRAME_SAMPLE_KEY_TIME UINT64_C(1)
/* The address of the data that the instruction accessed (`PERF_SAMPLE_ADDR`). */
#define PTFRAME_SAMPLE_KEY_DATA_ADDRESS UINT64_C(2)
/* The cost of the access, such as its latency in cycles (`PERF_SAMPLE_WEIGHT`). */
#define PTFRAME_SAMPLE_KEY_WEIGHT UINT64_C(3)
/* The latency of the whole instruction (perf's `ins_lat`). The host keeps the low 16 bits. */
#define PTFRAME_SAMPLE_KEY_INSTRUCTION_LATENCY UINT64_C(4)
/* Where in the memory hierarchy the data came from (`PERF_SAMPLE_DATA_SRC`). */
#define PTFRAME_SAMPLE_KEY_DATA_SOURCE UINT64_C(5)
/* Why a transaction aborted (`PERF_SAMPLE_TRANSACTION`). */
#define PTFRAME_SAMPLE_KEY_TRANSACTION UINT64_C(6)
/* Whether the registers are those of 32-bit or 64-bit code (`PERF_SAMPLE_REGS_ABI_*`). */
#define PTFRAME_SAMPLE_KEY_REGISTER_ABI UINT64_C(7)
/* The source address of an entry in the sample's branch stack. An entry is `BRANCH_SOURCE`,
 * `BRANCH_TARGET` and `BRANCH_FLAGS`, in that order. The newest entry comes first. */
#define PTFRAME_SAMPLE_KEY_BRANCH_SOURCE UINT64_C(8)
/* The target address of an entry in the branch stack. */
#define PTFRAME_SAMPLE_KEY_BRANCH_TARGET UINT64_C(9)
/* The flags of an entry in the branch stack, laid out as perf's `branch_flags`. */
#define PTFRAME_SAMPLE_KEY_BRANCH_FLAGS UINT64_C(10)
/* The first key for registers. The register that perf numbers `n`, which must be below 64, has the
 * key `REGISTER + n`. */
#define PTFRAME_SAMPLE_KEY_REGISTER UINT64_C(64)

/* ---- What a plugin may ask of the host ---- */

/* What the trace says about the state of a CPU. From it, the host works out which thread runs. Most
 * fields have a value for "unknown" that is not 0. */
typedef struct ptframe_context {
    /* The time in ticks, or 0 if unknown. The host ignores it in a trace without times. */
    uint64_t time;
    /* The index of the input buffer that is being decoded, or `NONE`. The host needs it for trace
     * inside a sample, which belongs to that sample's thread. */
    uint32_t buffer;
    /* The id of the trace source to show in `--format ranges`, or `NONE` for the stream's id. */
    uint32_t source;
    /* The CPU, or -1 for the stream's. */
    int32_t cpu;
    /* The thread that the trace names, or -1. With -1, the host takes the stream's thread, or the
     * one that the recording's context switches put on the CPU at `time`. */
    int32_t tid;
    /* Any of `GUEST`, `AT_SWITCH` and `GUEST_TID`. */
    uint32_t flags;
    /* The Arm exception level. With `NO_LEVEL`, the host tells kernel from user space by
     * address. */
    uint8_t level;
    /* The exception level from which level 0 was last entered, or `NO_LEVEL`. It tells a guest's
     * user space from that of the machine that hosts it. */
    uint8_t outer_level;
    /* The exception level of the kernel that hosts the guests, or `NO_LEVEL` if the trace does not
     * say. */
    uint8_t host_level;
    /* The Arm security state: 0 non-secure, 1 secure, 2 realm, 3 root, or `NO_LEVEL` if unknown. */
    uint8_t security;
} ptframe_context;

/* The CPU runs a virtual machine's guest, as in x86 non-root operation. `tid` is then the thread
 * that runs the virtual CPU. */
#define PTFRAME_CONTEXT_GUEST UINT32_C(1)
/* The kernel is switching threads. The host takes the incoming thread of the context switch that is
 * nearest in time. With `GUEST` and a `level` it is the guest's kernel that switches, and the
 * scope's `until` is the time from which the guest's records show the new thread. */
#define PTFRAME_CONTEXT_AT_SWITCH UINT32_C(2)
/* The trace names the guest's own thread. Its id is in `flags`, from `GUEST_TID_SHIFT` up. */
#define PTFRAME_CONTEXT_GUEST_TID UINT32_C(4)
/* The lowest bit of the id that comes with `GUEST_TID`. Linux's ids have at most 22 bits. */
#define PTFRAME_CONTEXT_GUEST_TID_SHIFT UINT32_C(8)

/* The thread and the address spaces that the host found for a context.
 *
 * An address space is a number that stands for one state of a memory map. Its contents never
 * change, so decoded code may be cached by space and address. */
typedef struct ptframe_scope {
    /* The time in ticks from which this scope no longer holds. Call `resolve` again when the time
     * reaches it. It is 2^64 - 1 if the scope does not expire. */
    uint64_t until;
    /* The lowest address in `high_space`. It typically divides user space from the kernel. */
    uint64_t split;
    /* The address space of addresses below `split`. */
    uint32_t low_space;
    /* The address space of addresses from `split` up. */
    uint32_t high_space;
    /* The host's number for this thread on this CPU, to be reported in an `ENTER` event. */
    uint32_t actor;
    /* The thread's id on the traced machine itself, never that of a guest's thread, or -1. */
    int32_t tid;
} ptframe_scope;

/* A contiguous region of the traced program's code. */
typedef struct ptframe_code {
    /* The address of the first byte. If there is no code, it is the address that was asked for. */
    uint64_t start;
    /* The whole region, at any alignment. It is empty if there is no code. */
    ptframe_bytes bytes;
    /* The name that the recording gives the mapped file, or empty. */
    ptframe_text file;
    /* The offset of `start` in that file. */
    uint64_t file_offset;
    /* Whether this is 32-bit or 64-bit code: 32, 64, or 0 if unknown. */
    uint32_t bitness;
    /* Always 0. */
    uint32_t reserved;
} ptframe_code;

/* The functions that a plugin calls during `decode`. The table is valid only during that call, and
 * only on its thread. */
typedef struct ptframe_host_table {
    /* The host's state, to be passed as the first argument of every function below. */
    void *handle;
    /* Finds the thread that runs in a context, and its address spaces. It has no effect on the
     * output. */
    ptframe_scope (*resolve)(void *handle, const ptframe_context *context);
    /* Returns the region of code that holds an address. Its bytes are valid until `decode`
     * returns. */
    ptframe_code (*code)(void *handle, uint32_t space, uint64_t address);
    /* Returns the step number of an edge. Equal edges get equal steps. A step is valid until the
     * instance is closed, and in all workers unless the plugin sets `STEPS_STAY_IN_WORKER`. */
    uint32_t (*edge)(void *handle, const ptframe_edge *edge);
    /* Returns the step number of a path: 1 to `MAX_PATH_EDGES` edges that ran in a row, given by
     * their steps. A path cannot hold other paths. */
    uint32_t (*path)(void *handle, ptframe_u32s edges);
    /* Reports a batch of tokens, in the order in which things happened. */
    void (*tokens)(void *handle, ptframe_u32s tokens);
    /* Reports an event, which comes after all the tokens reported so far. */
    void (*event)(void *handle, const ptframe_event *event);
    /* Returns the table of the extension with this id, or null if the host does not have it. */
    const void *(*extension)(void *handle, ptframe_text id);
} ptframe_host_table;

/* ---- The host's extension for shared code ---- */

/* The id of the extension. */
#define PTFRAME_SHARED_CODE_ID "ptframe.shared-code.1"
/* The bit that is set in the number of every shared space, and of no other. */
#define PTFRAME_SHARED_SPACE (UINT32_C(1) << 31)
/* The lowest address to which code is relocated. All such code lies less than 2^47 above it. */
#define PTFRAME_RELOCATED_START (UINT64_C(1) << 56)

/* A range of addresses in one space, and where its code is in a shared one. */
typedef struct ptframe_shared_region {
    /* The first address of the range. */
    uint64_t start;
    /* The address after the range. */
    uint64_t end;
    /* What is added to an address to get its address in `space`, modulo 2^64. */
    uint64_t bias;
    /* The shared space, or the one that was asked about if the range is not shared. */
    uint32_t space;
    /* Always 0. */
    uint32_t reserved;
} ptframe_shared_region;

/* The table of the extension. */
typedef struct ptframe_shared_code_table {
    /* Returns the region around an address of a space that came from a scope. `handle` is that of
     * the host's own table. It has no effect on the output. */
    ptframe_shared_region (*region)(void *handle, uint32_t space, uint64_t address);
} ptframe_shared_code_table;

/* ---- The extensions for a plugin's own samples (spec/samples.md) ---- */

/* The id of the plugin's `ptframe_sample_kinds_table`. */
#define PTFRAME_SAMPLE_KINDS_ID "ptframe.sample-kinds.1"
/* The id of the host's `ptframe_samples_table`. */
#define PTFRAME_SAMPLES_ID "ptframe.samples.1"
/* The most kinds of sample that a plugin can declare. */
#define PTFRAME_MAX_SAMPLE_KINDS 32
/* The letters of `--itrace` that can ask for a kind of sample. */
#define PTFRAME_SAMPLE_LETTERS "abfimoptwxyIM"

/* A kind of sample, which users see as an event with this name. */
typedef struct ptframe_sample_kind {
    /* The event's name, made like a plugin's name. */
    ptframe_text name;
    /* The names of a sample's `values`, made like a plugin's name. An unused one is empty. */
    ptframe_text value_names[3];
    /* `PTFRAME_SAMPLE_KIND_*` bits. */
    uint32_t flags;
    /* The one of `PTFRAME_SAMPLE_LETTERS` that asks for it. */
    uint8_t letter;
    /* Must be 0. */
    uint8_t reserved[3];
} ptframe_sample_kind;

/* It is shown if the user gives no `--itrace`. */
#define PTFRAME_SAMPLE_KIND_DEFAULT (UINT32_C(1) << 0)
/* With `--itrace=iNi`, the host shows every Nth of a stream's samples of this kind. With a period
 * in another unit, it shows none. */
#define PTFRAME_SAMPLE_KIND_PERIODIC (UINT32_C(1) << 1)
/* `report` has a column for it. */
#define PTFRAME_SAMPLE_KIND_REPORTED (UINT32_C(1) << 2)
/* It is like the events that perf makes of SPE: its text has no `values` and no flags, and
 * `--itrace=s` skips none. */
#define PTFRAME_SAMPLE_KIND_HARDWARE (UINT32_C(1) << 3)
/* Its `addr` is the sample's `data_address`. */
#define PTFRAME_SAMPLE_KIND_DATA_ADDRESS (UINT32_C(1) << 8)
/* Its `addr` is the sample's `target`. If a kind has both flags, this one counts. */
#define PTFRAME_SAMPLE_KIND_TARGET (UINT32_C(1) << 9)
/* It has the sample's `physical_address`. */
#define PTFRAME_SAMPLE_KIND_PHYSICAL_ADDRESS (UINT32_C(1) << 10)
/* It has the sample's `data_source`. */
#define PTFRAME_SAMPLE_KIND_DATA_SOURCE (UINT32_C(1) << 11)
/* It has the sample's `weight`. */
#define PTFRAME_SAMPLE_KIND_WEIGHT (UINT32_C(1) << 12)

/* What the hardware has observed of one instruction. It may be a sample of several kinds at once. */
typedef struct ptframe_sample {
    /* Its time in ticks, which becomes the current time, or 0 for the current time. */
    uint64_t time;
    /* The address of the instruction. */
    uint64_t address;
    /* Where a branch went, or 0. */
    uint64_t target;
    /* The virtual address of the data, or 0. */
    uint64_t data_address;
    /* The physical address of the data, or 0. */
    uint64_t physical_address;
    /* Where the data came from, as perf's `data_src`. */
    uint64_t data_source;
    /* Its cost, such as a latency in cycles. */
    uint64_t weight;
    /* The numbers that its kinds name. */
    uint64_t values[3];
    /* Bit `n` is set if it is of the kind with index `n`. At least one must be. */
    uint32_t kinds;
    /* The `PTFRAME_BRANCH_*` flags, if it is a branch. Without `TAKEN`, it fell through. */
    uint32_t flags;
    /* The address space of `address`. */
    uint32_t space;
    /* The address space of `target`. */
    uint32_t target_space;
    /* The address space of `data_address`. */
    uint32_t data_space;
    /* The privilege level, as in an edge. */
    uint8_t level;
    /* The instruction set, as in an edge. */
    uint8_t isa;
    /* Must be 0. */
    uint8_t reserved[2];
} ptframe_sample;

PTFRAME_SLICE(ptframe_sample_kinds, ptframe_sample_kind);
PTFRAME_SLICE(ptframe_samples, ptframe_sample);

/* The plugin's table. */
typedef struct ptframe_sample_kinds_table {
    /* Returns the kinds of sample that an instance reports. They stay valid until `close`. */
    ptframe_sample_kinds (*kinds)(const void *instance);
} ptframe_sample_kinds_table;

/* The host's table. */
typedef struct ptframe_samples_table {
    /* Reports samples of the current actor, in order. `handle` is that of the host's own table. */
    void (*samples)(void *handle, ptframe_samples samples);
} ptframe_samples_table;

/* ---- The extension that describes a plugin's machine (spec/architecture.md) ---- */

/* The id of the plugin's `ptframe_architecture_table`. */
#define PTFRAME_ARCHITECTURE_ID "ptframe.architecture.1"
/* A guest's levels are those of the host plus this, if the plugin has named them. */
#define PTFRAME_GUEST_LEVELS 4
/* The most levels that a plugin can name. */
#define PTFRAME_MAX_LEVELS 8

/* What an instruction does to the flow. */
typedef struct ptframe_instruction {
    /* The target of a direct branch, or 0. */
    uint64_t target;
    /* Its length in bytes, or 0 if there is no instruction. */
    uint32_t length;
    /* The kind of branch, as an edge's flags without `TAKEN`, or 0. */
    uint32_t flags;
} ptframe_instruction;

PTFRAME_SLICE(ptframe_texts, ptframe_text);

/* The plugin's table. Its functions return a status, and either may be null. */
typedef struct ptframe_architecture_table {
    /* The name of each level by its number. A number that is not used has an empty one. Without
     * any, the names are Arm's. */
    ptframe_texts levels;
    /* Describes the instruction at the start of `code`, or leaves `*instruction` as it is. */
    uint32_t (*classify)(const void *instance, uint8_t isa, uint64_t address, ptframe_bytes code,
                         ptframe_instruction *instruction, ptframe_writer *error);
    /* Like the `disassemble` of the plugin's own table, but it knows the recording. */
    uint32_t (*disassemble)(const void *instance, uint8_t isa, uint32_t syntax, uint64_t address,
                            ptframe_bytes code, ptframe_writer *out, ptframe_writer *error);
} ptframe_architecture_table;

/* ---- The plugin ---- */

/* A plugin's name, and the recordings and options that it accepts. */
typedef struct ptframe_info {
    /* The plugin's name: a lower-case letter, then up to 63 lower-case letters, digits and
     * hyphens. */
    ptframe_text name;
    /* The plugin's version, as one line for people to read. */
    ptframe_text version;
    /* What the plugin decodes, as one line for people to read. */
    ptframe_text summary;
    /* The AUXTRACE_INFO types that the plugin decodes. The list never holds 0, and may be empty in
     * a plugin that decodes only raw trace. */
    ptframe_u32s auxtrace_types;
    /* The keys that the user may give with `--option`. The value of each is one line of help. */
    ptframe_properties options;
} ptframe_info;

/* What a plugin found out about a recording when it opened it. */
typedef struct ptframe_description {
    /* The conversion from ticks to nanoseconds. The host needs it for a timed trace, and for
     * sampling periods in units of time. */
    ptframe_clock clock;
    /* The kinds of event that can occur in this recording: bit `n` stands for kind `n`. The kinds
     * from `SYNC` to `INTERRUPT_FLAG` give samples only if their bit is set. */
    uint64_t events;
    /* The index in the input's `attrs` of the perf event that recorded the trace, or `NONE`. */
    uint32_t attr;
    /* Facts about the trace and the plugin: `TIMED` and the bits that follow it. */
    uint32_t flags;
} ptframe_description;

/* The trace has times. The host merges the streams by them, and uses them to look up threads and
 * memory maps. */
#define PTFRAME_DESCRIPTION_TIMED (UINT32_C(1) << 0)
/* A `CYCLES` token is exact for the edge that follows it. Without this flag, it is an estimate that
 * holds until the next such token. */
#define PTFRAME_DESCRIPTION_CYCLE_ACCURATE (UINT32_C(1) << 1)
/* The samples that the host makes from the trace show their CPU. */
#define PTFRAME_DESCRIPTION_SHOWS_CPU (UINT32_C(1) << 2)
/* The trace can count cycles, so `--itrace=y` applies. */
#define PTFRAME_DESCRIPTION_COUNTS_CYCLES (UINT32_C(1) << 3)
/* The trace's times are not on the kernel's clock. The host merges the streams by them, but looks
 * up threads and memory maps as it does without `TIMED`. */
#define PTFRAME_DESCRIPTION_FOREIGN_CLOCK (UINT32_C(1) << 4)
/* The host prints only the first two `NO_CODE` errors for each missing file, as perf does for Intel
 * PT. */
#define PTFRAME_DESCRIPTION_BRIEF_ABOUT_MISSING_FILES (UINT32_C(1) << 5)
/* The plugin uses each step only with the worker that defined it. The host may then number each
 * worker's steps separately, which needs no lock. */
#define PTFRAME_DESCRIPTION_STEPS_STAY_IN_WORKER (UINT32_C(1) << 6)
/* The plugin reports a `GAP` wherever an AUX record says that the buffer was full. Without this
 * flag, the host puts that gap at the time of the record. */
#define PTFRAME_DESCRIPTION_MARKS_FULL_BUFFERS (UINT32_C(1) << 7)
/* The plugin reports no edges, only samples of its own. The host then makes no samples of branches
 * or instructions, and no call stacks. */
#define PTFRAME_DESCRIPTION_NO_FLOW (UINT32_C(1) << 8)

/* The trace of one CPU or one thread. Offsets in it run from 0 to `length`, and only the plugin
 * knows what they mean. */
typedef struct ptframe_stream {
    /* The offset of the stream's end. It should be about the number of bytes of trace, because the
     * host sizes segments and shows progress by it. */
    uint64_t length;
    /* The number that names the stream in `--format ranges`. */
    uint32_t id;
    /* The traced CPU, or -1 if the stream is not that of one CPU. */
    int32_t cpu;
    /* The traced thread, or -1 if the stream is not that of one thread. */
    int32_t tid;
    /* Must be 0. */
    uint32_t reserved;
} ptframe_stream;

/* A place in a stream where decoding can start, so that the host can split the stream there. */
typedef struct ptframe_sync_point {
    /* The offset in the stream, which is less than the stream's length. */
    uint64_t offset;
    /* The time there in ticks, or 0 if unknown. Nothing after the sync point is earlier, and
     * nothing before it is later. */
    uint64_t time;
    /* The index of the input buffer that holds the sync point, or `NONE`. */
    uint32_t buffer;
    /* Must be 0. */
    uint32_t reserved;
} ptframe_sync_point;

/* The part of a stream that one call of `decode` reports.
 *
 * The segments of a stream, one after another, must report the same as the stream decoded whole. To
 * achieve that, a plugin may read before `start` and past `end`. */
typedef struct ptframe_segment {
    /* The offset at which the segment starts: 0, or that of a sync point. */
    uint64_t start;
    /* The offset just past the segment: that of a sync point, or the stream's length. */
    uint64_t end;
    /* The index of the stream in the array that `open` returned. */
    uint32_t stream;
    /* Always 0. */
    uint32_t reserved;
} ptframe_segment;

PTFRAME_SLICE(ptframe_streams, ptframe_stream);

/* The results of the table's functions. With any but `OK`, the function also writes a message to
 * its `error` writer. */

/* The function did its work. */
#define PTFRAME_STATUS_OK UINT32_C(0)
/* The function could not do its work. */
#define PTFRAME_STATUS_FAILED UINT32_C(1)
/* The function caught a bug of its own, such as a Rust panic. */
#define PTFRAME_STATUS_PANICKED UINT32_C(2)

/* The styles of disassembly. A plugin treats one that it does not know as `USUAL`. */

/* The syntax that is usual on Linux: AT&T's for x86. */
#define PTFRAME_SYNTAX_USUAL UINT32_C(0)
/* The CPU vendor's syntax, where that differs: Intel's for x86. */
#define PTFRAME_SYNTAX_VENDOR UINT32_C(1)

/* A plugin's name and functions. Only `open`, `close` and `decode` are required, and the others may
 * be null. All but `close` may be called from many threads at once. */
typedef struct ptframe_plugin_table {
    /* Must be `ABI_VERSION`. */
    uint32_t abi_version;
    /* The size of this table in bytes: 160. */
    uint32_t size;
    /* The plugin's name, and the recordings and options that it accepts. */
    ptframe_info info;
    /* Reads a recording's settings, and sets `*instance`, `*description` and `*streams`. The array
     * of streams must stay valid until `close`. */
    uint32_t (*open)(const ptframe_input *input, void **instance, ptframe_description *description,
                     ptframe_streams *streams, ptframe_writer *error);
    /* Frees an instance. It is not called after an `open` that failed. */
    void (*close)(void *instance);
    /* Sets `*found` to the first sync point at or after the offset `from`, or leaves it unchanged
     * if there is none. Without this function, each stream is one segment. */
    uint32_t (*next_sync)(const void *instance, const ptframe_input *input, uint32_t stream,
                          uint64_t from, ptframe_sync_point *found, ptframe_writer *error);
    /* Decodes one segment, and reports it through `host`. `*worker` is null at a thread's first
     * call. The plugin may store a pointer to its caches there, and gets it back in that thread's
     * next call. */
    uint32_t (*decode)(const void *instance, void **worker, const ptframe_input *input,
                       const ptframe_segment *segment, const ptframe_host_table *host,
                       ptframe_writer *error);
    /* Frees what `decode` stored in `*worker`. It is required if `decode` stores anything there. */
    void (*free_worker)(void *worker);
    /* Writes the packets of the input buffer with index `buffer` as lines of text. If `buffer` is
     * `NONE`, it writes the contents of AUXTRACE_INFO. */
    uint32_t (*dump)(const void *instance, const ptframe_input *input, uint32_t buffer,
                     ptframe_writer *out, ptframe_writer *error);
    /* Sets `*length` to the length in bytes of the instruction at the start of `code`, or leaves it
     * 0 if there is none. `isa` is as in an edge. */
    uint32_t (*instruction_length)(uint8_t isa, ptframe_bytes code, uint32_t *length,
                                   ptframe_writer *error);
    /* Writes the instruction at the start of `code`, without a line end, or nothing if there is
     * none. `syntax` is one of `PTFRAME_SYNTAX_*`. */
    uint32_t (*disassemble)(uint8_t isa, uint32_t syntax, uint64_t address, ptframe_bytes code,
                            ptframe_writer *out, ptframe_writer *error);
    /* Returns the table of the extension with this id, or null if the plugin does not have it. */
    const void *(*extension)(ptframe_text id);
} ptframe_plugin_table;

/* The one function that a plugin exports. The table must last until the process ends. */
__attribute__((visibility("default"))) const ptframe_plugin_table *ptframe_plugin_v1(void);

/* ---- The layout, which no compiler option may change ---- */

#define PTFRAME_SIZE(type, bytes) static_assert(sizeof(type) == bytes, "the size of " #type)
#define PTFRAME_AT(type, field, offset) \
    static_assert(offsetof(type, field) == offset, #type "." #field)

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

PTFRAME_SIZE(ptframe_sample_kind, 72);
PTFRAME_SIZE(ptframe_sample, 104);
PTFRAME_SIZE(ptframe_instruction, 16);
PTFRAME_SIZE(ptframe_architecture_table, 32);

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
