/* Reads what `perf record` wrote, as a second source of the pipeline. */
#pragma once

#include "export/source.h"
#include "unwind/symbols/symbolizer.h"

struct pipeline_totals;

struct perf_data_options {
    struct symbolizer_options symbols;
    bool needs_times; /* if not, the samples of a long recording are summed as they come */
    struct pipeline_totals *totals; /* if not NULL, gets those of the replay; for benchmarks */
};

bool perf_data_is_next(const struct source *source);
/* Fills an empty profile. `source` was opened from `path`. `folder` is the folder of a recording
 * with --threads, whose file "data" that is, or NULL. */
int perf_data_read(struct source *source, const char *path, const char *folder,
                   const struct perf_data_options *options, struct profile *profile);
