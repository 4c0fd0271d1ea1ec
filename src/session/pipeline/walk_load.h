/* Decides when the thread that commits needs more workers: when it has for a while been busier than
 * idle, and a good part of its time went into walks that others could do. */
#pragma once

#include "base/common.h"

/* Set the first two fields, and zero the rest. All times are in ns. */
struct walk_load {
    uint64_t patience; /* by how much work must have outweighed rest */
    bool is_eager;     /* the first samples, whose rules are all new, are reviewed more often */
    uint64_t samples;
    uint64_t idle_since, idle;      /* the latter since the last review */
    uint64_t cpu_clock, walk_clock; /* at the last review */
    uint64_t backlog;
    uint64_t cpu, walking; /* since the backlog was last zero */
    size_t cpus;           /* that this process may use; 0 until that matters */
};

/* The source has handed over all that it had, and has something again. */
void walk_load_rest(struct walk_load *load);
void walk_load_resume(struct walk_load *load);

/* Counts a sample, and returns whether it is time for a review. */
static inline bool walk_load_count(struct walk_load *load)
{
    enum {
        SAMPLES_PER_REVIEW = 256,
        SAMPLES_PER_EARLY_REVIEW = 32,
    };
    load->samples++;
    return load->samples % SAMPLES_PER_REVIEW == 0 ||
           (load->is_eager && load->samples < SAMPLES_PER_REVIEW &&
            load->samples % SAMPLES_PER_EARLY_REVIEW == 0);
}

/* Returns how many workers there should be, and never fewer than there are. `cpu_clock` is the
 * thread's CPU time so far, and `walk_clock` the part of it that went into such walks. */
size_t walk_load_review(struct walk_load *load, uint64_t cpu_clock, uint64_t walk_clock,
                        size_t workers);
