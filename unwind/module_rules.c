#include "unwind/module_rules.h"

#include <string.h>

#include "unwind/infer/exception.h"
#include "unwind/infer/infer.h"

enum {
    MAX_LANDMARK_BYTES = 32,
    MAX_ROWS_BACK = 16,
    RULES_WORTH_A_MAP = 256,
};

static bool landmark_matches(const struct landmark *landmark, const uint8_t *code)
{
    for (size_t i = 0; i < landmark->length; i++) {
        if (landmark->bytes[i] != '?' && (uint8_t)landmark->bytes[i] != code[i])
            return false;
    }
    return true;
}

static struct rule landmark_rule(const struct isa *isa, enum landmark_kind kind)
{
    switch (kind) {
    case LANDMARK_SIGRETURN:
        return (struct rule){.kind = RULE_SIGRETURN, .flags = RULE_INTERRUPTED};
    case LANDMARK_AFTER_CLONE:
        return (struct rule){
            .kind = RULE_OFFSETS,
            .flags = RULE_AFTER_CLONE,
            .cfa_register = isa->sp,
            .cfa_offset = isa->call_pushes,
            .return_in_link = isa->link_mask != 0,
            .return_offset = -isa->call_pushes,
        };
    default:
        return (struct rule){.kind = RULE_OUTERMOST};
    }
}

/* If `around` is set, looks for a landmark that contains `address`. Otherwise looks only for one
 * that starts at the next byte, as the target of a return. */
static bool find_landmark(struct elf_image *image, uint64_t address, bool around, struct rule *rule)
{
    const struct isa *isa = image->isa;
    const GElf_Phdr *segment = elf_image_segment(image, address);
    if (!segment)
        return false;
    uint8_t window[2 * MAX_LANDMARK_BYTES + 1] = {0};
    int behind = (int)MIN(address - segment->p_vaddr, MAX_LANDMARK_BYTES);
    uint8_t *code = window + MAX_LANDMARK_BYTES;
    elf_image_read(image, address - behind, behind + MAX_LANDMARK_BYTES + 1, code - behind);

    for (const struct landmark *landmark = isa->landmarks; landmark->length; landmark++) {
        bool is_planted =
            landmark->kind == LANDMARK_SIGRETURN || landmark->kind == LANDMARK_CONTEXT_START;
        for (int start = is_planted; start > (around ? -landmark->length : 0); start--) {
            if (landmark_matches(landmark, code + start)) {
                *rule = landmark_rule(isa, landmark->kind);
                rule->flags |= start == 1 ? RULE_LANDING : 0;
                return true;
            }
        }
    }
    return false;
}

static struct rule infer_rule(struct elf_image *image, uint64_t pc, bool after_call)
{
    struct rule rule;
    if (find_landmark(image, pc - after_call, true, &rule) ||
        infer_from_return(image, pc, after_call, &rule))
        return rule;
    if (infer_is_entry(image, pc - after_call))
        return (struct rule){.kind = RULE_OUTERMOST};
    if (infer_from_prologue(image, pc, after_call, &rule))
        return rule;
    return (struct rule){.kind = RULE_NONE};
}

static struct rule describe_code(struct module *module, uint64_t pc, bool after_call)
{
    struct rule rule;
    struct cfi_row row;
    if (go_table_find(&module->go, &module->image, pc - after_call, &rule))
        return rule;
    if (!cfi_find(&module->cfi, pc - after_call, &row))
        return infer_rule(&module->image, pc, after_call);
    if (row.rule.flags & RULE_EH_RETURN)
        exception_correct_rule(&module->image, pc, &row.rule);
    return row.rule;
}

/* Each return address is checked once for a call instruction before it. That catches most wrong
 * callers, whether they come from wrong CFI or from a stack that an exception or a context switch
 * is rewriting. */
static struct rule find_rule(struct module *module, uint64_t pc, bool after_call)
{
    uint64_t target;
    if (!module->image.isa)
        return (struct rule){.kind = RULE_FOREIGN};
    if (!after_call)
        return describe_code(module, pc, false);

    /* A return address that the kernel or makecontext planted follows no call, so the address
     * before it may be in another function. Landmarks also take priority over the kernel's own CFI
     * for a signal return, which restores too few registers. */
    struct rule rule;
    bool is_called = infer_call_before(&module->image, pc, &target);
    if (!is_called && find_landmark(&module->image, pc - 1, false, &rule))
        return rule;
    rule = describe_code(module, pc, true);
    if (is_called || rule.kind == RULE_OUTERMOST || rule.flags & RULE_LANDING)
        return rule;
    free(rule.frame);
    return (struct rule){.kind = RULE_NO_CALL};
}

static bool find_offsets(struct cfi *cfi, uint64_t address, struct cfi_row *row)
{
    if (!cfi_find(cfi, address, row))
        return false;
    free(TAKE(row->rule.frame));
    return row->rule.kind == RULE_OFFSETS;
}

/* Rewrites a rule that is based on the frame pointer in terms of the stack pointer. It goes back to
 * the prologue, where the CFI is still based on the stack pointer, and follows the code from
 * there. */
static struct rule rebase_rule(struct module *module, uint64_t pc, bool after_call)
{
    const struct isa *isa = module->image.isa;
    struct cfi_row here, row;
    if (!find_offsets(&module->cfi, pc - after_call, &here) || here.rule.cfa_register != isa->fp)
        return (struct rule){.kind = RULE_NONE};
    uint64_t start = here.start;
    for (int i = 0; i < MAX_ROWS_BACK && find_offsets(&module->cfi, start - 1, &row); i++) {
        int32_t size;
        start = row.start;
        if (row.rule.cfa_register == isa->sp &&
            infer_frame_size(&module->image, start, pc, after_call, &size) &&
            !__builtin_add_overflow(here.rule.cfa_offset, size, &here.rule.cfa_offset)) {
            here.rule.cfa_register = isa->sp;
            here.rule.flags |= RULE_INFERRED;
            return here.rule;
        }
    }
    return (struct rule){.kind = RULE_NONE};
}

/* What find_rule gives for ordinary compiled code. It needs no lock, so walks on several threads
 * can learn one module's rules together. */
static bool find_plain_rule(const struct module *module, uint64_t pc, unsigned flags,
                            struct rule *rule)
{
    bool after_call = flags & LOOKUP_AFTER_CALL;
    uint64_t target;
    if (after_call)
        elf_image_prefetch(&module->image, pc - 1);
    return module->is_plain && !(flags & LOOKUP_FROM_SP) &&
           cfi_find_plain(&module->cfi, pc - after_call, rule) && !(rule->flags & RULE_EH_RETURN) &&
           (!after_call || infer_call_before(&module->image, pc, &target));
}

/* Returns the module's own copy, or NULL if memory ran out. Takes over the rule's frame. */
static const struct rule *share_rule(struct module *module, const struct rule *rule)
{
    uint64_t hash = hash_mix(pair_key(rule->cfa_offset, rule->saved), rule->cfa_register);
    const struct rule **recent = &module->recent_rules[hash % RECENT_RULES];
    if (*recent && memcmp(*recent, rule, sizeof(*rule)) == 0)
        return *recent;
    int id = interner_add(&module->rules, (const char *)rule, sizeof(*rule));
    if (id < 0) {
        free(rule->frame);
        return NULL;
    }
    return *recent = (const struct rule *)interner_text(&module->rules, id);
}

const struct rule *module_learn_rule(struct module *module, uint64_t pc, unsigned flags)
{
    struct rule rule;
    bool is_found = find_plain_rule(module, pc, flags, &rule);
    AUTO_LOCK(&module->lock);
    uint64_t key = pc << LOOKUP_FLAG_BITS | flags;
    const struct rule *known = rule_cache_find(&module->cache, key);
    if (known)
        return known;
    bool after_call = flags & LOOKUP_AFTER_CALL;
    if (!is_found)
        rule = flags & LOOKUP_FROM_SP ? rebase_rule(module, pc, after_call)
                                      : find_rule(module, pc, after_call);
    if (!module->is_plain && module->go.is_open && !module->go.function_count)
        module->is_plain = true;
    if (++module->rules_learnt == RULES_WORTH_A_MAP)
        elf_image_read_code_from_map(&module->image);
    known = share_rule(module, &rule);
    return !known || rule_cache_add(&module->cache, key, known) < 0 ? NULL : known;
}

int module_call_before(struct module *module, uint64_t pc)
{
    static const int kinds[] = {CALL_NONE, CALL_OF_DESCRIBED, CALL_OTHER};
    AUTO_LOCK(&module->lock);
    uint64_t key = pc << LOOKUP_FLAG_BITS | LOOKUP_CALL, target;
    const int *known = rule_cache_find(&module->cache, key);
    if (known)
        return *known;
    int kind = CALL_NONE;
    if (module->image.isa && infer_call_before(&module->image, pc, &target))
        kind = target && cfi_covers(&module->cfi, target) ? CALL_OF_DESCRIBED : CALL_OTHER;
    TRY(rule_cache_add(&module->cache, key, &kinds[kind]));
    return kind;
}

bool module_has_cfi(struct module *module, uint64_t address)
{
    AUTO_LOCK(&module->lock);
    return cfi_covers(&module->cfi, address);
}
