/* Names and writes the files of one snapshot or part. It prints nothing, so any one thread at a
 * time may use it. */
#pragma once

#include "cli/record/outputs.h"

struct slice_file {
    char *path;
    char *problem, *remedy; /* NULL if it was written */
};

struct slice_files {
    VEC(struct slice_file) all;
    uint64_t bytes; /* that were written */
    uint64_t room;  /* that are left for them, on the fullest of their file systems */
};

/* The outputs' names are patterns. The first two fields are borrowed. */
struct slice_names {
    const struct record_outputs *outputs;
    const struct export_options *options;
    uint64_t number; /* the latest that was used */
};

/* No file is overwritten: a name without %n gets the number before its ending, and numbers that are
 * taken are passed over. Only with `is_plain` does a name without a pattern stay as it is. A file
 * that cannot be written is no failure of this call. */
int slice_files_write(struct slice_files *files, struct slice_names *names,
                      const struct profile *slice, bool is_plain);
void slice_files_deinit(struct slice_files *files);
