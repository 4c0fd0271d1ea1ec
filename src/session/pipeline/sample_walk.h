/* The walk: from a sample, or a thread that stands still, to the frames of its user stack. Out of
 * turn it changes nothing but `walk`, so many can run at once while the program stays as it is. */
#pragma once

#include "session/pipeline/program.h"

struct walk_method {
    walk_function *walker; /* for stack copies; NULL for leaves alone */
    size_t max_chain;      /* frames that the kernel walks at most */
    /* Other walks of the program may run meanwhile. See walk_needs_its_turn. */
    bool is_out_of_turn;
};

/* Leaves no frames if the thread was in no user code. `program` is NULL once it has ended. */
int sample_walk(const struct walk_method *method, const struct host *host,
                const struct program *program, const struct record_sample *sample, uint64_t time,
                struct walk *walk);

/* Hints that a sample is going to be walked. The second needs the registers, so it should come
 * later. It expects the outer frames where the latest walk found them. */
void sample_prefetch_registers(const struct record_sample *sample);
void sample_prefetch_stack(const struct host *host, const struct record_sample *sample,
                           const struct walk *latest);

/* Whether the walk depends on those before it. That is so in a runtime that labels frames, and in
 * generated code, about which each walk learns. Such a walk is void if it was made out of turn. */
bool walk_needs_its_turn(const struct program *program, const struct walk *walk);

struct memory_walk {
    size_t depth;   /* bytes of stack that the walk went through */
    uint64_t ended; /* when the thread's memory was last read */
};

/* Reads the stack from the thread itself, to any depth. The caller has to know that the thread
 * stayed still meanwhile. */
int memory_walk(const struct host *host, const struct program *program, pid_t tid,
                const struct registers *registers, struct walk *walk, struct memory_walk *result);
