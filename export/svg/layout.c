#include "export/svg/layout.h"

#include <math.h>
#include <string.h>

struct placer {
    struct layout *layout;
    const struct flame *flame;
    uint64_t min_weight;
    struct map box_of_node;
};

static void placer_deinit(struct placer *placer)
{
    map_deinit(&placer->box_of_node);
}

struct child {
    uint32_t node, parent;
};

/* By parent; then by name, or in a chart by time. */
static int compare_children(const void *left, const void *right, void *context)
{
    const struct flame *flame = context;
    const struct child *a = left, *b = right;
    int order = COMPARE(a->parent, b->parent);
    if (!order && !flame->gaps.count)
        order =
            strcmp(flame_node_label(flame, a->node)->name, flame_node_label(flame, b->node)->name);
    return order ? order : COMPARE(a->node, b->node);
}

static int add_box(struct placer *placer, struct box box)
{
    if (box.width < placer->min_weight)
        return 0;
    int id = TRY(vec_push(&placer->layout->boxes, box));
    placer->layout->rows = MAX(placer->layout->rows, box.row + 1);
    return box.colour.tone == TONE_THIN ? 0 : map_put(&placer->box_of_node, box.node, 0, id);
}

static int place_siblings(struct placer *placer, struct box parent, const struct child *children,
                          size_t count)
{
    const struct flame *flame = placer->flame;
    struct layout *layout = placer->layout;
    struct box thin = {.node = parent.node, .row = parent.row + 1, .colour = {TONE_THIN, 0}};
    if (thin.row == LAYOUT_MAX_ROWS) {
        layout->too_deep = true;
        return 0;
    }
    uint64_t start = parent.start;
    for (size_t i = 0; i < count; i++) {
        uint32_t node = children[i].node;
        uint64_t width = label_tree_total(flame->tree, node);
        start += flame->gaps.count ? flame->gaps.items[node] : 0;
        if (width >= placer->min_weight) {
            TRY(add_box(placer,
                        (struct box){.node = node, .row = thin.row, .start = start, width}));
        } else {
            if (thin.start + thin.width != start) {
                TRY(add_box(placer, thin));
                thin.start = start;
                thin.width = 0;
            }
            thin.width += width;
            layout->thin_branches++;
            layout->thin_weight += width;
        }
        start += width;
    }
    return add_box(placer, thin);
}

/* Sorts only the children of frames that are drawn, which in a large tree are few. */
static int place_nodes(struct placer *placer)
{
    const struct flame *flame = placer->flame;
    const struct label_tree *tree = flame->tree;
    AUTO_VEC VEC(struct child) children = {0};
    for (uint32_t node = 1; node < label_tree_size(tree); node++) {
        uint32_t parent = label_tree_parent(tree, node);
        if (label_tree_total(tree, parent) >= placer->min_weight && label_tree_total(tree, node))
            TRY(vec_push(&children, (struct child){node, parent}));
    }
    if (children.count)
        qsort_r(children.items, children.count, sizeof(*children.items), compare_children,
                (void *)flame);
    TRY(add_box(placer, (struct box){.width = label_tree_total(tree, 0)}));
    for (size_t first = 0, end = 0; first < children.count; first = end) {
        uint32_t parent = children.items[first].parent;
        while (end < children.count && children.items[end].parent == parent)
            end++;
        int box = map_get(&placer->box_of_node, parent, 0);
        if (box >= 0)
            TRY(place_siblings(placer, placer->layout->boxes.items[box], children.items + first,
                               end - first));
    }
    return 0;
}

/* Code that spent most of its time waiting takes the colour of its longest cause of wait. */
static struct colour colour_by_kind(const struct box *box, const struct flame_label *label)
{
    uint64_t waited = 0;
    size_t longest = PART_FIRST_WAIT;
    for (size_t part = PART_FIRST_WAIT; part < PART_COUNT; part++) {
        waited += box->parts.of[part];
        if (box->parts.of[part] > box->parts.of[longest])
            longest = part;
    }
    bool mostly_waits = label->tone < TONE_TRUNCATED && waited > box->parts.of[PART_RUNNING];
    return (struct colour){mostly_waits ? TONE_FIRST_WAIT + (longest - PART_FIRST_WAIT)
                                        : label->tone,
                           tone_shade(label->name)};
}

int layout_init(struct layout *layout, const struct flame *flame, double min_share)
{
    *layout = (struct layout){0};
    uint64_t total = label_tree_total(flame->tree, 0);
    if (!total)
        return 0;
    uint64_t min_weight = min_share < 1 ? (uint64_t)ceil((double)total * min_share) : total;
    CLEANUP(placer_deinit) struct placer placer = {layout, flame, MAX(min_weight, 1), {0}};
    TRY(place_nodes(&placer));
    AUTO_VEC struct parts_list sums = {0};
    TRY(flame_sum_parts(flame, &sums));
    vec_each(box, &layout->boxes) {
        if (box->colour.tone == TONE_THIN)
            continue;
        uint32_t stretch = label_tree_stretch(flame->tree, box->node);
        if (stretch < sums.count)
            box->parts = sums.items[stretch];
        const struct flame_label *label = flame_node_label(flame, box->node);
        box->colour = flame->diff ? flame->colours.items[stretch] : colour_by_kind(box, label);
    }
    return 0;
}

void layout_deinit(struct layout *layout)
{
    vec_deinit(&layout->boxes);
}
