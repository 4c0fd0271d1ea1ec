/* The path leads down the joint call tree of the two sides, always into the child that changed
 * most. That tree can be larger than both profiles, so only its top is built. If the path runs into
 * the edge of that part, the next part is built below the path so far. */
#include "model/analysis/diff_path.h"

#include <math.h>

#include "base/prefix_tree.h"
#include "model/stack_walk.h"

/* The reported path goes on into a callee if that callee accounts for at least this fraction of the
 * change. */
#define MOST_OF_THE_CHANGE 0.75

enum {
    OPEN_NODES = 1 << 18, /* in a part: those that may have children */
    OFF_PATH = INT32_MAX,
};

struct joint_node {
    uint32_t parent, row;
    double delta;    /* of all that is at or below it, whether those nodes were built or not */
    uint32_t leader; /* the child that changed most in the same direction as the total */
};

/* Nodes 1 to `found` are the path so far, and the others lie below its end. */
struct joint_tree {
    VEC(struct joint_node) nodes;
    struct map index;
    uint32_t found;
};

static void joint_tree_deinit(struct joint_tree *tree)
{
    vec_deinit(&tree->nodes);
    map_deinit(&tree->index);
}

static bool is_at_edge(const struct joint_tree *tree, uint32_t node)
{
    return node > tree->found + OPEN_NODES;
}

/* Direct recursion stays in one node. */
static int descend(struct joint_tree *tree, uint32_t node, int row)
{
    if (row < 0 || is_at_edge(tree, node) || (node && tree->nodes.items[node].row == (uint32_t)row))
        return (int)node;
    if (node < tree->found)
        return tree->nodes.items[node + 1].row == (uint32_t)row ? (int)node + 1 : OFF_PATH;
    return prefix_tree_child(&tree->index, &tree->nodes, node, row);
}

/* The joint node of each junction of a side's stacks. */
struct placement {
    struct id_set junctions;
    VEC(uint32_t) nodes;
};

static void placement_deinit(struct placement *placement)
{
    id_set_deinit(&placement->junctions);
    vec_deinit(&placement->nodes);
}

static uint32_t *placed_node(const struct placement *placement, uint32_t stack)
{
    return &placement->nodes.items[id_set_rank(&placement->junctions, stack)];
}

static int place_stacks(struct joint_tree *tree, const struct diff_spelling *side,
                        struct placement *placement)
{
    const struct view *view = side->view;
    const struct profile *profile = view->profile;
    TRY(stack_junctions_find(profile, &placement->junctions));
    vec_each(entry, &view->entries)
        id_set_add(&placement->junctions, view_sample(view, entry)->stack);
    size_t junctions = id_set_rank_all(&placement->junctions);
    TRY(vec_extend(&placement->nodes, junctions));
    for (uint32_t stack = 1, node = 0; stack < profile->stacks.count; stack++) {
        if (!stack_follows_parent(profile, stack))
            node = *placed_node(placement, profile->stacks.items[stack].parent);
        const struct profile_frame *frame = profile_stack_frame(profile, stack);
        for (uint32_t depth = 0; !is_at_edge(tree, node) && depth < MAX(frame->symbol_count, 1);
             depth++)
            node = TRY(
                descend(tree, node, side->label_rows.items[view_frame_label(view, frame, depth)]));
        if (id_set_has(&placement->junctions, stack))
            *placed_node(placement, stack) = node;
    }
    return 0;
}

static int add_side(struct joint_tree *tree, const struct diff_spelling *side, double sign)
{
    CLEANUP(placement_deinit) struct placement placement = {0};
    TRY(place_stacks(tree, side, &placement));
    const struct view *view = side->view;
    vec_each(entry, &view->entries) {
        uint32_t node = *placed_node(&placement, view_sample(view, entry)->stack);
        node = TRY(descend(tree, node, side->label_rows.items[view_wait_label(view, entry)]));
        if (!node)
            node = TRY(descend(tree, node, side->stackless_row));
        if (node != OFF_PATH)
            tree->nodes.items[node].delta += sign * (double)entry->weight;
    }
    return 0;
}

static void find_leaders(struct joint_tree *tree, double direction)
{
    struct joint_node *nodes = tree->nodes.items;
    for (uint32_t i = tree->nodes.count - 1; i > tree->found; i--) {
        struct joint_node *parent = &nodes[nodes[i].parent];
        parent->delta += nodes[i].delta;
        if (!parent->leader || nodes[i].delta * direction > nodes[parent->leader].delta * direction)
            parent->leader = i;
    }
}

/* Follows the leaders, and keeps only the path. Returns whether it stopped at the edge. The path's
 * nodes have rising indexes, so none is overwritten before it is read. */
static bool extend_path(struct joint_tree *tree, double direction, double least)
{
    struct joint_node *nodes = tree->nodes.items;
    uint32_t last = tree->found, length = tree->found;
    for (uint32_t i = nodes[last].leader; i && nodes[i].delta * direction > least;) {
        last = i;
        struct joint_node node = nodes[i];
        i = EXCHANGE(node.leader, 0);
        node.parent = length;
        nodes[++length] = node;
    }
    bool goes_on = is_at_edge(tree, last);
    tree->found = length;
    tree->nodes.count = length + 1;
    map_deinit(&tree->index);
    return goes_on;
}

static bool has_moved(const struct diff_row *row, double direction)
{
    return row->total.is_significant && row->total.delta * direction > 0;
}

int diff_path_find(struct diff *diff, const struct diff_spelling *before,
                   const struct diff_spelling *after)
{
    double direction = diff->whole.delta < 0 ? -1 : 1;
    bool goes_on = false;
    vec_each(row, &diff->rows)
        goes_on |= has_moved(row, direction);
    CLEANUP(joint_tree_deinit) struct joint_tree tree = {0};
    TRY(vec_push(&tree.nodes, (struct joint_node){0}));
    size_t length = 0;
    while (goes_on) {
        TRY(add_side(&tree, before, -1));
        TRY(add_side(&tree, after, 1));
        find_leaders(&tree, direction);
        goes_on = extend_path(&tree, direction, fabs(diff->whole.delta) * MOST_OF_THE_CHANGE);
        while (diff->path.count < tree.found) {
            const struct joint_node *node = &tree.nodes.items[diff->path.count + 1];
            const struct diff_row *row = &diff->rows.items[node->row];
            TRY(vec_push(&diff->path, row->name));
            if (has_moved(row, direction)) {
                length = diff->path.count;
                diff->path_delta = node->delta;
            }
        }
    }
    diff->path.count = length;
    return 0;
}
