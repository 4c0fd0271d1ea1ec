#include "model/view/call_tree.h"

#include "base/prefix_tree.h"

/* The tree before it is pruned and put in order. Branch 0 is above the roots. */
struct branch {
    uint32_t parent, row;
    struct cost total, self;
    uint32_t child, sibling;
    int listed_as; /* in the finished tree */
};

struct branches {
    VEC(struct branch) all;
    struct map index;
};

static void branches_deinit(struct branches *branches)
{
    vec_deinit(&branches->all);
    map_deinit(&branches->index);
}

static int find_branch(struct branches *branches, uint32_t parent, uint32_t row)
{
    return prefix_tree_child(&branches->index, &branches->all, parent, row);
}

static int grow_downwards(struct branches *branches, const struct breakdown *breakdown,
                          const bool *roots)
{
    AUTO_FREE uint32_t *ours = calloc(breakdown->nodes.count, sizeof(*ours));
    if (!ours)
        return error_no_memory();
    for (size_t i = 1; i < breakdown->nodes.count; i++) {
        const struct breakdown_node *node = &breakdown->nodes.items[i];
        if (roots && !roots[node->row] && !ours[node->parent])
            continue;
        ours[i] = TRY(find_branch(branches, ours[node->parent], node->row));
        cost_add(&branches->all.items[ours[i]].self, node->self);
    }
    for (size_t i = branches->all.count; i-- > 1;) {
        struct branch *branch = &branches->all.items[i];
        cost_add(&branch->total, branch->self);
        cost_add(&branches->all.items[branch->parent].total, branch->total);
    }
    return 0;
}

/* A group of samples that is being moved up its call path, one frame at a time. */
struct climber {
    uint32_t node, branch;
    struct cost total, self;
};

/* Builds the inverted tree one level at a time, and drops a path as soon as its branch is too light
 * to be shown. The whole inverted tree could be far larger than the profile. */
static int grow_upwards(struct branches *branches, const struct breakdown *breakdown,
                        const struct call_tree_options *options)
{
    const struct breakdown_node *nodes = breakdown->nodes.items;
    AUTO_VEC VEC(struct climber) climbers = {0};
    TRY(vec_extend(&climbers, breakdown->nodes.count));
    for (uint32_t i = climbers.count; i-- > 1;) {
        struct climber *climber = &climbers.items[i];
        cost_add(&climber->total, nodes[i].self);
        climber->self = nodes[i].self;
        if (!options->roots || options->roots[nodes[i].row])
            climber->node = i;
        else
            cost_add(&climbers.items[nodes[i].parent].total, climber->total);
    }
    while (climbers.count) {
        vec_each(climber, &climbers) {
            if (!climber->node || !climber->total.weight)
                continue;
            climber->branch = TRY(find_branch(branches, climber->branch, nodes[climber->node].row));
            cost_add(&branches->all.items[climber->branch].total, climber->total);
            cost_add(&branches->all.items[climber->branch].self, climber->self);
            climber->node = nodes[climber->node].parent;
        }
        size_t kept = 0;
        vec_each(climber, &climbers)
            if (climber->node && climber->branch &&
                (double)branches->all.items[climber->branch].total.weight >= options->least_weight)
                climbers.items[kept++] = *climber;
        climbers.count = kept;
    }
    return 0;
}

static int compare_branches(const void *left, const void *right)
{
    const struct branch *a = *(const struct branch *const *)left;
    const struct branch *b = *(const struct branch *const *)right;
    return a->total.weight != b->total.weight ? COMPARE(a->total.weight, b->total.weight)
                                              : COMPARE(b->row, a->row);
}

/* Links the branches lightest first, each in front of its siblings, so the heaviest ends up
 * first. */
static int link_children(struct branches *branches, double least_weight)
{
    struct branch *all = branches->all.items;
    AUTO_VEC VEC(struct branch *) shown = {0};
    vec_each(branch, &branches->all)
        if (branch != all && branch->total.weight && (double)branch->total.weight >= least_weight)
            TRY(vec_push(&shown, branch));
    vec_sort(&shown, compare_branches);
    vec_each(branch, &shown)
        (*branch)->sibling = EXCHANGE(all[(*branch)->parent].child, *branch - all);
    return 0;
}

static int list_nodes(struct branch *all, struct call_tree *tree)
{
    all[0].listed_as = -1;
    for (uint32_t i = all[0].child; i;) {
        const struct branch *parent = &all[all[i].parent];
        struct call_node node = {
            .row = all[i].row,
            .parent = parent->listed_as,
            .depth = parent->listed_as < 0 ? 0 : tree->items[parent->listed_as].depth + 1,
            .total = all[i].total,
            .self = all[i].self,
            .is_first = parent->child == i,
            .is_last = !all[i].sibling,
        };
        all[i].listed_as = TRY(vec_push(tree, node));
        uint32_t next = all[i].child;
        for (; !next && i; i = all[i].parent)
            next = all[i].sibling;
        i = next;
    }
    return 0;
}

int call_tree_build(const struct breakdown *breakdown, const struct call_tree_options *options,
                    struct call_tree *tree)
{
    CLEANUP(branches_deinit) struct branches branches = {0};
    TRY(vec_push(&branches.all, (struct branch){0}));
    TRY(options->upwards ? grow_upwards(&branches, breakdown, options)
                         : grow_downwards(&branches, breakdown, options->roots));
    TRY(link_children(&branches, options->least_weight));
    return list_nodes(branches.all.items, tree);
}
