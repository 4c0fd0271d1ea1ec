/* Writes snapshots and parts on a thread of its own, so that a slow disk never holds up the rings.
 * One other thread may use it. */
#pragma once

#include "cli/record/slice_files.h"

struct written_slice {
    struct slice_files files;
    char cause[256]; /* see slice_cause */
    bool is_triggered;
    uint64_t lost; /* samples and other records */
    int code;      /* of slice_files_write */
};

struct slice_writer;

/* Borrows `names`, which is the writer's own while any slice is outstanding. */
int slice_writer_create(struct slice_names *names, struct slice_writer **writer);
/* Writes what is queued first. */
void slice_writer_destroy(struct slice_writer *writer);

/* Takes the slice over, also if it fails. */
int slice_writer_add(struct slice_writer *writer, struct profile *slice);
/* How many slices were added and have not been collected. */
size_t slice_writer_outstanding(const struct slice_writer *writer);
/* Gives the oldest outstanding one and returns true, if it is written or with `waits` once it is.
 * The caller then owns its files. */
bool slice_writer_collect(struct slice_writer *writer, bool waits, struct written_slice *written);
