#include "session/pipeline/stacks.h"

void stacks_init(struct stacks *stacks, struct profile *profile, const struct images *images,
                 struct namer *namer)
{
    *stacks = (struct stacks){.profile = profile, .images = images, .namer = namer};
}

void stacks_deinit(struct stacks *stacks)
{
    vec_deinit(&stacks->path.nodes);
    vec_deinit(&stacks->steps);
    stacks_forget_paths(stacks);
}

void stacks_forget_paths(struct stacks *stacks)
{
    free(TAKE(stacks->cache));
}

int stacks_open_cache(struct stacks *stacks)
{
    stacks->cache = stacks->cache ?: hash_table_alloc(sizeof(*stacks->cache));
    return stacks->cache ? 0 : error_no_memory();
}

static int add_frame(struct stacks *stacks, uint32_t module, uint64_t address)
{
    size_t known = stacks->profile->frames.count;
    int frame = TRY(profile_add_frame(stacks->profile, module, address));
    const struct image *image = (size_t)frame == known ? images_get(stacks->images, module) : NULL;
    if (image && image->kind != IMAGE_MISSING)
        TRY(namer_request(stacks->namer, image, frame));
    return frame;
}

void stacks_prefetch_frames(const struct stacks *stacks, const struct hashed_path *hashed)
{
    for (size_t i = hashed->known; i < hashed->nodes.count; i++) {
        const struct path_node *node = &hashed->nodes.items[i];
        map_prefetch(&stacks->profile->frame_index, node->address, node->module);
    }
}

void stacks_prefetch_branch(const struct stacks *stacks, const struct hashed_path *hashed)
{
    const struct profile *profile = stacks->profile;
    if (hashed->known == hashed->nodes.count)
        return;
    const struct path_node *first = &hashed->nodes.items[hashed->known];
    int frame = map_get(&profile->frame_index, first->address, first->module);
    map_prefetch(&profile->stack_index,
                 pair_key(hashed->stack, frame < 0 ? profile->frames.count : (size_t)frame), 0);
    prefetch(&profile->stacks.items[hashed->stack + 1]);
}

/* Returns the stack of the whole path. */
static int add_new_nodes(struct stacks *stacks, const struct hashed_path *hashed)
{
    uint32_t stack = hashed->stack, first_new = stacks->profile->stacks.count;
    for (size_t i = hashed->known; i < hashed->nodes.count; i++) {
        const struct path_node *node = &hashed->nodes.items[i];
        int frame = (int)node->frame ?: TRY(add_frame(stacks, node->module, node->address));
        stack = TRY(profile_add_stack(stacks->profile, stack, frame));
        /* Most new stacks never come again, and would only push others out. */
        if (stack < first_new)
            path_cache_add(stacks->cache, node->hash, stack);
    }
    return (int)stack;
}

/* Returns `base` continued by the nodes of stacks->path. */
static int add_own_path(struct stacks *stacks, uint32_t base)
{
    TRY(stacks_open_cache(stacks));
    path_cache_look_up(stacks->cache, base, &stacks->path);
    stacks_prefetch_frames(stacks, &stacks->path);
    return add_new_nodes(stacks, &stacks->path);
}

static int rewrite_walk(struct stacks *stacks, struct program *program, const struct walk *walk,
                        uint64_t time)
{
    struct path_steps *steps = &stacks->steps;
    size_t count = walk->frames.count;
    TRY(vec_reserve(steps, count));
    steps->count = count;
    for (size_t i = 0; i < count; i++)
        steps->items[i] = (struct path_step){&walk->frames.items[count - 1 - i], 0};
    steps->is_truncated = stack_end_is_truncated(walk->end);
    TRY(program_rewrite_stack(program, steps, time));
    TRY(hashed_path_resize(&stacks->path, steps->count));
    for (size_t i = 0; i < steps->count; i++)
        stacks->path.nodes.items[i] = steps->items[i].frame
                                          ? (struct path_node){.frame = steps->items[i].frame}
                                          : path_node_of(steps->items[i].walked);
    return 0;
}

int stacks_add_walk(struct stacks *stacks, struct program *program, const struct walk *walk,
                    uint64_t time, struct call_path *path)
{
    stacks->steps.outcome = (struct capture_outcome){0};
    TRY(walk->frames.count && program_has_providers(program)
            ? rewrite_walk(stacks, program, walk, time)
            : hashed_path_from_walk(&stacks->path, walk));
    *path = (struct call_path){TRY(add_own_path(stacks, 0)), walk->end};
    return 0;
}

int stacks_add_path(struct stacks *stacks, const struct hashed_path *hashed, enum stack_end end,
                    struct call_path *path)
{
    stacks->steps.outcome = (struct capture_outcome){0};
    *path = (struct call_path){TRY(add_new_nodes(stacks, hashed)), end};
    return 0;
}

int stacks_add_kernel(struct stacks *stacks, uint32_t stack, const struct record_sample *sample)
{
    if (sample->mode == MODE_GUEST)
        return stack_add_marker(stacks->profile, stack, "[guest]");
    if (sample->mode == MODE_USER)
        return (int)stack;
    const uint64_t *chain = sample->kernel_depth ? sample->kernel_chain : &sample->ip;
    size_t depth = MAX(sample->kernel_depth, 1);
    TRY(hashed_path_resize(&stacks->path, depth));
    for (size_t i = 0; i < depth; i++)
        stacks->path.nodes.items[depth - 1 - i] = (struct path_node){
            .address = chain[i] - (i > 0), .module = images_kernel_id(stacks->images)};
    return add_own_path(stacks, stack);
}

int stacks_add_kernel_function(struct stacks *stacks, uint32_t stack, const char *name)
{
    struct profile *profile = stacks->profile;
    int function = TRY(profile_add_string(profile, name));
    int frame = TRY(profile_add_named_frame(profile, images_kernel_id(stacks->images), function));
    return profile_add_stack(profile, stack, frame);
}

int stack_add_marker(struct profile *profile, uint32_t stack, const char *name)
{
    int frame = TRY(profile_add_marker(profile, name));
    return profile_add_stack(profile, stack, frame);
}

bool stacks_await_names(const struct stacks *stacks, uint32_t stack, bool kernel_only)
{
    const struct profile *profile = stacks->profile;
    for (; stack; stack = profile->stacks.items[stack].parent) {
        uint32_t frame = profile->stacks.items[stack].frame;
        if (kernel_only && profile->frames.items[frame].module != images_kernel_id(stacks->images))
            break;
        if (namer_is_pending(stacks->namer, frame))
            return true;
    }
    return false;
}
