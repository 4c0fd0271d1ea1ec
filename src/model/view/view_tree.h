/* Turns a profile's stacks into a view's labels and nodes. For the model only. */
#pragma once

#include "base/prefix_tree.h"
#include "model/causes/wait_causes.h"
#include "model/view/view.h"

struct placed_stack {
    uint32_t base, node;
};

struct view_tree {
    struct view *view;
    const struct view_options *options;
    struct map label_index;
    struct map children;
    VEC(uint32_t) symbol_labels; /* by profile symbol; 0 until needed */
    VEC(uint32_t) module_labels; /* by module, for its unnamed frames */
    VEC(uint32_t) thread_nodes;  /* by profile thread */
    /* Caches the node for each stack under a base node, which is usually a thread's. Most stacks
     * occur under only one base, and the array holds that one. The map holds the others. */
    VEC(struct placed_stack) placed;
    struct map placed_elsewhere;
    VEC(uint32_t) path;
    struct wait_causes causes; /* empty unless the options ask for them */
};

int view_tree_init(struct view_tree *tree, struct view *view, const struct view_options *options);
void view_tree_deinit(struct view_tree *tree);

/* Returns the node in which the sample ends. `source` is its row in the profile, or -1. */
int view_tree_place(struct view_tree *tree, const struct profile_sample *sample, int source);
