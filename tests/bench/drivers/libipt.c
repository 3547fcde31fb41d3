/* Counts instructions with libipt's block decoder, in its fastest setting: blocks run on across direct jumps and calls,
 * and sections stay mapped, with their block caches, from one buffer to the next. */
#include "job.h"
#include <intel-pt.h>

enum { MAX_PROCESSES = 64 };

static struct pt_image *image_of(uint64_t pid) {
    static struct { uint64_t pid; struct pt_image *image; } known[MAX_PROCESSES];
    int slot = 0;
    while (slot < MAX_PROCESSES && known[slot].image && known[slot].pid != pid) slot++;
    require(slot < MAX_PROCESSES, "there are few processes");
    if (!known[slot].image) known[slot].image = pt_image_alloc(NULL);
    known[slot].pid = pid;
    return known[slot].image;
}

static uint64_t decode(const struct range *trace) {
    struct pt_config config;
    pt_config_init(&config);
    config.begin = map_range(trace);
    config.end = config.begin + trace->size;
    /* The fixtures' clocks. */
    config.mtc_freq = 3;
    config.nom_freq = 24;
    config.cpuid_0x15_eax = 1;
    config.cpuid_0x15_ebx = 100;
    struct pt_block_decoder *decoder = pt_blk_alloc_decoder(&config);
    require(decoder && !pt_blk_set_image(decoder, image_of(trace->pid)), "a decoder is made");

    uint64_t instructions = 0;
    int status = pt_blk_sync_forward(decoder);
    while (status >= 0) {
        if (status & pts_event_pending) {
            struct pt_event event;
            status = pt_blk_event(decoder, &event, sizeof event);
        } else {
            struct pt_block block;
            block.ninsn = 0;
            status = pt_blk_next(decoder, &block, sizeof block);
            instructions += block.ninsn;
        }
    }
    require(status == -pte_eos, pt_errstr(pt_errcode(status)));
    pt_blk_free_decoder(decoder);
    return instructions;
}

int main(int argc, char **argv) {
    FILE *job = open_job(argc, argv);
    struct pt_image_section_cache *sections = pt_iscache_alloc(NULL);
    pt_iscache_set_limit(sections, UINT64_C(4) << 30);
    uint64_t instructions = 0;
    struct range range;
    for (char line[4352]; fgets(line, sizeof line, job);) {
        if (parse_range(line, "code", &range)) {
            int section = pt_iscache_add_file(sections, range.path, range.offset, range.size, range.address);
            require(section > 0 && !pt_image_add_cached(image_of(range.pid), sections, section, NULL), range.path);
        } else if (parse_range(line, "trace", &range)) {
            instructions += decode(&range);
        }
    }
    printf("%" PRIu64 "\n", instructions);
}
