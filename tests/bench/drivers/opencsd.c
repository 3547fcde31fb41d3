/* Counts instructions with OpenCSD: one process, ETMv4 in formatter frames, code in memory, and no printing. */
#include "job.h"
#include <opencsd/c_api/opencsd_c_api.h>

static uint64_t instructions;

static ocsd_datapath_resp_t count(const void *context, const ocsd_trc_index_t index, const uint8_t trace_id,
                                  const ocsd_generic_trace_elem *element) {
    if (element->elem_type == OCSD_GEN_TRC_ELEM_INSTR_RANGE) instructions += element->num_instr_range;
    return OCSD_RESP_CONT;
}

static void decode(dcd_tree_handle_t tree, const struct range *trace) {
    const uint8_t *bytes = map_range(trace);
    ocsd_dt_process_data(tree, OCSD_OP_RESET, 0, 0, NULL, NULL);
    for (uint32_t done = 0, used = 0; done < trace->size; done += used) {
        ocsd_datapath_resp_t response =
            ocsd_dt_process_data(tree, OCSD_OP_DATA, done, trace->size - done, bytes + done, &used);
        require(OCSD_DATA_RESP_IS_CONT(response) && used > 0, "OpenCSD accepts the trace");
    }
    ocsd_dt_process_data(tree, OCSD_OP_EOT, 0, 0, NULL, NULL);
}

int main(int argc, char **argv) {
    FILE *job = open_job(argc, argv);
    dcd_tree_handle_t tree = ocsd_create_dcd_tree(OCSD_TRC_SRC_FRAME_FORMATTED, OCSD_DFRMTR_FRAME_MEM_ALIGN);
    require(tree != NULL, "a decode tree is made");
    ocsd_etmv4_cfg source = {.arch_ver = ARCH_V8, .core_prof = profile_CortexA};
    struct range range;
    for (char line[4352]; fgets(line, sizeof line, job);) {
        ocsd_err_t error = OCSD_OK;
        if (sscanf(line, "source %x %x %x %x %x %x", &source.reg_idr0, &source.reg_idr1, &source.reg_idr2,
                   &source.reg_idr8, &source.reg_configr, &source.reg_traceidr) == 6) {
            unsigned char id;
            error = ocsd_dt_create_decoder(tree, OCSD_BUILTIN_DCD_ETMV4I, OCSD_CREATE_FLG_FULL_DECODER, &source, &id);
            /* The callback reaches only the decoders that exist when it is set. */
            if (error == OCSD_OK) error = ocsd_dt_set_gen_elem_outfn(tree, count, NULL);
        } else if (parse_range(line, "code", &range)) {
            error = ocsd_dt_add_buffer_mem_acc(tree, range.address, OCSD_MEM_SPACE_ANY, map_range(&range), range.size);
        } else if (parse_range(line, "trace", &range)) {
            decode(tree, &range);
        }
        require(error == OCSD_OK, line);
    }
    printf("%" PRIu64 "\n", instructions);
}
