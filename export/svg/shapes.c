#include "export/svg/shapes.h"

#include <math.h>
#include <string.h>

#include "base/prefix_tree.h"

/* A difference's widths are no weights; they are whole numbers that add up to at most this. */
#define DIFFERENCE_RESOLUTION 0x1p52

static int add_node(struct flame *flame, uint32_t parent, uint32_t label)
{
    return vec_push(&flame->own_nodes, (struct view_node){.parent = parent, .label = label});
}

static int merge_node(struct flame *flame, struct map *index, uint32_t parent, uint32_t label)
{
    return prefix_tree_child(index, &flame->own_nodes, parent, label);
}

static void finish_nodes(struct flame *flame)
{
    struct view_node *nodes = flame->own_nodes.items;
    flame->nodes = nodes;
    flame->node_count = flame->own_nodes.count;
    for (size_t i = flame->node_count; i--;) {
        nodes[i].total += nodes[i].self;
        if (i)
            nodes[nodes[i].parent].total += nodes[i].total;
    }
}

static int split_by_cause(struct flame *flame, const struct view *view)
{
    bool has_waits = false;
    vec_each(label, &view->labels)
        has_waits |= label->kind == LABEL_WAIT;
    if (!has_waits)
        return 0;
    TRY(vec_extend(&flame->parts, flame->node_count));
    for (size_t i = 0; i < flame->node_count; i++) {
        const struct view_node *node = &flame->nodes[i];
        size_t part = PART_RUNNING;
        if (view->labels.items[node->label].kind == LABEL_WAIT)
            part = PART_FIRST_WAIT + (flame->labels.items[node->label].tone - TONE_FIRST_WAIT);
        flame->parts.items[i].of[part] = node->self;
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
    int node = TRY(add_node(chart->flame, parent->node, chart->view->nodes.items[source].label));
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
            node = chart->view->nodes.items[node].parent;
        }
    }
    while (chart->path.count)
        TRY(chart_open(chart, chart->path.items[--chart->path.count]));
    struct open_frame *leaf = vec_last(&chart->open);
    struct view_node *node = &chart->flame->own_nodes.items[leaf->node];
    leaf->gap += piece->weight;
    node->self += piece->weight;
    node->self_samples += piece->is_first ? view_sample(chart->view, entry)->count : 0;
    return 0;
}

int shape_chart(const struct view *view, const struct pieces *pieces, struct flame *flame)
{
    TRY(flame_init(flame, view));
    CLEANUP(chart_deinit) struct chart chart = {.view = view, .flame = flame};
    TRY(add_node(flame, 0, 0));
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
    finish_nodes(flame);
    return split_by_cause(flame, view);
}

struct union_tree {
    struct flame *flame;
    const struct roots *roots;
    struct interner names; /* label 0 is the root; the others follow these */
    struct map index;
};

static void union_tree_deinit(struct union_tree *tree)
{
    interner_deinit(&tree->names);
    map_deinit(&tree->index);
}

static int union_add(struct union_tree *tree, const struct view *view, enum flame_side side)
{
    struct flame *flame = tree->flame;
    AUTO_VEC VEC(uint32_t) labels = {0};
    AUTO_VEC VEC(uint32_t) nodes = {0};
    TRY(vec_extend(&labels, view->labels.count));
    TRY(vec_extend(&nodes, view->nodes.count));
    for (size_t i = 1; i < labels.count; i++) {
        const struct view_label *label = &view->labels.items[i];
        const char *name = diff_common_name(flame->diff, label->name);
        labels.items[i] = 1 + TRY(interner_add(&tree->names, name, strlen(name)));
        if (labels.items[i] == flame->labels.count)
            TRY(flame_add_label(flame, view, label));
    }
    for (size_t i = 0; i < nodes.count; i++) {
        const struct view_node *node = &view->nodes.items[i];
        if (i && node->label < labels.count && !roots_leave_out(tree->roots, view, i))
            nodes.items[i] = TRY(merge_node(flame, &tree->index, nodes.items[node->parent],
                                            labels.items[node->label]));
        TRY(vec_extend(&flame->parts, flame->own_nodes.count));
        flame->parts.items[nodes.items[i]].of[side] += node->self;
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

int shape_difference(const struct diff *diff, const struct roots *roots, struct flame *flame)
{
    const struct view *before = diff->before, *after = diff->after;
    double scale = diff->scale;
    *flame = (struct flame){.diff = diff};
    CLEANUP(union_tree_deinit) struct union_tree tree = {.flame = flame, .roots = roots};
    TRY(flame_add_label(flame, after, &after->labels.items[0]));
    TRY(add_node(flame, 0, 0));
    TRY(union_add(&tree, after, SIDE_AFTER));
    TRY(union_add(&tree, before, SIDE_BEFORE));

    double sum = fmax(1, (double)before->total * scale + (double)after->total);
    for (size_t i = 0; i < flame->parts.count; i++) {
        const uint64_t *of = flame->parts.items[i].of;
        double heavier = fmax((double)of[SIDE_BEFORE] * scale, (double)of[SIDE_AFTER]);
        flame->own_nodes.items[i].self = (uint64_t)ceil(heavier / sum * DIFFERENCE_RESOLUTION);
    }
    finish_nodes(flame);
    return colour_changes(flame);
}

int shape_reversed(const struct flame *forward, struct flame *flame)
{
    *flame = (struct flame){.diff = forward->diff};
    vec_each(label, &forward->labels)
        TRY(vec_push(&flame->labels, *label));
    CLEANUP(map_deinit) struct map index = {0};
    TRY(add_node(flame, 0, 0));
    for (size_t leaf = 0; leaf < forward->node_count; leaf++) {
        if (!forward->nodes[leaf].self)
            continue;
        int node = 0;
        for (size_t step = leaf; step; step = forward->nodes[step].parent)
            node = TRY(merge_node(flame, &index, node, forward->nodes[step].label));
        flame->own_nodes.items[node].self = forward->nodes[leaf].self;
        if (forward->parts.count) {
            TRY(vec_extend(&flame->parts, flame->own_nodes.count));
            flame->parts.items[node] = forward->parts.items[leaf];
        }
    }
    finish_nodes(flame);
    return flame->diff ? colour_changes(flame) : 0;
}
