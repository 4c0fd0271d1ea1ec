/* The call paths of all the page's views, stored once. A zeroed one may be deinitialised. */
#pragma once

#include "base/prefix_tree.h"
#include "model/view/view.h"

/* A function at one source line. */
struct line_place {
    uint32_t label; /* in the merged view */
    uint32_t file;  /* an index in `files` */
    uint32_t line, start_line;
};

/* A node of the tree of source lines, which leaves out the frames that have none. */
struct line_node {
    uint32_t parent, place;
};

/* How a wait ended: WAKE in samples.js. From ENDED_TRACED on, its row has a waker. */
enum wait_ending {
    ENDED_UNKNOWN,
    ENDED_NOT_YET,
    ENDED_BY_TIMER,
    ENDED_FROM_OUTSIDE,
    ENDED_BY_EITHER, /* of those two */
    ENDED_TRACED,
    ENDED_INFERRED,
};

/* What rows share: where their stack ends in each of the two trees, and how a wait ended. */
struct site {
    uint32_t node, line_node;
    uint8_t wake; /* enum wait_ending */
};

struct page_tree {
    struct view
        merged; /* only its labels and tree; a node's own weight is 1 if a stack ends there */
    VEC(uint32_t) files; /* the profile's strings */
    VEC(struct line_place) places;
    VEC(struct line_node) line_nodes;
    VEC(struct site) sites; /* the first is for rows that have no stack */

    struct map line_children;
    struct map label_index, file_index, place_index, site_index;
    VEC(uint32_t) merged_nodes; /* by node of the view that was added last */
    VEC(uint32_t) stack_lines;  /* by the profile's stack: its line node plus one, or 0 */
};

int page_tree_init(struct page_tree *tree, const struct profile *profile);
void page_tree_deinit(struct page_tree *tree);

/* Adds the view's call paths, except those that have no samples. */
int page_tree_add_view(struct page_tree *tree, const struct view *view);
/* Returns the site of an entry of the view that was added last. */
int page_tree_site(struct page_tree *tree, const struct view *view, const struct view_entry *entry,
                   enum wait_ending wake);

/* Writes the call tree as data.h does, "sites-0" for samples.js and "lines-0" for lines.js. */
int page_tree_write(FILE *out, struct page_tree *tree);
