/* capstone, loaded on first need: linking it would add 1.5 ms to the start of every command. */
#pragma once

#include <capstone/capstone.h>

#include "base/error.h"

#define EACH_CAPSTONE_FUNCTION(X)                                                                  \
    X(cs_open)                                                                                     \
    X(cs_close)                                                                                    \
    X(cs_option) X(cs_strerror) X(cs_malloc) X(cs_free) X(cs_disasm_iter) X(cs_insn_group)

struct capstone_library {
/* NOLINTNEXTLINE(bugprone-macro-parentheses): `name` is being declared */
#define DECLARE_POINTER(name) __typeof__(name) *name;
    EACH_CAPSTONE_FUNCTION(DECLARE_POINTER)
#undef DECLARE_POINTER
};

/* The library stays loaded until the process ends. */
int capstone_library_load(struct capstone_library *library);
