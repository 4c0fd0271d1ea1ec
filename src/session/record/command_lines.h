/* Stores the command lines of the target's processes in the profile, for --args.
 *
 * Records come late, so by the time that /proc is read, the id may belong to another program or
 * another process. A line is therefore held back until the records up to its reading have shown
 * that neither happened. Lines are read again from time to time, since servers rewrite theirs. */
#pragma once

#include "model/thread_sweep.h"
#include "session/pipeline/pipeline.h"

/* Zero it and set `profile`. */
struct command_lines {
    struct profile *profile;
    VEC(struct command_line) processes;
    struct map by_pid;
    uint64_t due; /* no step has anything to do before this */
};

/* These follow the pipeline. The last sees each record before the pipeline does. */
int command_lines_begin(struct command_lines *lines, pid_t pid);
int command_lines_end(struct command_lines *lines, pid_t pid, uint64_t time);
int command_lines_take(struct command_lines *lines, const struct record *record);

/* Stores the lines that were read before `settled`, up to which all records must have been taken.
 * With a pipeline, it also reads those that are due, and lowers `next` to when it wants a call. */
int command_lines_step(struct command_lines *lines, uint64_t settled,
                       const struct pipeline *pipeline, uint64_t *next);
/* See thread_sweep_visit. */
void command_lines_sweep_threads(struct command_lines *lines, struct thread_sweep *sweep);
void command_lines_deinit(struct command_lines *lines);
