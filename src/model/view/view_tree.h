/* Turns a profile's stacks into a view's labels and nodes. For the model only. */
#pragma once

#include "model/causes/wait_causes.h"
#include "model/view/view.h"

struct placed_stack {
    uint32_t base, node_plus_one;
};

struct view_tree {
    struct view *view;
    const struct view_options *options;
    struct map label_index;
    VEC(uint32_t) thread_nodes; /* by profile thread */
    /* Caches the node for each junction of the stacks under a base node, which is usually a
     * thread's. Most occur under only one base, and the array holds that one. The map holds the
     * others. */
    struct id_set junctions;
    VEC(struct placed_stack) placed;
    struct map placed_elsewhere;
    VEC(uint32_t) path;
    struct wait_causes causes; /* empty unless the options ask for them */
};

int view_tree_init(struct view_tree *tree, struct view *view, const struct view_options *options);
void view_tree_deinit(struct view_tree *tree);

/* Returns the node in which the sample ends. `source` is its row in the profile, or -1. */
int view_tree_place(struct view_tree *tree, const struct profile_sample *sample, int source);
