/* A call tree with a label on each node and weights on some. Node 0 is the root, and a parent's
 * index is below its children's.
 *
 * Most nodes are the only child of the node before them and have no weight of their own. Such a
 * node takes little more than the four bytes of its label: parents, own weights and totals are
 * stored only where they do not follow from a neighbour's. */
#pragma once

#include "base/id_set.h"
#include "base/map.h"

struct cost {
    uint64_t weight, samples;
};

static inline void cost_add(struct cost *sum, struct cost cost)
{
    sum->weight += cost.weight;
    sum->samples += cost.samples;
}

struct added_cost {
    uint32_t node;
    struct cost cost;
};

/* A zeroed one has no nodes, and may be deinitialised. */
struct label_tree {
    VEC(uint32_t) labels;   /* by node */
    struct id_set branches; /* the nodes whose parent is not the node before */
    VEC(uint32_t) parents;  /* by branch */

    struct id_set ends;     /* the nodes that have a cost of their own */
    VEC(struct cost) costs; /* by end */
    /* A stretch is a run of nodes that must have the same total. The set holds the last of each. */
    struct id_set stretches;
    VEC(uint64_t) totals; /* by stretch */

    /* Only until the tree is finished. */
    struct map branch_index;
    VEC(struct added_cost) added;
    uint32_t *recently_added; /* a cache by node, of places in `added` */
};

void label_tree_deinit(struct label_tree *tree);

/* Appends a node, even if it has a sibling with its label. The first node is the root. */
int label_tree_append(struct label_tree *tree, uint32_t parent, uint32_t label);
/* Returns the child that has the label, and appends it if there is none. */
int label_tree_child(struct label_tree *tree, uint32_t parent, uint32_t label);
/* Adds to a node's own cost. It shows once the tree is finished. */
int label_tree_add_cost(struct label_tree *tree, uint32_t node, struct cost cost);
/* Gives the nodes the costs that were added since the last such call, in place of any earlier ones,
 * and sums them up. No more nodes can be added. */
int label_tree_finish(struct label_tree *tree);

static inline size_t label_tree_size(const struct label_tree *tree)
{
    return tree->labels.count;
}

static inline uint32_t label_tree_label(const struct label_tree *tree, uint32_t node)
{
    return tree->labels.items[node];
}

/* The root is its own parent. */
static inline uint32_t label_tree_parent(const struct label_tree *tree, uint32_t node)
{
    return id_set_has(&tree->branches, node)
               ? tree->parents.items[id_set_rank(&tree->branches, node)]
               : node - 1;
}

/* The rest is for a finished tree. */

/* The node's index in `costs`, or -1 if it has no cost of its own. */
static inline int label_tree_end(const struct label_tree *tree, uint32_t node)
{
    return id_set_has(&tree->ends, node) ? (int)id_set_rank(&tree->ends, node) : -1;
}

/* The node's index in `totals`. */
static inline uint32_t label_tree_stretch(const struct label_tree *tree, uint32_t node)
{
    return id_set_rank(&tree->stretches, node);
}

static inline struct cost label_tree_self(const struct label_tree *tree, uint32_t node)
{
    int end = label_tree_end(tree, node);
    return end < 0 ? (struct cost){0} : tree->costs.items[end];
}

static inline uint64_t label_tree_total(const struct label_tree *tree, uint32_t node)
{
    return tree->totals.items[label_tree_stretch(tree, node)];
}

/* Whether the node is the first of its stretch, so that its parent is in another. */
static inline bool label_tree_begins_stretch(const struct label_tree *tree, uint32_t node)
{
    return node && id_set_has(&tree->stretches, node - 1);
}
