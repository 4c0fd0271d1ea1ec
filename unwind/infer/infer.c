#include "unwind/infer/infer.h"

#include "unwind/infer/explore.h"

enum {
    MAX_PROLOGUE_DISTANCE = 1024,
    MAX_PROLOGUES = 4,
    MAX_ENTRY_BYTES = 128,
    MAX_CALL_BYTES = 8,
};

static bool offset_between(struct value from, struct value to, int32_t *offset)
{
    return to.base == from.base && !__builtin_sub_overflow(to.offset, from.offset, offset);
}

static bool is_stack_address(const struct isa *isa, struct value value)
{
    return value.kind == VALUE_SUM && value.base == isa->sp;
}

static void finish(const struct isa *isa, struct rule *rule)
{
    rule->kind = RULE_OFFSETS;
    rule->flags = RULE_INFERRED | (rule_saves_record(isa, rule) ? RULE_HAS_RECORD : 0);
}

/* Builds a rule from the state at a return, where the registers hold the caller's values. */
static bool describe_return(const struct path *path, struct rule *rule)
{
    const struct isa *isa = path->isa;
    struct value sp = path->registers[isa->sp], cfa = value_plus(sp, isa->call_pushes);
    struct value address = isa->link_mask ? path->registers[isa->link] : path_load(path, sp);
    /* After a call that never returns, the path runs into the next function, and reaches that
     * function's return with the stack pointer of the call. That cannot be our own return: a
     * function that makes a call must first move the stack pointer to align it. */
    struct value at_call = path->sp_at_call;
    if (at_call.kind == VALUE_SUM && at_call.base == sp.base && at_call.offset >= sp.offset)
        return false;
    if (cfa.kind != VALUE_SUM || (is_stack_address(isa, sp) && sp.offset < 0))
        return false;

    *rule = (struct rule){.cfa_register = cfa.base, .cfa_offset = cfa.offset};
    rule->return_in_link = isa->link_mask && value_equals(address, value_of_register(isa->link));
    if (!rule->return_in_link &&
        (address.kind != VALUE_CONTENTS || !offset_between(cfa, address, &rule->return_offset) ||
         (isa->call_pushes > 0 && rule->return_offset != -isa->call_pushes)))
        return false;

    for (uint32_t left = isa->callee_saved; left; left &= left - 1) {
        int number = __builtin_ctz(left);
        struct value value = path->registers[number];
        if (value.kind == VALUE_CONTENTS && offset_between(cfa, value, &rule->offsets[number]))
            rule->saved |= 1U << number;
        else if (!value_equals(value, value_of_register(number)))
            rule->lost |= 1U << number;
    }
    finish(isa, rule);
    return true;
}

struct return_search {
    struct rule *rule;
    bool found, is_certain, is_disputed;
};

static bool visit_return(void *context, const struct path *path,
                         const struct instruction *instruction)
{
    const struct isa *isa = path->isa;
    struct return_search *search = context;
    struct value sp = path->registers[isa->sp];
    /* An indirect jump is a tail call if the frame was removed before it. */
    bool leaves = instruction->flow == FLOW_RETURN || (instruction->flow == FLOW_COMPUTED &&
                                                       is_stack_address(isa, sp) && sp.offset > 0);
    struct rule rule;
    if (search->found && path->may_have_left)
        return false;
    if (!leaves || !describe_return(path, &rule))
        return true;

    search->is_certain = !path->has_called && instruction->flow == FLOW_RETURN;
    if (search->found && rule.cfa_register == search->rule->cfa_register &&
        rule.cfa_offset != search->rule->cfa_offset)
        search->is_disputed = true;
    if (!search->found || search->is_certain)
        *search->rule = rule;
    search->found = true;
    return !search->is_certain;
}

bool infer_from_return(struct elf_image *image, uint64_t pc, bool after_call, struct rule *rule)
{
    struct return_search search = {.rule = rule};
    bool is_consistent = explore(image, pc, after_call, visit_return, &search);
    return search.is_certain || (search.found && !search.is_disputed &&
                                 (is_consistent || rule->cfa_register != image->isa->sp));
}

struct arrival {
    uint64_t pc;
    bool after_call;
    bool found;
    bool is_consistent;
    struct path path;
};

static bool visit_arrival(void *context, const struct path *path,
                          const struct instruction *instruction)
{
    struct arrival *arrival = context;
    if (arrival->after_call
            ? instruction->flow == FLOW_CALL && path->pc + instruction->length == arrival->pc
            : path->pc == arrival->pc) {
        arrival->found = true;
        arrival->path = *path;
    }
    return true;
}

static bool arrive(struct elf_image *image, uint64_t from, struct arrival *arrival)
{
    arrival->found = false;
    arrival->is_consistent = explore(image, from, false, visit_arrival, arrival);
    return arrival->found;
}

bool infer_frame_size(struct elf_image *image, uint64_t from, uint64_t pc, bool after_call,
                      int32_t *size)
{
    const struct isa *isa = image->isa;
    struct arrival arrival = {.pc = pc, .after_call = after_call};
    if (!arrive(image, from, &arrival) || !arrival.is_consistent)
        return false;
    struct value sp = arrival.path.registers[isa->sp], fp = arrival.path.registers[isa->fp];
    return is_stack_address(isa, sp) && is_stack_address(isa, fp) && offset_between(sp, fp, size);
}

static struct value entry_cfa(const struct isa *isa)
{
    return (struct value){VALUE_SUM, isa->sp, isa->call_pushes};
}

/* Finds the offset from the CFA at which a path from the function's start saved a register's
 * initial value. */
static bool find_saved(const struct path *path, unsigned number, int32_t *offset)
{
    for (size_t i = 0; i < path->slot_count; i++) {
        if (value_equals(path->slots[i].value, value_of_register(number)))
            return offset_between(entry_cfa(path->isa), path->slots[i].address, offset);
    }
    return false;
}

static bool describe_arrival(const struct arrival *arrival, struct rule *rule)
{
    const struct isa *isa = arrival->path.isa;
    const struct path *path = &arrival->path;
    *rule = (struct rule){.return_offset = -isa->call_pushes};
    if (isa->link_mask && !find_saved(path, isa->link, &rule->return_offset))
        return false;
    for (uint32_t left = isa->callee_saved; left; left &= left - 1) {
        int number = __builtin_ctz(left);
        if (find_saved(path, number, &rule->offsets[number]))
            rule->saved |= 1U << number;
        else if (!value_equals(path->registers[number], value_of_register(number)))
            rule->lost |= 1U << number;
    }
    finish(isa, rule);

    struct value fp = path->registers[isa->fp];
    bool uses_fp = rule_saves_record(isa, rule) &&
                   value_equals(fp, value_plus(entry_cfa(isa), rule->offsets[isa->fp]));
    rule->cfa_register = uses_fp ? isa->fp : isa->sp;
    struct value base = path->registers[rule->cfa_register];
    if (!is_stack_address(isa, base) || !offset_between(base, entry_cfa(isa), &rule->cfa_offset))
        return false;

    /* If the guessed start is not this function's, the stack will be misaligned at a call. */
    int32_t height = rule->cfa_offset;
    if (!arrival->after_call) {
        /* After a call that may never return, this may be the start of the next function, or past
         * its prologue. */
        if (path->may_have_left && (path->pc % FUNCTION_ALIGNMENT == 0 ||
                                    !value_equals(path->registers[isa->sp], path->sp_at_call)))
            return false;
        height = path->has_called ? isa->call_pushes - path->sp_at_call.offset : 0;
    }
    return uses_fp || (arrival->is_consistent && height % ISA_STACK_ALIGNMENT == 0);
}

bool infer_from_prologue(struct elf_image *image, uint64_t pc, bool after_call, struct rule *rule)
{
    const struct isa *isa = image->isa;
    struct arrival arrival = {.pc = pc, .after_call = after_call};
    bool found = false;
    unsigned tried = 0;
    for (uint64_t back = after_call ? isa->code_unit : 0;
         back <= MAX_PROLOGUE_DISTANCE && tried < MAX_PROLOGUES; back += isa->code_unit) {
        uint8_t window[2 * CODE_MARGIN];
        if (!code_read(image, pc - back, window))
            break;
        if (!isa->starts_function(window + CODE_MARGIN, pc - back))
            continue;
        /* Pushes after a call may be arguments and not a prologue. Only the stack's alignment at a
         * call could tell them apart, so skip this candidate. */
        uint64_t target;
        if (!after_call && infer_call_before(image, pc - back, &target))
            continue;
        tried++;
        struct rule candidate;
        if (!arrive(image, pc - back, &arrival) || !describe_arrival(&arrival, &candidate))
            continue;
        /* A nearer candidate may be the second half of a prologue, so all candidates must agree. */
        if (found && (candidate.cfa_register != rule->cfa_register ||
                      candidate.cfa_offset != rule->cfa_offset))
            return false;
        *rule = candidate;
        found = true;
    }
    return found;
}

bool infer_is_entry(struct elf_image *image, uint64_t address)
{
    if (!image->entry || address - image->entry >= MAX_ENTRY_BYTES)
        return false;
    struct instruction instruction = {0};
    uint64_t next_function = UINT64_MAX;
    for (uint64_t pc = image->entry; pc <= address; pc += instruction.length) {
        enum flow previous = instruction.flow;
        code_decode(image, pc, &instruction);
        if (previous >= FLOW_JUMP || pc >= next_function || instruction.flow == FLOW_PADDING)
            return false;
        if (instruction.flow == FLOW_CALL && instruction.distance > 0)
            next_function = MIN(next_function, pc + instruction.distance);
    }
    return true;
}

bool infer_call_before(const struct elf_image *image, uint64_t pc, uint64_t *target)
{
    const struct isa *isa = image->isa;
    const GElf_Phdr *segment = elf_image_segment(image, pc - 1);
    uint8_t window[CODE_MARGIN + MAX_CALL_BYTES + CODE_MARGIN] = {0};
    uint8_t *end = window + CODE_MARGIN + MAX_CALL_BYTES;
    size_t behind = segment ? MIN(pc - segment->p_vaddr, MAX_CALL_BYTES) : 0;
    elf_image_read_once(image, pc - behind, behind, end - behind);

    bool found = false;
    *target = 0;
    /* Nothing shorter than x86-64's direct call has a target, so that can be tried first. */
    enum {
        X86_CALL_OPCODE = 0xe8,
        X86_CALL_BYTES = 5,
    };
    bool looks_direct =
        isa == &isa_x86_64 && behind >= X86_CALL_BYTES && end[-X86_CALL_BYTES] == X86_CALL_OPCODE;
    for (unsigned length = looks_direct ? X86_CALL_BYTES : isa->code_unit;
         length <= behind && !*target; length += isa->code_unit) {
        struct instruction instruction;
        isa->decode(end - length, &instruction);
        if (instruction.flow != FLOW_CALL || instruction.length != length)
            continue;
        found = true;
        if (instruction.is_direct)
            *target = pc - length + instruction.distance;
    }
    return found;
}
