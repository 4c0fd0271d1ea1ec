/* Places and colours the frames of the still picture. layout.js and graph.js do the same for the
 * live one, and the browser tests hold the two together. */
#pragma once

#include "export/viewer/flame.h"

enum {
    LAYOUT_MAX_ROWS = 1000
};

/* A frame, or with TONE_THIN a run of siblings that are each too narrow. */
struct box {
    uint32_t node, row;
    uint64_t start, width; /* in the tree's weights */
    struct flame_parts parts;
    struct colour colour;
};

struct layout {
    VEC(struct box) boxes;
    uint32_t rows;
    uint64_t thin_branches, thin_weight; /* left out for their width */
    bool too_deep;                       /* rows past LAYOUT_MAX_ROWS were left out */
};

/* Leaves out what is narrower than `min_share` of the whole. */
int layout_init(struct layout *layout, const struct flame *flame, double min_share);
void layout_deinit(struct layout *layout);
