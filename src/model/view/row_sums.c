/* The entries are visited depth first. A row's total is what is seen between the row's coming onto
 * the current path and its leaving it, so recursion counts once. */
#include "model/view/row_sums.h"

#include "model/stack_walk.h"

struct open_stack {
    uint32_t stack;
    uint32_t steps_above;
};

struct summer {
    struct breakdown *breakdown;
    const int *label_rows;
    struct cost seen, stackless;
    VEC(struct open_stack) open; /* the current path, from the root */
    VEC(uint32_t) steps;         /* the rows on it */
    VEC(uint32_t) occurrences;   /* by row: how often it is among them */
    VEC(uint32_t) unopened;      /* scratch: stacks, from the leaf */
};

static void summer_deinit(struct summer *summer)
{
    vec_deinit(&summer->open);
    vec_deinit(&summer->steps);
    vec_deinit(&summer->occurrences);
    vec_deinit(&summer->unopened);
}

static int enter_label(struct summer *summer, uint32_t label)
{
    int row = summer->label_rows[label];
    if (row < 0)
        return 0;
    if (summer->occurrences.items[row]++ == 0) {
        struct cost *total = &summer->breakdown->rows.items[row].total;
        total->weight -= summer->seen.weight; /* this wraps around, until the row is left */
        total->samples -= summer->seen.samples;
    }
    return vec_push(&summer->steps, row);
}

static void keep_steps(struct summer *summer, size_t count)
{
    while (summer->steps.count > count) {
        uint32_t row = summer->steps.items[--summer->steps.count];
        if (--summer->occurrences.items[row] == 0)
            cost_add(&summer->breakdown->rows.items[row].total, summer->seen);
    }
}

static int move_to(struct summer *summer, uint32_t stack)
{
    const struct view *view = summer->breakdown->view;
    /* Ancestors have lower ids, so stepping the higher of the two finds the common one. */
    while (stack != vec_last(&summer->open)->stack) {
        if (stack < vec_last(&summer->open)->stack) {
            keep_steps(summer, summer->open.items[--summer->open.count].steps_above);
        } else {
            TRY(vec_push(&summer->unopened, stack));
            stack = view->profile->stacks.items[stack].parent;
        }
    }
    while (summer->unopened.count) {
        stack = summer->unopened.items[--summer->unopened.count];
        TRY(vec_push(&summer->open, (struct open_stack){stack, summer->steps.count}));
        const struct profile_frame *frame = profile_stack_frame(view->profile, stack);
        for (uint32_t depth = 0; depth < MAX(frame->symbol_count, 1); depth++)
            TRY(enter_label(summer, view_frame_label(view, frame, depth)));
    }
    return 0;
}

static uint32_t stack_of_entry(void *context, size_t index)
{
    const struct view *view = ((struct summer *)context)->breakdown->view;
    return view_sample(view, &view->entries.items[index])->stack;
}

static int add_entry(void *context, size_t index)
{
    struct summer *summer = context;
    const struct view *view = summer->breakdown->view;
    const struct view_entry *entry = &view->entries.items[index];
    const struct profile_sample *sample = view_sample(view, entry);
    TRY(move_to(summer, sample->stack));
    size_t steps_of_stack = summer->steps.count;
    TRY(enter_label(summer, view_wait_label(view, entry)));
    struct cost cost = {entry->weight, sample->count};
    cost_add(summer->steps.count ? &summer->breakdown->rows.items[*vec_last(&summer->steps)].self
                                 : &summer->stackless,
             cost);
    cost_add(&summer->seen, cost);
    keep_steps(summer, steps_of_stack);
    return 0;
}

int row_sums_add(struct breakdown *breakdown, const int *label_rows, struct cost *stackless)
{
    const struct view *view = breakdown->view;
    CLEANUP(summer_deinit) struct summer summer = {breakdown, .label_rows = label_rows};
    TRY(vec_extend(&summer.occurrences, breakdown->rows.count));
    TRY(vec_push(&summer.open, (struct open_stack){0}));
    TRY(stack_items_visit(view->profile, &(struct stack_items){view->entries.count, stack_of_entry,
                                                               add_entry, &summer}));
    keep_steps(&summer, 0);
    cost_add(stackless, summer.stackless);
    return 0;
}
