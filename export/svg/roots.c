#include "export/svg/roots.h"

#include <string.h>

/* A brief thread may get a sample in only one of the runs, which is no reason to merge. */
#define NEGLIGIBLE_SHARE 0.01

enum {
    NAMES_LISTED = 3
};

static bool is_outermost(const struct view *view, uint32_t node)
{
    return node && !view_node_parent(view, node) && label_tree_total(&view->tree, node);
}

static bool has_name(const struct interner *names, const char *name)
{
    return interner_find(names, name, strlen(name)) >= 0;
}

/* `node` is outermost. */
static bool is_unmatched(const struct roots *roots, const struct view *view, uint32_t node)
{
    const char *name = view_node_label(view, node)->name;
    return !(has_name(&roots->names[SIDE_BEFORE], name) &&
             has_name(&roots->names[SIDE_AFTER], name));
}

static int add_name(struct interner *names, const struct view *view, uint32_t node)
{
    const char *name = view_node_label(view, node)->name;
    return interner_add(names, name, strlen(name));
}

static bool has_threads(const struct view *view)
{
    vec_each(label, &view->labels)
        if (label->kind == LABEL_THREAD)
            return true;
    return false;
}

/* Returns whether the unmatched frames have enough weight to matter. */
static bool list_unmatched(const struct roots *roots, const struct view *view, bool only_threads,
                           struct root_list *list)
{
    uint64_t weight = 0;
    size_t count = 0, used = 0;
    *list = (struct root_list){"none"};
    for (uint32_t node = 1; node < label_tree_size(&view->tree); node++) {
        const struct view_label *label = view_node_label(view, node);
        if (!is_outermost(view, node) || (only_threads && label->kind != LABEL_THREAD) ||
            !is_unmatched(roots, view, node))
            continue;
        weight += label_tree_total(&view->tree, node);
        if (count++ < NAMES_LISTED)
            used += snprintf(list->text + used, sizeof(list->text) - used, "%s%.32s",
                             used ? ", " : "", label->name);
    }
    if (count > NAMES_LISTED)
        snprintf(list->text + used, sizeof(list->text) - used, " and %zu more",
                 count - NAMES_LISTED);
    return (double)weight > (double)view->total * NEGLIGIBLE_SHARE;
}

static bool is_called_by_unmatched(const struct roots *roots, const struct view *view,
                                   uint32_t node)
{
    uint32_t parent = view_node_parent(view, node);
    return label_tree_total(&view->tree, node) && is_outermost(view, parent) &&
           is_unmatched(roots, view, parent);
}

/* Unmatched frames are taken for threads if the two sides' have a callee in common. */
static int share_a_callee(const struct roots *roots, const struct view *before,
                          const struct view *after)
{
    CLEANUP(interner_deinit) struct interner callees = {0};
    for (uint32_t node = 1; node < label_tree_size(&before->tree); node++)
        if (is_called_by_unmatched(roots, before, node))
            TRY(add_name(&callees, before, node));
    for (uint32_t node = 1; node < label_tree_size(&after->tree); node++)
        if (is_called_by_unmatched(roots, after, node) &&
            has_name(&callees, view_node_label(after, node)->name))
            return true;
    return false;
}

int roots_match(struct roots *roots, const struct view *before, const struct view *after)
{
    const struct view *views[] = {[SIDE_BEFORE] = before, [SIDE_AFTER] = after};
    for (size_t side = 0; side < COUNT_OF(views); side++)
        for (uint32_t node = 1; node < label_tree_size(&views[side]->tree); node++)
            if (is_outermost(views[side], node))
                TRY(add_name(&roots->names[side], views[side], node));
    bool knows_threads = has_threads(before) || has_threads(after), differ = false;
    for (size_t side = 0; side < COUNT_OF(views); side++)
        differ |= list_unmatched(roots, views[side], knows_threads, &roots->unmatched[side]);
    if (differ && knows_threads)
        roots->merging = MERGE_THREADS;
    else if (differ && TRY(share_a_callee(roots, before, after)))
        roots->merging = MERGE_UNMATCHED;
    return 0;
}

void roots_deinit(struct roots *roots)
{
    interner_deinit(&roots->names[SIDE_BEFORE]);
    interner_deinit(&roots->names[SIDE_AFTER]);
}

bool roots_leave_out(const struct roots *roots, const struct view *view, uint32_t node)
{
    if (roots->merging == MERGE_THREADS)
        return view_node_label(view, node)->kind == LABEL_THREAD;
    return roots->merging == MERGE_UNMATCHED && is_outermost(view, node) &&
           is_unmatched(roots, view, node);
}
