#include "unwind/walk.h"

#include "base/prefetch.h"
#include "unwind/cursor.h"
#include "unwind/module_rules.h"
#include "unwind/runtimes/go_stacks.h"
#include "unwind/runtimes/jit_step.h"

void walk_prefetch(const struct stack_memory *memory, const struct walk *before)
{
    vec_each(frame, &before->frames) {
        uint64_t offset = frame->sp - sizeof(uint64_t) - memory->base;
        if (offset < memory->size)
            prefetch(memory->bytes + offset);
    }
}

int walk_dwarf(const struct walk_input *input, struct walk *walk)
{
    struct cursor cursor;
    if (!TRY(cursor_start(&cursor, input, walk)))
        return 0;
    TRY(cursor_finish(&cursor));
    return walk->end == END_WHOLE ? 0 : go_stacks_resume(&cursor, input);
}

/* Code without unwind rules is assumed to keep frame pointers, since the user asked for them,
 * unless it is generated code whose instructions show otherwise. */
static int keeps_record(const struct cursor *cursor)
{
    if (cursor->mapping->kind == MAPPING_JIT)
        return !TRY(jit_lacks_record(cursor));
    return cursor->rule->kind == RULE_NONE || cursor->rule->flags & RULE_HAS_RECORD;
}

/* A prologue may have saved the frame pointer without having set it yet. */
static int points_at_own_record(const struct cursor *cursor)
{
    const struct isa *isa = cursor->registers.isa;
    const struct rule *rule = cursor->rule;
    const uint64_t *values = cursor->registers.values;
    if (!TRY(keeps_record(cursor)) || !cursor_knows(cursor, isa->fp))
        return false;
    return rule->kind != RULE_OFFSETS || !cursor_knows(cursor, rule->cfa_register) ||
           values[isa->fp] ==
               values[rule->cfa_register] + rule->cfa_offset + (uint64_t)rule->offsets[isa->fp];
}

/* After a function that keeps no frame record, the kernel's chain skips callers or is garbage. */
static int follow_chain(struct cursor *cursor, const struct walk_input *input)
{
    for (size_t i = 1; !cursor_is_outermost(cursor); i++) {
        if (!TRY(keeps_record(cursor)))
            return cursor_stop(cursor, END_FRAME_POINTER);
        if (i >= input->chain_length)
            return cursor_stop(cursor, input->chain_is_full ? END_TOO_DEEP : END_FRAME_POINTER);
        if (!TRY(
                cursor_enter(cursor, input->chain[i] & cursor->registers.isa->address_mask, false)))
            return 0;
    }
    return cursor_stop(cursor, END_WHOLE);
}

/* The kernel's chain starts at the sampled frame pointer, so it misses the frames below the one
 * that owns that pointer. Those are found from the unwind tables. */
static int join_chain(struct cursor *cursor, const struct walk_input *input)
{
    const struct isa *isa = cursor->registers.isa;
    uint64_t sampled = input->registers->values[isa->fp];
    while (!input->chain_length || !TRY(points_at_own_record(cursor)) ||
           cursor->registers.values[isa->fp] != sampled) {
        if (!TRY(cursor_step(cursor)))
            return 0;
    }
    return follow_chain(cursor, input);
}

int walk_frame_pointers(const struct walk_input *input, struct walk *walk)
{
    struct cursor cursor;
    if (!TRY(cursor_start(&cursor, input, walk)))
        return 0;
    TRY(join_chain(&cursor, input));
    if (walk->end != END_WHOLE && go_stacks_is_in_go(&cursor))
        TRY(walk_dwarf(input, walk));
    if (walk->end == END_COPY_FULL || walk->end == END_BAD_CALLER)
        walk->end = END_FRAME_POINTER;
    return 0;
}

/* Gives NULL for code that cannot be read. */
static int rule_in_chain(const struct walk *walk, size_t index, const struct rule **rule)
{
    const struct walk_frame *frame = &walk->frames.items[index];
    *rule = NULL;
    if (!frame->mapping || !frame->mapping->module || !module_isa(frame->mapping->module))
        return 0;
    *rule = module_rule(frame->mapping->module, frame->address + (index > 0) - frame->mapping->bias,
                        index ? LOOKUP_AFTER_CALL : 0);
    return *rule ? 0 : -ENOMEM;
}

static int add_from_chain(struct walk *walk, const struct space *space, uint64_t pc)
{
    uint64_t address = pc - (walk->frames.count > 0);
    return vec_push(&walk->frames, (struct walk_frame){address, space_find(space, address), 0, 0});
}

int walk_kernel_chain(const struct walk_input *input, struct walk *walk)
{
    const struct registers *registers = input->registers;
    const struct isa *isa = registers->isa;
    uint64_t mask = isa ? isa->address_mask : UINT64_MAX;
    /* Once the frame pointer holds other data, the kernel's chain is garbage. Drop the addresses at
     * its end that are in no mapping. */
    size_t length = input->chain_length;
    while (length > 1 && !space_find(input->space, (input->chain[length - 1] & mask) - 1))
        length--;
    walk->frames.count = 0;
    bool skips_callers = false;
    const struct rule *rule = NULL;
    for (size_t i = 0; i < length; i++) {
        skips_callers |= rule && rule->kind != RULE_NONE && !(rule->flags & RULE_HAS_RECORD);
        TRY(add_from_chain(walk, input->space, input->chain[i] & mask));
        TRY(rule_in_chain(walk, walk->frames.count - 1, &rule));
        if (i || !rule || !rule->return_in_link || !isa || !registers_have(registers, isa->link))
            continue;
        TRY(add_from_chain(walk, input->space, registers->values[isa->link] & mask));
        TRY(rule_in_chain(walk, 1, &rule));
    }
    bool is_outermost = rule && rule->kind == RULE_OUTERMOST;
    walk->end = is_outermost && !skips_callers ? END_WHOLE
                : input->chain_is_full         ? END_TOO_DEEP
                : rule || skips_callers        ? END_FRAME_POINTER
                                               : END_NOT_KNOWN;
    return 0;
}

void walk_deinit(struct walk *walk)
{
    if (walk->destroy_scratch)
        walk->destroy_scratch(walk->scratch);
    vec_deinit(&walk->frames);
    *walk = (struct walk){0};
}
