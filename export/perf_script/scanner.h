/* Takes the samples of `perf script` text one at a time. */
#pragma once

#include "export/bytes.h"
#include "export/perf_script/lines.h"

/* Zeroed but for `source`, it is ready. Lines that it cannot read go into the source's tally. */
struct script_scanner {
    struct source *source;

    /* The current sample. */
    struct script_header header;
    VEC(uint32_t) stack; /* ids of `frames`, leaf first */

    /* Each distinct frame line so far. Most lines repeat, and are parsed only once. */
    VEC(struct script_frame) frames;
    struct interner frame_lines;
    struct bytes header_line, frame_line;
    uint64_t samples;
    bool has_full_headers, has_bare_headers;
    bool has_flat_samples;         /* those without a call graph */
    bool lacks_headers;            /* its samples are frames and nothing else */
    bool has_ids, has_names_alone; /* of threads */
    uint64_t lost;                 /* as far as the text tells, with --show-lost-events */
};

/* Returns 1 with the next sample, or 0 at the end. */
int script_scanner_next(struct script_scanner *scanner);
/* After the last sample: fails if there was none, and warns of skipped lines and missing fields. */
int script_scanner_finish(const struct script_scanner *scanner, struct profile *profile);
void script_scanner_deinit(struct script_scanner *scanner);
