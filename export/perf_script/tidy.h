/* Spells a frame as stackcollapse-perf.pl does, which loses parts of names. Only `ptk collapse`
 * uses it. */
#pragma once

#include "export/bytes.h"
#include "export/perf_script/lines.h"

struct tidy_options {
    bool kernel, jit; /* tag such frames */
    bool addresses;   /* tell unknown frames apart by their address */
};

/* Adds ";NAME" to `line` for each function of the frame, which may have none or several. */
int tidy_frame(const struct script_frame *frame, struct tidy_options options, bool is_java,
               struct bytes *line);
