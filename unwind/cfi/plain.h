/* A fast interpreter for the simple CFI that compilers write for ordinary functions. It bypasses
 * libdw, whose search trees and allocations are most of the cost of a rule that is not cached yet.
 * Any number of threads may use a table at once, and its bytes may lie in a mapped file. */
#pragma once

#include "unwind/cfi/entries.h"
#include "unwind/rule.h"

struct plain_table;

struct plain_row {
    uint64_t start, end;
};

enum plain_answer {
    PLAIN_FOUND,
    PLAIN_NOT_COVERED,
    PLAIN_ASK_LIBDW, /* the entry is damaged, or has more than registers at offsets from the CFA */
};

/* Borrows the bytes of the .eh_frame and of its index. Returns NULL if memory runs out. */
struct plain_table *plain_table_create(const struct isa *isa, struct reader frames,
                                       struct cfi_index index);
void plain_table_destroy(struct plain_table *table);

enum plain_answer plain_table_find(struct plain_table *table, uint64_t address, struct rule *rule,
                                   struct plain_row *row);
