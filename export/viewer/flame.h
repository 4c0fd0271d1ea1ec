/* The tree behind a flame graph: a view's own, or one that export/svg/shapes.h derives from it. */
#pragma once

#include "export/viewer/tone.h"
#include "model/analysis/diff.h"

struct flame_label {
    const char *name, *module; /* raw bytes, borrowed; the module may be "" */
    enum tone tone;
};

enum {
    PART_RUNNING,
    PART_FIRST_WAIT, /* one for each tone of a wait */
    PART_COUNT = PART_FIRST_WAIT + TONE_LAST_WAIT - TONE_FIRST_WAIT + 1,
};

/* What a node's own weight is made of: running and each cause of wait, or in a difference the two
 * sides. */
struct flame_parts {
    uint64_t of[PART_COUNT];
};

enum flame_side {
    SIDE_BEFORE,
    SIDE_AFTER
};

struct parts_list {
    struct flame_parts *items;
    size_t count, capacity;
};

/* A zeroed one may be deinitialised. */
struct flame {
    VEC(struct flame_label) labels;
    const struct label_tree *tree; /* a view's, or `own_tree` */
    struct label_tree own_tree;
    struct parts_list parts; /* by the tree's ends; empty if there are neither waits nor sides */
    /* Only a flame chart has these. By node: its parent's own weight since the previous child. */
    VEC(uint64_t) gaps;
    /* Only a difference has these. */
    const struct diff *diff;
    VEC(struct colour) colours; /* by the tree's stretches */
};

/* Borrows the view. */
int flame_init(struct flame *flame, const struct view *view);
void flame_deinit(struct flame *flame);

/* Fills an empty list with the parts at or below each stretch of the tree, if there are parts. */
int flame_sum_parts(const struct flame *flame, struct parts_list *sums);

static inline const struct flame_label *flame_node_label(const struct flame *flame, uint32_t node)
{
    return &flame->labels.items[label_tree_label(flame->tree, node)];
}

/* Appends the view's label and returns its index. */
int flame_add_label(struct flame *flame, const struct view *view, const struct view_label *label);
