/* The code that a JIT compiler announced. An address may hold different code at different times.
 * Searching and adding can alternate freely. A zeroed table is empty. */
#pragma once

#include "base/map.h"
#include "base/vec.h"

struct jit_function {
    uint64_t start;
    uint64_t time; /* when it was announced, or 0 if that is not known */
    uint32_t size;
    uint32_t name; /* the caller's own */
    int next;      /* in its bucket, or -1 */
};

struct jit_code {
    VEC(struct jit_function) functions;
    struct map buckets;
    uint64_t size_classes; /* a bit for each one in use */
};

/* Ignores code that is empty or over 4 GiB. */
int jit_code_add(struct jit_code *code, uint64_t start, uint64_t size, uint64_t time,
                 uint32_t name);
/* The last function announced at `address` by `time`. Failing that, the first one announced later,
 * since some compilers announce code that already runs. NULL if there is none. */
const struct jit_function *jit_code_find(const struct jit_code *code, uint64_t address,
                                         uint64_t time);
void jit_code_deinit(struct jit_code *code);
