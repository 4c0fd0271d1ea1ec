#include "unwind/module_rules.h"

#include <string.h>

#include "unwind/isa.h"

enum {
    MAX_LANDMARK_BYTES = 32,
    MAX_ENTRY_BYTES = 64,
};

static bool landmark_matches(const struct landmark *landmark, const uint8_t *code)
{
    for (size_t i = 0; i < landmark->length; i++) {
        if (landmark->bytes[i] != '?' && (uint8_t)landmark->bytes[i] != code[i])
            return false;
    }
    return true;
}

static struct rule landmark_rule(enum landmark_kind kind)
{
    switch (kind) {
    case LANDMARK_SIGRETURN:
        return (struct rule){.kind = RULE_SIGRETURN, .flags = RULE_INTERRUPTED};
    case LANDMARK_AFTER_CLONE:
        return (struct rule){
            .kind = RULE_OFFSETS,
            .flags = RULE_AFTER_CLONE,
            .cfa_register = REGISTER_SP,
            .cfa_offset = ISA_CALL_PUSHES,
            .return_in_link = ISA_LINK_MASK != 0,
            .return_offset = -ISA_CALL_PUSHES,
        };
    default:
        return (struct rule){.kind = RULE_OUTERMOST};
    }
}

/* Looks for a landmark around `address` or, unless `around`, only for one that is returned to at
 * the next byte. */
static bool find_landmark(struct image *image, uint64_t address, bool around, struct rule *rule)
{
    const GElf_Phdr *segment = image_segment(image, address);
    if (!segment)
        return false;
    uint8_t window[2 * MAX_LANDMARK_BYTES + 1] = {0};
    int behind = (int)MIN(address - segment->p_vaddr, MAX_LANDMARK_BYTES);
    uint8_t *code = window + MAX_LANDMARK_BYTES;
    image_read(image, address - behind, behind + MAX_LANDMARK_BYTES + 1, code - behind);

    for (const struct landmark *landmark = isa_landmarks; landmark->length; landmark++) {
        bool is_planted =
            landmark->kind == LANDMARK_SIGRETURN || landmark->kind == LANDMARK_CONTEXT_START;
        for (int start = is_planted; start > (around ? -landmark->length : 0); start--) {
            if (landmark_matches(landmark, code + start)) {
                *rule = landmark_rule(landmark->kind);
                rule->flags |= start == 1 ? RULE_LANDING : 0;
                return true;
            }
        }
    }
    return false;
}

static struct rule find_rule(struct module *module, uint64_t address)
{
    struct rule rule = {.kind = RULE_NONE};
    if (!module->image.is_native)
        return (struct rule){.kind = RULE_FOREIGN};
    struct cfi_row row;
    if (cfi_find(&module->cfi, address, &row)) {
        /* A planted return address minus one may fall into the function before. */
        if (row.end != address + 1 || !find_landmark(&module->image, address, false, &rule))
            return row.rule;
        free(row.rule.frame);
        return rule;
    }
    if (!find_landmark(&module->image, address, true, &rule) &&
        address - module->image.entry < MAX_ENTRY_BYTES)
        rule.kind = RULE_OUTERMOST;
    return rule;
}

/* Takes rule->frame. */
static const struct rule *remember(struct module *module, uint64_t address, enum question question,
                                   const struct rule *rule)
{
    int id = interner_add(&module->rules, (const char *)rule, sizeof(*rule));
    if (id < 0)
        free(rule->frame);
    if (id < 0 || map_put(&module->answers, address, question, id) < 0)
        return NULL;
    return (const struct rule *)interner_text(&module->rules, id);
}

const struct rule *module_learn_rule(struct module *module, uint64_t address)
{
    struct rule rule = find_rule(module, address);
    return remember(module, address, QUESTION_RULE, &rule);
}
