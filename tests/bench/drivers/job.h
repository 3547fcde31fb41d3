/* What both drivers share. A job is a text file that the benchmark writes, with hexadecimal numbers:
 *   source IDR0 IDR1 IDR2 IDR8 CONFIGR TRACEIDR     an ETMv4 source
 *   code   PID ADDRESS OFFSET SIZE PATH             a range of a file, mapped in a process
 *   trace  PID 0 OFFSET SIZE PATH                   a buffer of that process's trace
 * A driver decodes every buffer, and prints the number of instructions.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct range {
    uint64_t pid, address, offset, size;
    char path[4096];
};

static void require(int condition, const char *what) {
    if (condition) return;
    fprintf(stderr, "failed: %s\n", what);
    exit(1);
}

static int parse_range(const char *line, const char *kind, struct range *range) {
    return !strncmp(line, kind, strlen(kind)) &&
           sscanf(line, "%*s %" SCNx64 " %" SCNx64 " %" SCNx64 " %" SCNx64 " %4095[^\n]", &range->pid, &range->address,
                  &range->offset, &range->size, range->path) == 5;
}

/* The range's bytes. A file stays mapped, and is mapped once for a run of ranges. */
static uint8_t *map_range(const struct range *range) {
    static char mapped_path[4096];
    static uint8_t *bytes;
    static struct stat status;
    if (strcmp(mapped_path, range->path)) {
        int file = open(range->path, O_RDONLY);
        require(file >= 0 && !fstat(file, &status), range->path);
        bytes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
        require(bytes != MAP_FAILED, range->path);
        close(file);
        strcpy(mapped_path, range->path);
    }
    require(range->offset + range->size <= (uint64_t)status.st_size, "a range lies within its file");
    return bytes + range->offset;
}

static FILE *open_job(int argc, char **argv) {
    FILE *job = argc == 2 ? fopen(argv[1], "r") : NULL;
    require(job != NULL, "the one argument names a job");
    return job;
}
