/* The commit: puts walked frames into the profile's prefix tree, and has each new frame named. */
#pragma once

#include "session/pipeline/namer.h"
#include "session/pipeline/path_cache.h"
#include "session/pipeline/sample_walk.h"
#include "session/pipeline/task.h"

struct stacks {
    struct profile *profile;
    const struct images *images;
    struct namer *namer;

    struct path_steps steps;
    struct hashed_path path;
    struct path_cache *cache; /* NULL until it is needed */
};

void stacks_init(struct stacks *stacks, struct profile *profile, const struct images *images,
                 struct namer *namer);
void stacks_deinit(struct stacks *stacks);
/* For when the profile's stacks get other ids. */
void stacks_forget_paths(struct stacks *stacks);

/* `program` may be NULL if the walk has no frames. */
int stacks_add_walk(struct stacks *stacks, struct program *program, const struct walk *walk,
                    uint64_t time, struct call_path *path);

/* The same in two steps, for a program without frame providers: any thread may look its path up in
 * the cache, once that is open. */
int stacks_open_cache(struct stacks *stacks);
int stacks_add_path(struct stacks *stacks, const struct hashed_path *hashed, enum stack_end end,
                    struct call_path *path);
/* Hints that the path is about to be added. The second needs what the first fetches. */
void stacks_prefetch_frames(const struct stacks *stacks, const struct hashed_path *hashed);
void stacks_prefetch_branch(const struct stacks *stacks, const struct hashed_path *hashed);

/* Of the walk that was added last. */
static inline struct capture_outcome stacks_latest_outcome(const struct stacks *stacks)
{
    return stacks->steps.outcome;
}

/* These return `stack` continued: by the sample's kernel frames, by a kernel function of which only
 * the name is known, and by a frame that stands for no code. */
int stacks_add_kernel(struct stacks *stacks, uint32_t stack, const struct record_sample *sample);
int stacks_add_kernel_function(struct stacks *stacks, uint32_t stack, const char *name);
int stack_add_marker(struct profile *profile, uint32_t stack, const char *name);

/* Whether a frame of the stack, or with `kernel_only` one of its kernel frames, is being named. */
bool stacks_await_names(const struct stacks *stacks, uint32_t stack, bool kernel_only);
