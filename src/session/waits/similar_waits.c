#include "session/waits/similar_waits.h"

#include <ctype.h>

enum {
    THREADS_PER_SLOT = 8,
    FARTHEST_SLOT = 64,
    MOST_INFERRED_EACH = 500, /* a sample that is thinner than this is not trusted */
    MOST_CLASSES = 512,       /* after which all are forgotten, since most threads may be gone */
};

/* The waits of one kind of thread whose lengths lie between two powers of two. */
struct wait_class {
    VEC(struct seen_wait) slots; /* the latest of each few threads, in the order of their births */
    size_t seen, inferred;
};

void similar_waits_deinit(struct similar_waits *similar)
{
    vec_each(class, &similar->classes)
        vec_deinit(&class->slots);
    vec_deinit(&similar->classes);
    map_deinit(&similar->class_index);
    *similar = (struct similar_waits){0};
}

static uint64_t kind_of_thread(struct similar_waits *similar, const struct profile *profile,
                               const struct task *task)
{
    struct thread_kind *kind = &similar->kinds[task->index % COUNT_OF(similar->kinds)];
    pid_t pid = task_is_alone(task) ? 0 : task->pid;
    uint32_t name = profile->threads.items[task->thread].name;
    if (kind->name == name && kind->pid == pid)
        return kind->hash;
    *kind = (struct thread_kind){pid, name, pid};
    for (const char *at = profile_text(profile, name); *at; at++)
        if (!isdigit((unsigned char)*at))
            kind->hash = hash_mix(kind->hash, (unsigned char)*at);
    return kind->hash;
}

static uint32_t magnitude(uint64_t length)
{
    return __builtin_clzll(length | 1);
}

int similar_waits_add(struct similar_waits *similar, const struct profile *profile,
                      const struct task *task, struct seen_wait *own, const struct wait *wait)
{
    bool is_habit = own->length && own->stack.path.stack == wait->stack->path.stack;
    *own = (struct seen_wait){*wait->stack, wait->length, is_habit};
    own->stack.is_inferred = true;
    own->stack.count = 1;
    uint64_t kind = kind_of_thread(similar, profile, task);
    int index = map_get(&similar->class_index, kind, magnitude(wait->length));
    if (index < 0) {
        if (similar->classes.count == MOST_CLASSES)
            similar_waits_deinit(similar);
        index = TRY(vec_push(&similar->classes, (struct wait_class){0}));
        TRY(map_put(&similar->class_index, kind, magnitude(wait->length), index));
    }
    struct wait_class *class = &similar->classes.items[index];
    size_t slot = task->index / THREADS_PER_SLOT;
    TRY(vec_extend(&class->slots, slot + 1));
    class->slots.items[slot] = *own;
    class->seen++;
    return 0;
}

/* Some threads are sampled more than others, since bursts catch those that wake together and ptk
 * may fall behind. Threads that were born together tend to be alike, so taking the nearest one's
 * stack evens that out. */
const struct wait_stack *similar_waits_find(struct similar_waits *similar,
                                            const struct profile *profile, const struct task *task,
                                            const struct seen_wait *own, uint64_t length)
{
    const struct wait_stack *own_stack =
        MAX(own->length, length) / 2 < MIN(own->length, length) ? &own->stack : NULL;
    if (own_stack && own->is_habit)
        return own_stack;
    int index =
        map_get(&similar->class_index, kind_of_thread(similar, profile, task), magnitude(length));
    struct wait_class *class = index < 0 ? NULL : &similar->classes.items[index];
    if (!class || class->inferred >= class->seen * MOST_INFERRED_EACH)
        return own_stack;
    size_t home = task->index / THREADS_PER_SLOT;
    for (size_t step = 1; step / 2 <= FARTHEST_SLOT; step++) {
        size_t slot = (step + task->index) % 2 ? home + step / 2 : home - step / 2;
        if (slot < class->slots.count && class->slots.items[slot].length) {
            class->inferred++;
            return &class->slots.items[slot].stack;
        }
    }
    return own_stack;
}

int similar_waits_keep_stacks(struct similar_waits *similar, struct stack_table *table,
                              struct profile *profile)
{
    vec_each(class, &similar->classes)
        vec_each(seen, &class->slots)
            TRY(stack_table_keep(table, profile, &seen->stack.path.stack));
    return 0;
}
