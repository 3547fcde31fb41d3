// Filters for the tests. The first --dlarg chooses one. The declarations follow the manual perf-dlfilter.
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct sample {
    uint32_t size;
    uint16_t ins_lat, p_stage_cyc;
    uint64_t ip;
    int32_t pid, tid;
    uint64_t time, addr, id, stream_id, period, weight, transaction, insn_cnt, cyc_cnt;
    int32_t cpu;
    uint32_t flags;
    uint64_t data_src, phys_addr, data_page_size, code_page_size, cgroup;
    uint8_t cpumode, addr_correlates_sym;
    uint16_t misc;
    uint32_t raw_size;
    const uint8_t *raw_data;
    uint64_t brstack_nr;
    const struct perf_branch_entry *brstack;
    uint64_t raw_callchain_nr;
    const uint64_t *raw_callchain;
    const char *event;
    int32_t machine_pid, vcpu;
};

struct place {
    uint32_t size, symoff;
    const char *sym;
    uint64_t addr, sym_start, sym_end;
    const char *dso;
    uint8_t sym_binding, is_64_bit, is_kernel_ip;
    uint32_t buildid_size;
    const uint8_t *buildid;
    uint8_t filtered;
    const char *comm;
    void *priv;
};

struct {
    const struct place *(*resolve_ip)(void *);
    const struct place *(*resolve_addr)(void *);
    char **(*args)(void *, int *);
    int32_t (*resolve_address)(void *, uint64_t, struct place *);
    const uint8_t *(*insn)(void *, uint32_t *);
    const char *(*srcline)(void *, uint32_t *);
    struct perf_event_attr *(*attr)(void *);
    int32_t (*object_code)(void *, uint64_t, void *, uint32_t);
    void (*al_cleanup)(void *, struct place *);
    void *reserved[119];
} perf_dlfilter_fns;
#define host perf_dlfilter_fns

// Without an argument, branches within a function are dropped, as magic-trace has it.
static enum { BETWEEN_FUNCTIONS, DESCRIBE, COUNT, DROP, FAIL, FAIL_TO_START } mode;
static const char *const names[] = {"", "describe", "count", "drop", "fail", "fail-to-start"};
static struct counts { long early, hidden, late; } counts;

int start(void **data, void *context) {
    int count;
    char **arguments = host.args(context, &count);
    while (count > 0 && strcmp(arguments[0], names[mode]) != 0) mode++;
    for (int i = 1; i < count; i++) printf("argument %s\n", arguments[i]);
    if (host.resolve_ip(context) || host.attr(context)) abort();
    *data = &counts;
    return mode == FAIL_TO_START ? -5 : 0;
}

int stop(void *data, void *context) {
    struct counts *seen = data;
    if (mode == COUNT || mode == FAIL) printf("%ld early, %ld hidden, %ld late\n", seen->early, seen->hidden, seen->late);
    return 0;
}

static void print_bytes(const char *name, const uint8_t *bytes, int count) {
    printf(" %s=", name);
    for (int i = 0; i < count; i++) printf("%02x", bytes[i]);
}

static void print_place(const char *name, const struct place *place) {
    if (!place || !place->sym) return;
    printf(" %s=%s+%x@%lx(%lx-%lx,%s,binding %d,64-bit %d,kernel %d)", name, place->sym, place->symoff, place->addr,
           place->sym_start, place->sym_end, place->dso, place->sym_binding, place->is_64_bit, place->is_kernel_ip);
}

static void describe(const struct sample *sample, void *context) {
    const struct perf_event_attr *attr = host.attr(context);
    printf("# %s size=%u type=%u/%llu %s %d/%d cpu=%d time=%lu period=%lu flags=%x", sample->event, sample->size,
           attr->type, attr->config, host.resolve_ip(context)->comm, sample->pid, sample->tid, sample->cpu,
           sample->time, sample->period, sample->flags);
    printf(" ipc=%lu/%lu", sample->insn_cnt, sample->cyc_cnt);
    print_place("ip", host.resolve_ip(context));
    print_place("addr", host.resolve_addr(context));
    print_bytes("raw", sample->raw_data, sample->raw_size);
    if (sample->ip) {
        struct place next = {.size = sizeof next};
        uint32_t length;
        uint8_t code[2];
        const uint8_t *instruction = host.insn(context, &length);
        printf(" mode=%d", sample->cpumode);
        print_bytes("insn", instruction, length);
        print_bytes("code", code, host.object_code(context, sample->ip, code, sizeof code));
        if (host.resolve_address(context, sample->ip + 1, &next) == 0) print_place("next", &next);
        host.al_cleanup(context, &next);
    }
    for (uint64_t i = 0; i < sample->brstack_nr; i++) printf(" %llx>%llx", sample->brstack[i].from, sample->brstack[i].to);
    for (uint64_t i = 0; i < sample->raw_callchain_nr; i++) printf(" <%lx", sample->raw_callchain[i]);
    uint32_t line;
    const char *file = host.srcline(context, &line);
    if (file && line) printf(" line=%s:%u", file, line);
    printf("\n");
}

int filter_event_early(void *data, const struct sample *sample, void *context) {
    struct counts *seen = data;
    const struct place *from = host.resolve_ip(context), *to = host.resolve_addr(context);
    seen->early++;
    seen->hidden += from->filtered != 0;
    if (mode == FAIL && seen->early == 3) return -22;
    return mode == BETWEEN_FUNCTIONS && to && from->sym && to->sym && strcmp(from->sym, to->sym) == 0;
}

int filter_event(void *data, const struct sample *sample, void *context) {
    ((struct counts *)data)->late++;
    if (mode == DESCRIBE) describe(sample, context);
    return mode == DROP || mode == COUNT;
}
