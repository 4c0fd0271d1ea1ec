/* Passes over a profile's stacks that need memory for each distinct path, and not for each row.
 * Most rows lie in chains, in which each row is the only child of the one before it. */
#pragma once

#include "base/id_set.h"
#include "model/profile.h"

/* Fills an empty set with the junctions: the root, the leaves, the rows that have a child which
 * does not follow them at once, and enough others that no row is far below a junction.
 *
 * A value that follows from the parent's can be worked out for all rows in one pass, in the order
 * of their ids, and be stored for the junctions alone: a row's parent is a junction or the row
 * before. The caller may add rows whose values it wants to keep, and must then rank the set. */
int stack_junctions_find(const struct profile *profile, struct id_set *junctions);

static inline bool stack_follows_parent(const struct profile *profile, uint32_t stack)
{
    return profile->stacks.items[stack].parent + 1 == stack;
}

/* Items of the caller's, numbered from 0, of which each belongs to a stack. */
struct stack_items {
    size_t count;
    uint32_t (*stack_of)(void *context, size_t item);
    int (*visit)(void *context, size_t item);
    void *context;
};

/* Visits the items in depth-first order: those at or below any one row come together. */
int stack_items_visit(const struct profile *profile, const struct stack_items *items);
