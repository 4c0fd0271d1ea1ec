/* What a process runs from one exec to the next: its address space and its runtimes. */
#pragma once

#include "session/pipeline/images.h"
#include "session/runtimes/provider.h"

struct image_use {
    uint32_t id, mappings;
};

/* A zeroed one is empty. */
struct program {
    struct space space;
    struct images *images;                      /* NULL until something is mapped */
    VEC(struct image_use) uses;                 /* the images that `space` maps */
    uint32_t executable;                        /* the image that was mapped first */
    struct map plain_memfds;                    /* the inodes of those that hold no ELF file */
    struct jit_rules *jit_rules;                /* once it has generated code that can be read */
    void *providers[COUNT_OF(FRAME_PROVIDERS)]; /* each one's state, or NULL */
    const struct frame_provider *labeller;      /* the one that takes part in walks, or NULL */
    bool is_loading;                            /* the exec is not known to be through */
};

int program_map(struct program *program, const struct provider_process *process,
                struct images *images, const struct record_mapping *record);
/* Fills the empty program of a forked child. */
int program_inherit(struct program *program, const struct provider_process *process,
                    const struct program *parent);
int program_label_frames(const struct program *program, const struct walk_input *input,
                         struct walk *walk);
/* As `read_still_thread` in provider.h. */
int program_read_still_thread(const struct program *program, pid_t tid, uint64_t *time);
/* Lets each runtime replace or add frames. */
int program_rewrite_stack(struct program *program, struct path_steps *steps, uint64_t time);
/* Gives the runtimes' frames their last chance of a name, and leaves the program empty. */
int program_end(struct program *program);
void program_deinit(struct program *program);

static inline const struct space *program_space(const struct program *program)
{
    return &program->space;
}

/* Whether naming a sample takes reads of the process, which must follow the sample closely. */
static inline bool program_is_read_late(const struct program *program)
{
    return program->labeller;
}

static inline bool program_has_providers(const struct program *program)
{
    for (size_t i = 0; i < COUNT_OF(program->providers); i++)
        if (program->providers[i])
            return true;
    return false;
}

static inline struct jit_rules *program_jit_rules(const struct program *program)
{
    return program->jit_rules;
}

static inline bool program_is_loading(const struct program *program)
{
    return program->is_loading;
}

static inline void program_set_loading(struct program *program, bool is_loading)
{
    program->is_loading = is_loading;
}
