/* Where the reports of ptk stat go: each -o, and the terminal. */
#pragma once

#include "base/output.h"
#include "cli/stat/settings.h"

struct stat_output {
    const char *path; /* NULL for standard error */
    const struct stat_format *format;
    struct output file; /* opened when it is first written */
};

struct stat_outputs {
    VEC(struct stat_output) list;
    const char *separator;
    bool has_intervals; /* one has been written */
};

/* Chooses the formats and fails if a file could not be written, leaving every file as it is.
 * Deinit is safe on a zeroed value and after a failure. */
int stat_outputs_init(struct stat_outputs *outputs, const struct stat_settings *settings);
void stat_outputs_deinit(struct stat_outputs *outputs);

/* Whether an output wants the intervals in the result, since it cannot write them as they come. */
bool stat_outputs_need_intervals(const struct stat_outputs *outputs);
int stat_outputs_write_interval(struct stat_outputs *outputs, const struct stat_report *report,
                                double end_s);
/* Leaves out the output that would replace the file at `path`, and says so. */
void stat_outputs_spare(struct stat_outputs *outputs, const char *path);
/* Writes every output that it can. Prints its own errors, and returns whether there were none. */
bool stat_outputs_write(struct stat_outputs *outputs, const struct stat_report *report);
