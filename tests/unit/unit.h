/* cmocka, the headers that it expects, and a seeded generator for property tests. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/error.h"

/* Evaluates a call that returns a negative code on failure, and gives its value. */
#define OK(call)                                                                                   \
    ({                                                                                             \
        __auto_type ok_value = (call);                                                             \
        if (ok_value < 0)                                                                          \
            fail_msg("%s: %s", #call, error_message());                                            \
        ok_value;                                                                                  \
    })

/* A number below `limit`, from the sequence that `seed` started. */
static inline uint64_t random_below(uint64_t *seed, uint64_t limit)
{
    *seed = *seed * 6364136223846793005ULL + 1442695040888963407ULL;
    return (*seed >> 24) % limit;
}
