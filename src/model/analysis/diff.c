#include "model/analysis/diff.h"

#include <math.h>
#include <string.h>

#include "base/prefix_tree.h"

/* The reported path goes on into a callee if that callee accounts for at least this fraction of the
 * change. */
#define MOST_OF_THE_CHANGE 0.75
/* Kernel functions vary with the machine's state. If nothing else changed, they may move by this
 * fraction of the allowance, taken as a share of the total, without being reported. */
#define HOUSEKEEPING_PART 0.25

/* A node of the tree that results from merging the two views' call trees. */
struct joint_node {
    uint32_t parent, row;
    double delta;
    uint32_t leader; /* the child that changed most in the same direction as the total */
};

struct joiner {
    struct diff *diff;
    struct interner names; /* maps a function's name to its row */
    VEC(struct joint_node) nodes;
    struct map children;
};

static void joiner_deinit(struct joiner *joiner)
{
    interner_deinit(&joiner->names);
    vec_deinit(&joiner->nodes);
    map_deinit(&joiner->children);
}

static int join_row(struct joiner *joiner, const struct view *view, const struct breakdown_row *own,
                    bool is_after)
{
    const char *name = diff_common_name(joiner->diff, own->place.function);
    size_t id = TRY(interner_add(&joiner->names, name, strlen(name)));
    if (id == joiner->diff->rows.count)
        TRY(vec_push(&joiner->diff->rows, (struct diff_row){.name = name}));
    struct diff_row *row = &joiner->diff->rows.items[id];
    row->module = profile_module_name(view->profile, own->place.module);
    row->is_kernel = view->profile->modules.items[own->place.module].kind == MODULE_KERNEL;
    *(is_after ? &row->self.after : &row->self.before) += own->self.weight;
    *(is_after ? &row->total.after : &row->total.before) += own->total.weight;
    return (int)id;
}

static int join_node(struct joiner *joiner, uint32_t parent, uint32_t row)
{
    return prefix_tree_child(&joiner->children, &joiner->nodes, parent, row);
}

static int join_view(struct joiner *joiner, const struct view *view, bool is_after)
{
    CLEANUP(breakdown_deinit) struct breakdown breakdown;
    TRY(breakdown_init(&breakdown, view, BY_FUNCTION | BY_MODULE));
    AUTO_FREE uint32_t *rows = calloc(breakdown.rows.count + 1, sizeof(*rows));
    AUTO_FREE uint32_t *nodes = calloc(breakdown.nodes.count, sizeof(*nodes));
    if (!rows || !nodes)
        return error_no_memory();
    for (size_t i = 0; i < breakdown.rows.count; i++)
        rows[i] = TRY(join_row(joiner, view, &breakdown.rows.items[i], is_after));
    for (size_t i = 1; i < breakdown.nodes.count; i++) {
        const struct breakdown_node *node = &breakdown.nodes.items[i];
        nodes[i] = TRY(join_node(joiner, nodes[node->parent], rows[node->row]));
        joiner->nodes.items[nodes[i]].delta +=
            (double)node->self.weight * (is_after ? 1 : -joiner->diff->scale);
    }
    return 0;
}

static void judge(const struct diff *diff, struct change *change)
{
    change->delta = (double)change->after - (double)change->before * diff->scale;
    change->is_significant = noise_is_exceeded(&diff->noise, change->before, change->after);
}

static void judge_rows(struct diff *diff)
{
    vec_each(row, &diff->rows) {
        judge(diff, &row->self);
        judge(diff, &row->total);
    }
}

/* Time spent on interrupts and on the page cache varies with the state of the machine. Returns true
 * if the only significant changes are in kernel functions and are smaller than `limit`. */
static bool only_housekeeping_changed(const struct diff *diff, double limit)
{
    bool changed = false;
    vec_each(row, &diff->rows) {
        if (!diff_row_is_significant(row))
            continue;
        if (!row->is_kernel || MAX(fabs(row->self.delta), fabs(row->total.delta)) >= limit)
            return false;
        changed = true;
    }
    return changed;
}

static void judge_all(struct diff *diff)
{
    struct noise_test *noise = &diff->noise;
    noise->comparisons = 1;
    vec_each(row, &diff->rows)
        noise->comparisons += noise_can_judge(noise, row->self.before, row->self.after) +
                              noise_can_judge(noise, row->total.before, row->total.after);
    judge_rows(diff);
    double housekeeping = noise->after.total * noise->allowance.function * HOUSEKEEPING_PART;
    if (only_housekeeping_changed(diff, housekeeping)) {
        noise->least_change = housekeeping;
        judge_rows(diff);
    }
    struct noise_test absolute = *noise;
    absolute.shares_only = false;
    diff->whole = (struct change){.before = diff->before->total, .after = diff->after->total};
    diff->whole.delta = (double)diff->whole.after - (double)diff->whole.before;
    diff->whole.is_significant =
        noise_is_exceeded(&absolute, diff->whole.before, diff->whole.after);
}

/* Finds the call path that holds most of the change. It ends at the last function whose own total
 * changed significantly in the same direction. */
static int find_path(struct joiner *joiner)
{
    struct diff *diff = joiner->diff;
    struct joint_node *nodes = joiner->nodes.items;
    double direction = diff->whole.delta < 0 ? -1 : 1;
    for (uint32_t i = joiner->nodes.count; i-- > 1;) {
        struct joint_node *parent = &nodes[nodes[i].parent];
        parent->delta += nodes[i].delta;
        if (!parent->leader || nodes[i].delta * direction > nodes[parent->leader].delta * direction)
            parent->leader = i;
    }
    size_t length = 0;
    double least = fabs(diff->whole.delta) * MOST_OF_THE_CHANGE;
    for (uint32_t i = nodes[0].leader; i && nodes[i].delta * direction > least;
         i = nodes[i].leader) {
        const struct diff_row *row = &diff->rows.items[nodes[i].row];
        TRY(vec_push(&diff->path, row->name));
        if (row->total.is_significant && row->total.delta * direction > 0) {
            length = diff->path.count;
            diff->path_delta = nodes[i].delta;
        }
    }
    diff->path.count = length;
    return 0;
}

/* --focus leaves rows that have no weight. */
static void drop_empty_rows(struct diff *diff)
{
    size_t kept = 0;
    vec_each(row, &diff->rows)
        if (row->total.before || row->total.after)
            diff->rows.items[kept++] = *row;
    diff->rows.count = kept;
}

/* The label of the program's own code that has no symbols, or NULL. */
static const char *unnamed_program(const struct view *view)
{
    const char *target = fact_text(view->profile, FACT_TARGET, NULL);
    vec_each(label, &view->labels)
        if (target && label->kind == LABEL_UNNAMED &&
            strcmp(profile_module_name(view->profile, label->module), basename(target)) == 0)
            return label->name;
    return NULL;
}

static bool has_label(const struct view *view, const char *name)
{
    vec_each(label, &view->labels)
        if (strcmp(label->name, name) == 0)
            return true;
    return false;
}

static void match_programs(struct diff *diff)
{
    const char *before = unnamed_program(diff->before), *after = unnamed_program(diff->after);
    if (before && after && !has_label(diff->after, before) && !has_label(diff->before, after)) {
        diff->program.before = before;
        diff->program.after = after;
    }
}

const char *diff_common_name(const struct diff *diff, const char *name)
{
    bool is_renamed = diff->program.before && strcmp(name, diff->program.before) == 0;
    return is_renamed ? diff->program.after : name;
}

int diff_init(struct diff *diff, const struct view *before, const struct view *after,
              const struct diff_options *options)
{
    *diff = (struct diff){
        .before = before,
        .after = after,
        .noise = {.allowance = options->allowance, .shares_only = options->normalise},
        .scale = options->normalise ? (double)after->total / (double)before->total : 1,
    };
    match_programs(diff);
    TRY(noise_side_measure(before, &diff->noise.before));
    TRY(noise_side_measure(after, &diff->noise.after));
    CLEANUP(joiner_deinit) struct joiner joiner = {.diff = diff};
    TRY(vec_push(&joiner.nodes, (struct joint_node){0}));
    TRY(join_view(&joiner, before, false));
    TRY(join_view(&joiner, after, true));
    judge_all(diff);
    if (!options->normalise)
        TRY(find_path(&joiner));
    drop_empty_rows(diff);
    return 0;
}

void diff_deinit(struct diff *diff)
{
    vec_deinit(&diff->rows);
    vec_deinit(&diff->path);
}

static bool stands_out(const struct diff_row *row, enum diff_order order)
{
    return (order != ORDER_TOTAL && row->self.is_significant) ||
           (order != ORDER_SELF && row->total.is_significant);
}

/* When a function gets slower, the total of every caller grows by the same amount. For ORDER_BOTH,
 * a total's change is therefore weighted by its relative size, which ranks the cause above
 * main(). */
static double movement(const struct diff_row *row, enum diff_order order)
{
    double self = fabs(row->self.delta), total = fabs(row->total.delta);
    if (order != ORDER_BOTH)
        return order == ORDER_SELF ? self : total;
    double after = (double)row->total.after;
    return self + total * total / MAX(after, after - row->total.delta);
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct diff_row *a = left, *b = right;
    enum diff_order order = *(enum diff_order *)context;
    int result = COMPARE(stands_out(b, order), stands_out(a, order));
    if (!result)
        result = COMPARE(movement(b, order), movement(a, order));
    return result ? result : strcmp(a->name, b->name);
}

void diff_sort(struct diff *diff, enum diff_order order)
{
    if (diff->rows.count)
        qsort_r(diff->rows.items, diff->rows.count, sizeof(struct diff_row), compare_rows, &order);
}
