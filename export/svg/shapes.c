#include "export/svg/shapes.h"

#include <math.h>
#include <string.h>

/* A difference's widths are no weights; they are whole numbers that add up to at most this. */
#define DIFFERENCE_RESOLUTION 0x1p52

static int finish_nodes(struct flame *flame)
{
    flame->tree = &flame->own_tree;
    return label_tree_finish(&flame->own_tree);
}

static int split_by_cause(struct flame *flame, const struct view *view)
{
    bool has_waits = false;
    vec_each(label, &view->labels)
        has_waits |= label->kind == LABEL_WAIT;
    if (!has_waits)
        return 0;
    const struct label_tree *tree = flame->tree;
    TRY(vec_extend(&flame->parts, tree->costs.count));
    for (uint32_t node = 0; node < label_tree_size(tree); node++) {
        int end = label_tree_end(tree, node);
        if (end < 0)
            continue;
        size_t part = PART_RUNNING;
        if (view->labels.items[label_tree_label(tree, node)].kind == LABEL_WAIT)
            part = PART_FIRST_WAIT + (flame_node_label(flame, node)->tone - TONE_FIRST_WAIT);
        flame->parts.items[end].of[part] = tree->costs.items[end].weight;
    }
    return 0;
}

int shape_merged(const struct view *view, struct flame *flame)
{
    TRY(flame_init(flame, view));
    return split_by_cause(flame, view);
}

/* A frame of the sample before, which the next one may continue. */
struct open_frame {
    uint32_t source, node; /* in the view, and in the chart */
    uint64_t gap;
};

struct chart {
    const struct view *view;
    struct flame *flame;
    VEC(struct open_frame) open; /* from the root */
    VEC(uint32_t) path;          /* scratch: view nodes, from the leaf */
};

static void chart_deinit(struct chart *chart)
{
    vec_deinit(&chart->open);
    vec_deinit(&chart->path);
}

static int chart_open(struct chart *chart, uint32_t source)
{
    struct open_frame *parent = vec_last(&chart->open);
    int node = TRY(label_tree_append(&chart->flame->own_tree, parent->node,
                                     label_tree_label(&chart->view->tree, source)));
    TRY(vec_push(&chart->flame->gaps, parent->gap));
    parent->gap = 0;
    return vec_push(&chart->open, (struct open_frame){source, node, 0});
}

static const struct view_label *chart_top(const struct chart *chart)
{
    return view_node_label(chart->view, vec_last(&chart->open)->source);
}

/* Ends the frame of the wait before a new one, since no sample may have fallen between them. After
 * a sleep, the call that slept has returned too. */
static void chart_end_wait(struct chart *chart, const struct view_label *next)
{
    if (chart_top(chart)->kind != LABEL_WAIT)
        return;
    chart->open.count--;
    while (tone_of_label(next) == TONE_WAIT_SLEEP && chart->open.count > 1) {
        const struct view_label *top = chart_top(chart);
        if (top->kind != LABEL_KERNEL && top->kind != LABEL_MARKER &&
            !label_is_in_c_library(chart->view, top))
            break;
        chart->open.count--;
    }
}

static int chart_add(struct chart *chart, const struct piece *piece)
{
    const struct view_entry *entry = piece->entry;
    /* Ancestors have lower ids, so stepping the higher of the two finds the common one. */
    for (uint32_t node = entry->node; node != vec_last(&chart->open)->source;) {
        if (node < vec_last(&chart->open)->source) {
            chart->open.count--;
        } else {
            TRY(vec_push(&chart->path, node));
            node = view_node_parent(chart->view, node);
        }
    }
    while (chart->path.count)
        TRY(chart_open(chart, chart->path.items[--chart->path.count]));
    struct open_frame *leaf = vec_last(&chart->open);
    leaf->gap += piece->weight;
    struct cost cost = {piece->weight,
                        piece->is_first ? view_sample(chart->view, entry)->count : 0};
    return label_tree_add_cost(&chart->flame->own_tree, leaf->node, cost);
}

int shape_chart(const struct view *view, const struct pieces *pieces, struct flame *flame)
{
    TRY(flame_init(flame, view));
    CLEANUP(chart_deinit) struct chart chart = {.view = view, .flame = flame};
    TRY(label_tree_append(&flame->own_tree, 0, 0));
    TRY(vec_push(&flame->gaps, 0));
    TRY(vec_push(&chart.open, (struct open_frame){0}));
    const struct profile_sample *before = NULL;
    vec_each(piece, pieces) {
        const struct profile_sample *sample = view_sample(view, piece->entry);
        const struct view_label *leaf = view_node_label(view, piece->entry->node);
        if (!before || view->profile->threads.items[before->thread].first !=
                           view->profile->threads.items[sample->thread].first)
            chart.open.count = 1;
        else if (leaf->kind == LABEL_WAIT && !wait_is_continued(view->profile, before, sample))
            chart_end_wait(&chart, leaf);
        TRY(chart_add(&chart, piece));
        before = sample;
    }
    TRY(finish_nodes(flame));
    return split_by_cause(flame, view);
}

struct union_tree {
    struct flame *flame;
    const struct roots *roots;
    struct interner names; /* label 0 is the root; the others follow these */
};

static void union_tree_deinit(struct union_tree *tree)
{
    interner_deinit(&tree->names);
}

static int union_add(struct union_tree *tree, const struct view *view, enum flame_side side)
{
    struct flame *flame = tree->flame;
    AUTO_VEC VEC(uint32_t) labels = {0};
    AUTO_VEC VEC(uint32_t) nodes = {0};
    TRY(vec_extend(&labels, view->labels.count));
    TRY(vec_extend(&nodes, label_tree_size(&view->tree)));
    for (size_t i = 1; i < labels.count; i++) {
        const struct view_label *label = &view->labels.items[i];
        const char *name = diff_common_name(flame->diff, label->name);
        labels.items[i] = 1 + TRY(interner_add(&tree->names, name, strlen(name)));
        if (labels.items[i] == flame->labels.count)
            TRY(flame_add_label(flame, view, label));
    }
    for (uint32_t i = 0; i < nodes.count; i++) {
        uint32_t label = label_tree_label(&view->tree, i);
        if (i && label < labels.count && !roots_leave_out(tree->roots, view, i))
            nodes.items[i] = TRY(label_tree_child(
                &flame->own_tree, nodes.items[view_node_parent(view, i)], labels.items[label]));
        /* Until the widths are known, a cost holds the weights of the two sides. */
        uint64_t weight = label_tree_self(&view->tree, i).weight;
        struct cost sides = {side == SIDE_BEFORE ? weight : 0, side == SIDE_AFTER ? weight : 0};
        if (weight)
            TRY(label_tree_add_cost(&flame->own_tree, nodes.items[i], sides));
    }
    return 0;
}

static struct colour colour_of_change(const struct diff *diff, const struct flame_parts *totals)
{
    if (!noise_is_exceeded(&diff->noise, totals->of[SIDE_BEFORE], totals->of[SIDE_AFTER]))
        return (struct colour){TONE_SAME, 0};
    double before = (double)totals->of[SIDE_BEFORE] * diff->scale;
    double after = (double)totals->of[SIDE_AFTER];
    if (before == 0 || after == 0)
        return (struct colour){before == 0 ? TONE_NEW : TONE_GONE, 0};
    double factor = fmax(before, after) / fmin(before, after);
    return (struct colour){after > before ? TONE_MORE : TONE_LESS,
                           (factor >= 1.3) + (factor >= 1.6) + (factor >= 2.5)};
}

static int colour_changes(struct flame *flame)
{
    AUTO_VEC struct parts_list sums = {0};
    TRY(flame_sum_parts(flame, &sums));
    vec_each(totals, &sums)
        TRY(vec_push(&flame->colours, colour_of_change(flame->diff, totals)));
    return 0;
}

static int set_widths(struct flame *flame)
{
    const struct diff *diff = flame->diff;
    struct label_tree *tree = &flame->own_tree;
    double sum = fmax(1, (double)diff->before->total * diff->scale + (double)diff->after->total);
    for (uint32_t node = 0; node < label_tree_size(tree); node++) {
        if (label_tree_end(tree, node) < 0)
            continue;
        struct cost sides = label_tree_self(tree, node);
        struct flame_parts parts = {{[SIDE_BEFORE] = sides.weight, [SIDE_AFTER] = sides.samples}};
        TRY(vec_push(&flame->parts, parts));
        double heavier =
            fmax((double)parts.of[SIDE_BEFORE] * diff->scale, (double)parts.of[SIDE_AFTER]);
        uint64_t width = (uint64_t)ceil(heavier / sum * DIFFERENCE_RESOLUTION);
        TRY(label_tree_add_cost(tree, node, (struct cost){.weight = width}));
    }
    return finish_nodes(flame);
}

int shape_difference(const struct diff *diff, const struct roots *roots, struct flame *flame)
{
    const struct view *before = diff->before, *after = diff->after;
    *flame = (struct flame){.diff = diff};
    CLEANUP(union_tree_deinit) struct union_tree tree = {.flame = flame, .roots = roots};
    TRY(flame_add_label(flame, after, &after->labels.items[0]));
    TRY(label_tree_append(&flame->own_tree, 0, 0));
    TRY(union_add(&tree, after, SIDE_AFTER));
    TRY(union_add(&tree, before, SIDE_BEFORE));
    TRY(finish_nodes(flame));
    TRY(set_widths(flame));
    return colour_changes(flame);
}

int shape_reversed(const struct flame *forward, struct flame *flame)
{
    *flame = (struct flame){.diff = forward->diff};
    vec_each(label, &forward->labels)
        TRY(vec_push(&flame->labels, *label));
    struct label_tree *tree = &flame->own_tree;
    TRY(label_tree_append(tree, 0, 0));
    AUTO_VEC VEC(uint32_t) ends = {0}; /* by forward end: its node here */
    for (uint32_t leaf = 0; leaf < label_tree_size(forward->tree); leaf++) {
        if (label_tree_end(forward->tree, leaf) < 0)
            continue;
        uint64_t weight = label_tree_self(forward->tree, leaf).weight;
        int node = 0;
        for (uint32_t step = leaf; step && weight; step = label_tree_parent(forward->tree, step))
            node = TRY(label_tree_child(tree, node, label_tree_label(forward->tree, step)));
        TRY(label_tree_add_cost(tree, node, (struct cost){.weight = weight}));
        TRY(vec_push(&ends, node));
    }
    TRY(finish_nodes(flame));
    TRY(vec_extend(&flame->parts, forward->parts.count ? tree->costs.count : 0));
    for (size_t end = 0; end < forward->parts.count && end < ends.count; end++)
        if (forward->tree->costs.items[end].weight)
            flame->parts.items[label_tree_end(tree, ends.items[end])] = forward->parts.items[end];
    return flame->diff ? colour_changes(flame) : 0;
}
