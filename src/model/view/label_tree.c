#include "model/view/label_tree.h"

enum {
    RECENT_NODES = 1 << 15
};

static void drop_added_costs(struct label_tree *tree)
{
    vec_deinit(&tree->added);
    free(TAKE(tree->recently_added));
}

static void drop_costs(struct label_tree *tree)
{
    id_set_deinit(&tree->ends);
    vec_deinit(&tree->costs);
    id_set_deinit(&tree->stretches);
    vec_deinit(&tree->totals);
}

void label_tree_deinit(struct label_tree *tree)
{
    vec_deinit(&tree->labels);
    id_set_deinit(&tree->branches);
    vec_deinit(&tree->parents);
    map_deinit(&tree->branch_index);
    drop_costs(tree);
    drop_added_costs(tree);
}

int label_tree_append(struct label_tree *tree, uint32_t parent, uint32_t label)
{
    uint32_t node = label_tree_size(tree);
    if (node % 64 == 0)
        TRY(id_set_reserve(&tree->branches, (size_t)node + 1));
    if (parent + 1 != node) {
        TRY(vec_push(&tree->parents, parent));
        id_set_add(&tree->branches, node);
    }
    return vec_push(&tree->labels, label);
}

int label_tree_child(struct label_tree *tree, uint32_t parent, uint32_t label)
{
    uint32_t next = parent + 1;
    if (next == label_tree_size(tree))
        return label_tree_append(tree, parent, label);
    if (label_tree_label(tree, next) == label && !id_set_has(&tree->branches, next))
        return (int)next;
    int node = map_get(&tree->branch_index, parent, label);
    if (node >= 0)
        return node;
    node = TRY(label_tree_append(tree, parent, label));
    return map_put(&tree->branch_index, parent, label, node);
}

int label_tree_add_cost(struct label_tree *tree, uint32_t node, struct cost cost)
{
    if (!tree->recently_added && !(tree->recently_added = calloc(RECENT_NODES, sizeof(uint32_t))))
        return error_no_memory();
    uint32_t *place = &tree->recently_added[node % RECENT_NODES];
    if (*place < tree->added.count && tree->added.items[*place].node == node)
        cost_add(&tree->added.items[*place].cost, cost);
    else
        *place = TRY(vec_push(&tree->added, (struct added_cost){node, cost}));
    return 0;
}

static int gather_costs(struct label_tree *tree)
{
    TRY(id_set_reserve(&tree->ends, label_tree_size(tree)));
    vec_each(added, &tree->added)
        id_set_add(&tree->ends, added->node);
    size_t count = id_set_rank_all(&tree->ends);
    TRY(vec_extend(&tree->costs, count));
    vec_each(added, &tree->added)
        cost_add(&tree->costs.items[id_set_rank(&tree->ends, added->node)], added->cost);
    drop_added_costs(tree);
    return 0;
}

static int find_stretches(struct label_tree *tree)
{
    uint32_t size = label_tree_size(tree);
    TRY(vec_assign(&tree->stretches.words, &tree->ends.words));
    vec_each(parent, &tree->parents)
        id_set_add(&tree->stretches, *parent);
    for (uint32_t node = 1; node < size; node++)
        if (id_set_has(&tree->branches, node))
            id_set_add(&tree->stretches, node - 1);
    id_set_add(&tree->stretches, size - 1);
    size_t count = id_set_rank_all(&tree->stretches);
    return vec_extend(&tree->totals, count);
}

int label_tree_finish(struct label_tree *tree)
{
    map_deinit(&tree->branch_index);
    drop_costs(tree);
    TRY(gather_costs(tree));
    TRY(find_stretches(tree));
    uint64_t *totals = tree->totals.items;
    size_t stretch = tree->totals.count - 1, end = tree->costs.count;
    for (uint32_t node = label_tree_size(tree); node--;) {
        if (id_set_has(&tree->ends, node))
            totals[stretch] += tree->costs.items[--end].weight;
        if (label_tree_begins_stretch(tree, node)) {
            totals[label_tree_stretch(tree, label_tree_parent(tree, node))] += totals[stretch];
            stretch--;
        }
    }
    return 0;
}
