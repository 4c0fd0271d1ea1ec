/* The walkers' side of a module. All addresses are ELF addresses. */
#pragma once

#include "base/interner.h"
#include "unwind/cfi.h"
#include "unwind/module.h"

enum {
    MAX_BUILD_ID_BYTES = 64,
};

/* What a module has been asked about an address. */
enum question {
    QUESTION_RULE,
    QUESTION_RULE_FROM_SP,
    QUESTION_CALL,
};

struct module {
    struct map answers;    /* (address, question) to an id in `rules`, or an enum call_kind */
    struct interner rules; /* the bytes of each distinct rule */
    struct image image;
    struct cfi cfi;
    char *path;
    char build_id[2 * MAX_BUILD_ID_BYTES + 1];
};

const struct rule *module_learn_rule(struct module *module, uint64_t address);

/* Lives as long as the module. NULL only if memory ran out. */
static inline const struct rule *module_rule(struct module *module, uint64_t address)
{
    int id = map_get(&module->answers, address, QUESTION_RULE);
    if (__builtin_expect(id < 0, false))
        return module_learn_rule(module, address);
    return (const struct rule *)interner_text(&module->rules, id);
}
