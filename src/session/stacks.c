#include "session/stacks.h"

void stacks_deinit(struct stacks *stacks)
{
    walk_deinit(&stacks->walk);
    vec_deinit(&stacks->recent);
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

/* Successive samples mostly share their outer frames, which then need no lookups. */
static int add_step(struct stacks *stacks, size_t depth, uint32_t parent, struct recent_step step)
{
    if (depth < stacks->recent.count) {
        const struct recent_step *recent = &stacks->recent.items[depth];
        if (recent->address == step.address && recent->module == step.module)
            return (int)recent->stack;
        stacks->recent.count = depth;
    }
    int frame = TRY(add_frame(stacks, step.module, step.address));
    step.stack = TRY(profile_add_stack(stacks->profile, parent, frame));
    if (depth == stacks->recent.count)
        TRY(vec_push(&stacks->recent, step));
    return (int)step.stack;
}

int stacks_add_walk(struct stacks *stacks, struct process *process, uint64_t time,
                    struct call_path *path)
{
    const struct walk *walk = &stacks->walk;
    /* The target has had the caches since the last batch, so fetch all the frames' slots at once.
     */
    vec_each(frame, &walk->frames)
        if (frame->mapping)
            map_prefetch(&stacks->profile->frame_index, frame->address - frame->mapping->bias,
                         frame->mapping->id);
    int stack = 0;
    for (size_t depth = 0; depth < walk->frames.count; depth++) {
        const struct walk_frame *frame = &walk->frames.items[walk->frames.count - 1 - depth];
        const struct mapping *mapping = frame->mapping;
        if (mapping && mapping->kind == MAPPING_JIT) {
            stacks->recent.count = MIN(stacks->recent.count, depth);
            int id = TRY(jit_frame(process->jit, frame->address, time));
            stack = TRY(profile_add_stack(stacks->profile, stack, id));
            continue;
        }
        struct recent_step step = {0};
        if (mapping)
            step = (struct recent_step){frame->address - mapping->bias, mapping->id, 0};
        stack = TRY(add_step(stacks, depth, stack, step));
    }
    *path = (struct call_path){stack, walk->end};
    return 0;
}

static int take_leaf(struct walk *walk, const struct space *space, uint64_t address,
                     enum stack_end end)
{
    walk->frames.count = 0;
    walk->end = end;
    return vec_push(&walk->frames, (struct walk_frame){address, space_find(space, address)});
}

static int walk_sample(struct stacks *stacks, const struct process *process,
                       const struct record_sample *sample, const struct registers *registers)
{
    if (sample->abi != PERF_SAMPLE_REGS_ABI_64)
        return take_leaf(&stacks->walk, &process->space, registers_pc(registers), END_FOREIGN_ABI);
    struct stack_memory memory = {.base = registers_sp(registers),
                                  .bytes = sample->stack,
                                  .size = sample->stack_size,
                                  .is_full = sample->stack_is_full};
    struct walk_input input = {
        .space = &process->space,
        .registers = registers,
        .memory = &memory,
        .chain = sample->user_chain,
        .chain_length = sample->user_depth,
        .chain_is_full = sample->kernel_depth + sample->user_depth >= stacks->max_chain,
    };
    return stacks->walker(&input, &stacks->walk);
}

int stacks_add_user(struct stacks *stacks, struct process *process,
                    const struct record_sample *sample, uint64_t time, struct call_path *path)
{
    *path = (struct call_path){0, stacks->walker ? END_KERNEL_ONLY : END_NOT_WALKED};
    if (!process || (sample->in_kernel && !sample->registers))
        return 0;
    if (!sample->registers || !stacks->walker) {
        TRY(take_leaf(&stacks->walk, &process->space, sample->ip, END_NOT_WALKED));
        return stacks_add_walk(stacks, process, time, path);
    }
    struct registers registers;
    arch_registers_from_sample(sample->registers, &registers);
    /* Until the exec is through, the registers are those of the program that is gone. Its
     * record comes a little after that, so any two signs of it are enough. */
    int signs = !sample->stack_size + !space_find(&process->space, registers_pc(&registers));
    if (sample->in_kernel && signs + process->in_exec >= 2)
        return 0;
    process->in_exec = false;
    TRY(walk_sample(stacks, process, sample, &registers));
    return stacks_add_walk(stacks, process, time, path);
}

int stacks_add_kernel(struct stacks *stacks, uint32_t stack, const struct record_sample *sample)
{
    if (!sample->in_kernel)
        return (int)stack;
    const uint64_t *chain = sample->kernel_depth ? sample->kernel_chain : &sample->ip;
    for (size_t i = MAX(sample->kernel_depth, 1); i--;) {
        int frame = TRY(add_frame(stacks, stacks->images->kernel, chain[i] - (i > 0)));
        stack = TRY(profile_add_stack(stacks->profile, stack, frame));
    }
    return (int)stack;
}

int stacks_add_marker(struct stacks *stacks, uint32_t stack, const char *name)
{
    int frame = TRY(profile_add_marker(stacks->profile, name));
    return profile_add_stack(stacks->profile, stack, frame);
}
