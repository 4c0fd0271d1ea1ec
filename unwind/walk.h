/* Turns registers and stack bytes into a call chain. A walker never guesses a caller: it stops and
 * records the reason. */
#pragma once

#include "model/profile.h"
#include "unwind/arch/registers.h"
#include "unwind/space.h"

/* The bytes of a stack from `base` upwards. */
struct stack_memory {
    uint64_t base;
    const uint8_t *bytes;
    size_t size;
    bool is_full; /* the copy hit its size limit, so the stack may go on beyond it */
    /* If set, reads eight bytes that lie outside the copy from a thread that is stopped. */
    bool (*read)(void *context, uint64_t address, uint64_t *value);
    void *context;
    uint64_t time; /* when the stack was like this, for a runtime that is read later */
};

struct walk_frame {
    uint64_t address;              /* at run time; a caller's is its return address minus one */
    const struct mapping *mapping; /* NULL outside all mappings */
    /* The stack pointer, or a lower bound if no rule gave it; orders a runtime's frames. */
    uint64_t sp;
    uint32_t label; /* what a runtime has found to be running here, in its own numbering; or 0 */
};

/* Zeroed at first, then reused from one walk to the next. */
struct walk {
    VEC(struct walk_frame) frames; /* leaf first; never empty */
    enum stack_end end;
    /* Private to walk_libunwind. */
    void *scratch;
    void (*destroy_scratch)(void *scratch);
};

struct walk_input {
    const struct space *space;
    const struct registers *registers;
    const struct stack_memory *memory;
    /* For walk_frame_pointers, walk_kernel_chain and Go: the user part of the kernel's call chain,
     * leaf first and without context markers, and whether the kernel stopped at its limit. */
    const uint64_t *chain;
    size_t chain_length;
    bool chain_is_full;
    /* NULL if the process's generated code cannot be read. Only one walk at a time may use it. */
    struct jit_rules *jit_rules;
};

/* Changes nothing but `walk` and the modules' caches, so many may run at once. Fails only when
 * memory runs out. */
typedef int walk_function(const struct walk_input *input, struct walk *walk);

walk_function walk_dwarf;
/* Besides the kernel's chain, this needs the registers and the top few hundred bytes of the stack.
 * It uses them to find the callers of functions without a frame record, which the kernel misses. */
walk_function walk_frame_pointers;
/* Uses the kernel's chain unchanged, for a sample without a stack copy. The unwind tables serve
 * only to decide whether the chain is whole. It needs no memory, and of the registers only `isa`,
 * which may be NULL. */
walk_function walk_kernel_chain;
/* This is in a separate object file, so that only programs that use it link libunwind. */
walk_function walk_libunwind;

/* Each step reads the stack where the step before has led it, so their cache misses would come one
 * after the other. This fetches the places where an earlier walk found its return addresses. */
void walk_prefetch(const struct stack_memory *memory, const struct walk *before);
void walk_deinit(struct walk *walk);
