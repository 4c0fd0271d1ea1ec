#include "model/stack_walk.h"

enum {
    LONGEST_CHAIN = 64
};

int stack_junctions_find(const struct profile *profile, struct id_set *junctions)
{
    uint32_t count = profile->stacks.count;
    TRY(id_set_reserve(junctions, count));
    for (uint32_t stack = 0; stack < count; stack += LONGEST_CHAIN)
        id_set_add(junctions, stack);
    for (uint32_t stack = 1; stack < count; stack++) {
        if (stack_follows_parent(profile, stack))
            continue;
        id_set_add(junctions, profile->stacks.items[stack].parent);
        id_set_add(junctions, stack - 1);
    }
    id_set_add(junctions, count - 1);
    return 0;
}

/* A branch is a row that does not follow its parent. Each junction has a linked list of the items
 * and the branches that hang on it. Links count the items from 1, and then the branches. */
struct lists {
    struct id_set junctions;
    VEC(uint32_t) heads; /* by junction */
    VEC(uint32_t) next;  /* by link */
    VEC(uint32_t) branches;
};

static void lists_deinit(struct lists *lists)
{
    id_set_deinit(&lists->junctions);
    vec_deinit(&lists->heads);
    vec_deinit(&lists->next);
    vec_deinit(&lists->branches);
}

static int add_link(struct lists *lists, uint32_t stack)
{
    uint32_t *head = &lists->heads.items[id_set_rank(&lists->junctions, stack)];
    *head = TRY(vec_push(&lists->next, *head));
    return 0;
}

static int fill_lists(struct lists *lists, const struct profile *profile,
                      const struct stack_items *items)
{
    TRY(stack_junctions_find(profile, &lists->junctions));
    for (size_t item = 0; item < items->count; item++)
        id_set_add(&lists->junctions, items->stack_of(items->context, item));
    size_t junctions = id_set_rank_all(&lists->junctions);
    TRY(vec_extend(&lists->heads, junctions));
    TRY(vec_push(&lists->next, 0));
    for (size_t item = 0; item < items->count; item++)
        TRY(add_link(lists, items->stack_of(items->context, item)));
    for (uint32_t stack = 1; stack < profile->stacks.count; stack++) {
        if (stack_follows_parent(profile, stack))
            continue;
        TRY(vec_push(&lists->branches, stack));
        TRY(add_link(lists, profile->stacks.items[stack].parent));
    }
    return 0;
}

/* Visits a chain's items on the way down, and then its branches from the deepest one up. */
int stack_items_visit(const struct profile *profile, const struct stack_items *items)
{
    CLEANUP(lists_deinit) struct lists lists = {0};
    TRY(fill_lists(&lists, profile, items));
    AUTO_VEC VEC(uint32_t) chains = {0};
    TRY(vec_push(&chains, 0));
    while (chains.count) {
        uint32_t stack = chains.items[--chains.count];
        do {
            if (!id_set_has(&lists.junctions, stack))
                continue;
            uint32_t link = lists.heads.items[id_set_rank(&lists.junctions, stack)];
            for (; link; link = lists.next.items[link]) {
                if (link <= items->count) {
                    TRY(items->visit(items->context, link - 1));
                    continue;
                }
                uint32_t branch = lists.branches.items[link - 1 - items->count];
                __builtin_prefetch(&profile->stacks.items[branch]);
                __builtin_prefetch(&lists.junctions.words.items[branch / 64]);
                TRY(vec_push(&chains, branch));
            }
        } while (++stack < profile->stacks.count && stack_follows_parent(profile, stack));
    }
    return 0;
}
