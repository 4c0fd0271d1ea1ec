/* The internals of a module, for the walkers. All addresses are ELF addresses. Many walks may use
 * one module at once. */
#pragma once

#include "base/interner.h"
#include "base/lock.h"
#include "unwind/cfi/cfi.h"
#include "unwind/module.h"
#include "unwind/rule_cache.h"
#include "unwind/runtimes/go_table.h"

enum {
    MAX_BUILD_ID_BYTES = 64,
    RECENT_RULES = 128,
};

enum lookup_flags {
    LOOKUP_AFTER_CALL = 1, /* the pc is a return address */
    LOOKUP_FROM_SP = 2,    /* the frame pointer's value is not known */
    LOOKUP_CALL = 4,       /* asks for the enum call_kind of the instruction before the pc */
    LOOKUP_FLAG_BITS = 3,
};

/* The kind of instruction before a supposed return address. */
enum call_kind {
    CALL_NONE,
    CALL_OF_DESCRIBED, /* a direct call of code that has unwind tables */
    CALL_OTHER,
};

struct module {
    struct rule_cache cache; /* from a pc and lookup flags */
    _Atomic bool
        is_plain; /* its rules come from CFI first, so most can be found without the lock */
    /* Protects the fields below, except the image's headers. It is also needed to read the
     * expressions of a rule's `frame`, because libdw writes to its own state even then. */
    pthread_mutex_t lock;
    size_t rules_learnt;
    struct interner rules;                         /* the bytes of each distinct rule */
    const struct rule *recent_rules[RECENT_RULES]; /* some of them, by a cheap hash */
    struct elf_image image;
    struct cfi cfi;
    struct go_table go;
    char *path;
    char build_id[2 * MAX_BUILD_ID_BYTES + 1];
};

/* Returns an enum call_kind. */
int module_call_before(struct module *module, uint64_t pc);

/* Whether an unwind table covers the address. */
bool module_has_cfi(struct module *module, uint64_t address);

const struct rule *module_learn_rule(struct module *module, uint64_t pc, unsigned flags);

/* Returns a rule that lives as long as the module, or NULL if memory ran out. */
static inline const struct rule *module_rule(struct module *module, uint64_t pc, unsigned flags)
{
    const struct rule *rule = rule_cache_find(&module->cache, pc << LOOKUP_FLAG_BITS | flags);
    return __builtin_expect(rule != NULL, true) ? rule : module_learn_rule(module, pc, flags);
}
