#include "model/analysis/diff.h"

#include <math.h>
#include <string.h>

#include "model/analysis/diff_path.h"

/* Kernel functions vary with the machine's state. If nothing else changed, they may move by this
 * fraction of the allowance, taken as a share of the total, without being reported. */
#define HOUSEKEEPING_PART 0.25

struct joiner {
    struct diff *diff;
    struct interner names; /* maps a function's name to its row */
    struct diff_spelling before, after;
};

static void joiner_deinit(struct joiner *joiner)
{
    interner_deinit(&joiner->names);
    vec_deinit(&joiner->before.label_rows);
    vec_deinit(&joiner->after.label_rows);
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

static int find_row(const struct joiner *joiner, const char *name)
{
    name = diff_common_name(joiner->diff, name);
    return interner_find(&joiner->names, name, strlen(name));
}

static int join_view(struct joiner *joiner, const struct view *view, bool is_after)
{
    CLEANUP(breakdown_deinit) struct breakdown breakdown;
    TRY(breakdown_init(&breakdown, view, BY_FUNCTION | BY_MODULE));
    vec_each(row, &breakdown.rows)
        TRY(join_row(joiner, view, row, is_after));
    struct diff_spelling *side = is_after ? &joiner->after : &joiner->before;
    *side = (struct diff_spelling){view, .stackless_row = find_row(joiner, NO_STACK)};
    for (uint32_t label = 0; label < view->labels.count; label++)
        TRY(vec_push(&side->label_rows, breakdown_is_step(view, label)
                                            ? find_row(joiner, view->labels.items[label].name)
                                            : -1));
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
    TRY(join_view(&joiner, before, false));
    TRY(join_view(&joiner, after, true));
    judge_all(diff);
    if (!options->normalise)
        TRY(diff_path_find(diff, &joiner.before, &joiner.after));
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
