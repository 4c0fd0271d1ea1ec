/* The files that a recording writes. */
#pragma once

#include "cli/options/options.h"
#include "cli/record/live_file.h"
#include "export/format.h"
#include "session/record/recorder.h"

struct record_output {
    const char *path;
    const struct format *format;
    char *own_path; /* what `path` points to once the file has been given its final name */
    bool written;
};

struct record_outputs {
    VEC(struct record_output) files;
    struct record_output *live; /* the .ptk file that is written as the run goes, or NULL */
    struct live_file live_file;
};

/* Refuses now what could not be written later, and touches nothing. */
int record_outputs_init(struct record_outputs *outputs, const struct text_list *paths);
void record_outputs_deinit(struct record_outputs *outputs);
/* Whether any of them needs each sample's time. */
bool record_outputs_need_times(const struct record_outputs *outputs,
                               const struct export_options *options);

/* Once the run has started: moves an earlier .ptk file aside and begins the new one. */
int record_outputs_begin(struct record_outputs *outputs, struct recorder *recorder);
/* Writes all that it can, and says what it could not. Returns whether all went well. */
bool record_outputs_write(struct record_outputs *outputs, struct recorder *recorder,
                          const struct export_options *options);
/* Lists the files that were written. */
void record_outputs_announce(const struct record_outputs *outputs);
/* The first .ptk file that was written, or NULL. */
const char *record_outputs_profile_path(const struct record_outputs *outputs);
