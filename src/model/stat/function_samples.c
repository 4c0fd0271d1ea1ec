#include "model/stat/function_samples.h"

#include <string.h>

#include "model/view/view.h"

/* A sample is charged to the innermost of its frames that has the highest rank. */
enum rank {
    RANK_NONE,
    RANK_MARKER,
    RANK_KERNEL,
    RANK_LIBRARY,
    RANK_PROGRAM
};

static enum rank rank_of(const struct view *view, const struct view_label *label)
{
    if (label->kind == LABEL_THREAD || label->kind == LABEL_WAIT)
        return RANK_NONE;
    if (label->kind == LABEL_MARKER)
        return RANK_MARKER;
    if (view->profile->modules.items[label->module].kind == MODULE_KERNEL)
        return RANK_KERNEL;
    bool is_library = label_is_in_c_library(view, label) || strcmp(label->name, "_start") == 0 ||
                      strcmp(profile_module_name(view->profile, label->module), "[vdso]") == 0;
    return is_library ? RANK_LIBRARY : RANK_PROGRAM;
}

static int charge(struct function_table *table, const struct view *view, uint32_t node, double cost)
{
    const struct view_label *best = NULL;
    enum rank best_rank = RANK_NONE;
    for (; node && best_rank < RANK_PROGRAM; node = view_node_parent(view, node)) {
        const struct view_label *label = view_node_label(view, node);
        enum rank rank = rank_of(view, label);
        if (rank > best_rank) {
            best = label;
            best_rank = rank;
        }
    }
    if (best_rank <= RANK_MARKER)
        return function_table_add(table, "", best ? best->name : NULL, cost);
    /* There is no user frame in the middle of an exec or an exit. */
    if (best_rank == RANK_KERNEL)
        return function_table_add(table, "[kernel]", NULL, cost);
    return function_table_add(table, profile_module_name(view->profile, best->module),
                              best->kind == LABEL_UNNAMED ? NULL : best->name, cost);
}

static bool has_waits(const struct profile *profile)
{
    vec_each(event, &profile->events)
        if (event->role == EVENT_WAIT)
            return true;
    return false;
}

int function_table_add_profile(struct function_table *table, const struct profile *profile,
                               enum charged_waits waits, double scale)
{
    /* The wall view also has the CPU time that this user may not sample, under a marker. */
    struct view_options options = {.kind = has_waits(profile) ? VIEW_WALL : VIEW_CPU,
                                   .with_entries = true};
    CLEANUP(view_deinit) struct view view;
    TRY(view_init(&view, profile, &options));
    vec_each(entry, &view.entries) {
        const struct profile_sample *sample = &profile->samples.items[entry->sample];
        uint64_t weight = sample->state == STATE_RUNNING ? entry->weight
                          : waits == CHARGE_STALLS       ? sample->stalled
                                                         : 0;
        if (weight)
            TRY(charge(table, &view, entry->node, (double)weight * scale));
    }
    table->runs++;
    return 0;
}
