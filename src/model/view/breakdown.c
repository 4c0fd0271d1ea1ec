#include "model/view/breakdown.h"

#include <string.h>

#include "base/prefix_tree.h"
#include "model/view/row_sums.h"

static const char OTHER_MODULES[] = "[other modules]";

/* A function on a call path, and the line that it is at. */
struct step {
    const struct view_label *label; /* NULL for a sample without a stack */
    const struct profile_symbol *symbol;
    const char *waiting;
};

struct builder {
    struct breakdown *breakdown;
    const bool *wanted;     /* by module; NULL for all */
    struct interner places; /* interns each struct place as bytes; its id is the row */
    struct map children;
    struct map leaves;
    VEC(struct step) steps;
    VEC(int) label_rows;
};

static void builder_deinit(struct builder *builder)
{
    interner_deinit(&builder->places);
    map_deinit(&builder->children);
    map_deinit(&builder->leaves);
    vec_deinit(&builder->steps);
    vec_deinit(&builder->label_rows);
}

bool breakdown_is_step(const struct view *view, uint32_t label)
{
    const struct view_label *its = &view->labels.items[label];
    return label && its->kind != LABEL_THREAD &&
           !(its->kind == LABEL_MARKER && strcmp(its->name, "[truncated]") == 0);
}

static struct place find_place(unsigned keys, struct step step, const struct profile_thread *thread)
{
    struct place place = {0};
    if (keys & (BY_LINE | BY_FILE) && step.symbol)
        place.file = step.symbol->file;
    if (keys & BY_LINE && place.file)
        place.line = step.symbol->line;
    if (keys & BY_FUNCTION || (keys & BY_LINE && !place.file))
        place.function = step.label ? step.label->name : NO_STACK;
    if (keys & (BY_FUNCTION | BY_LINE))
        place.waiting = step.waiting;
    if (keys & BY_MODULE && step.label)
        place.module = step.label->module;
    if (thread) {
        place.pid = keys & (BY_THREAD | BY_PROCESS) ? thread->pid : 0;
        place.tid = keys & BY_THREAD ? thread->tid : 0;
        place.thread_name = keys & (BY_THREAD | BY_COMM) ? thread->name : 0;
    }
    return place;
}

static int find_row(struct builder *builder, struct step step, const struct profile_thread *thread)
{
    struct breakdown *breakdown = builder->breakdown;
    bool is_wanted = !builder->wanted || builder->wanted[step.label ? step.label->module : 0];
    struct place place = is_wanted ? find_place(breakdown->keys, step, thread)
                                   : (struct place){.function = OTHER_MODULES};
    if (is_wanted && thread && breakdown->keys & BY_PROCESS)
        place.process =
            processes_find(&breakdown->processes, thread - breakdown->view->profile->threads.items);
    _Static_assert(sizeof(place) == 3 * sizeof(char *) + 6 * sizeof(uint32_t), "it has no padding");
    size_t row = TRY(interner_add(&builder->places, (const char *)&place, sizeof(place)));
    if (row == breakdown->rows.count)
        TRY(vec_push(&breakdown->rows, (struct breakdown_row){.place = place, .is_inlined = true}));
    if (!is_wanted)
        breakdown->elsewhere = (int)row;
    breakdown->rows.items[row].is_inlined &=
        is_wanted && place.function && step.label && step.label->kind == LABEL_INLINED;
    return (int)row;
}

/* Consecutive frames that map to the same row, as in direct recursion, share one node. */
static int find_child(struct builder *builder, uint32_t parent, int row)
{
    if (row < 0)
        return row;
    if (builder->breakdown->nodes.items[parent].row == (uint32_t)row)
        return (int)parent;
    return prefix_tree_child(&builder->children, &builder->breakdown->nodes, parent, row);
}

/* Gives each label its row, or -1 if it is no step. */
static int find_label_rows(struct builder *builder)
{
    const struct view *view = builder->breakdown->view;
    TRY(vec_reserve(&builder->label_rows, view->labels.count + 1));
    for (uint32_t label = 0; label < view->labels.count; label++) {
        struct step step = {.label = &view->labels.items[label]};
        int row = breakdown_is_step(view, label) ? TRY(find_row(builder, step, NULL)) : -1;
        TRY(vec_push(&builder->label_rows, row));
    }
    return 0;
}

/* The fast path, used when the view's labels alone determine the rows, so that samples need not be
 * visited. */
static int add_nodes(struct builder *builder)
{
    const struct label_tree *tree = &builder->breakdown->view->tree;
    TRY(find_label_rows(builder));
    AUTO_FREE uint32_t *ours = calloc(tree->totals.count, sizeof(*ours)); /* by stretch */
    if (!ours)
        return error_no_memory();
    for (uint32_t i = 0, node = 0, stretch = 0; i < label_tree_size(tree); i++) {
        if (label_tree_begins_stretch(tree, i)) {
            ours[stretch++] = node;
            node = ours[label_tree_stretch(tree, label_tree_parent(tree, i))];
        }
        int row = builder->label_rows.items[label_tree_label(tree, i)];
        if (row >= 0)
            node = TRY(find_child(builder, node, row));
        struct cost self = label_tree_self(tree, i);
        if (!self.weight && !self.samples)
            continue;
        int leaf =
            (int)node ?: TRY(find_child(builder, 0, find_row(builder, (struct step){0}, NULL)));
        cost_add(&builder->breakdown->nodes.items[leaf].self, self);
    }
    return 0;
}

static int sum_without_paths(struct builder *builder)
{
    TRY(find_label_rows(builder));
    struct cost stackless = {0};
    TRY(row_sums_add(builder->breakdown, builder->label_rows.items, &stackless));
    if (!stackless.weight && !stackless.samples)
        return 0;
    int row = TRY(find_row(builder, (struct step){0}, NULL));
    cost_add(&builder->breakdown->rows.items[row].self, stackless);
    cost_add(&builder->breakdown->rows.items[row].total, stackless);
    return 0;
}

/* Lists a sample's steps from the leaf outwards. Names come from the view's nodes and lines from
 * the profile's frames, so both are walked together. */
static int gather_steps(struct builder *builder, const struct profile_sample *sample, uint32_t node)
{
    const struct view *view = builder->breakdown->view;
    const struct profile *profile = view->profile;
    uint32_t stack = sample->stack, used = 0;
    builder->steps.count = 0;
    for (; node; node = view_node_parent(view, node)) {
        struct step step = {.label = view_node_label(view, node)};
        if (step.label->kind != LABEL_WAIT && stack) {
            const struct profile_stack *call = &profile->stacks.items[stack];
            const struct profile_frame *frame = &profile->frames.items[call->frame];
            if (++used <= frame->symbol_count)
                step.symbol = profile_frame_symbol(profile, frame, frame->symbol_count - used);
            if (used >= frame->symbol_count) {
                stack = call->parent;
                used = 0;
            }
        }
        if (breakdown_is_step(view, label_tree_label(&view->tree, node)))
            TRY(vec_push(&builder->steps, step));
    }
    return builder->steps.count ? 0 : vec_push(&builder->steps, (struct step){0});
}

/* Ranks how well a frame identifies the code that waited: the program highest, then the C library,
 * then the kernel and markers such as "[inferred]". */
static int waiter_rank(const struct view *view, const struct view_label *label)
{
    if (view->profile->modules.items[label->module].kind == MODULE_KERNEL ||
        label->kind == LABEL_MARKER)
        return 0;
    return label_is_in_c_library(view, label) || strcmp(label->name, "_start") == 0 ? 1 : 2;
}

/* Replaces the "[waiting: ...]" leaf by the frame that best identifies who waited. The steps run
 * from the leaf outwards. */
static void move_wait_to_waiter(struct builder *builder)
{
    const struct view *view = builder->breakdown->view;
    struct step *steps = builder->steps.items, waiter = {0};
    if (!steps[0].label || steps[0].label->kind != LABEL_WAIT)
        return;
    for (size_t i = 1; i < builder->steps.count; i++)
        if (!waiter.label || waiter_rank(view, steps[i].label) > waiter_rank(view, waiter.label))
            waiter = steps[i];
    waiter.waiting = thread_state_name(steps[0].label->state);
    steps[0] = waiter;
}

static int place_entry(struct builder *builder, const struct view_entry *entry)
{
    const struct profile *profile = builder->breakdown->view->profile;
    const struct profile_sample *sample = view_sample(builder->breakdown->view, entry);
    uint64_t key = pair_key(entry->node, sample->stack);
    int node = map_get(&builder->leaves, key, sample->thread);
    if (node >= 0)
        return node;
    TRY(gather_steps(builder, sample, entry->node));
    if (builder->breakdown->keys & BY_WAITER)
        move_wait_to_waiter(builder);
    const struct profile_thread *thread = &profile->threads.items[sample->thread];
    node = 0;
    for (size_t i = builder->steps.count; i--;)
        node = TRY(find_child(builder, node, find_row(builder, builder->steps.items[i], thread)));
    return map_put(&builder->leaves, key, sample->thread, node);
}

static int add_entries(struct builder *builder)
{
    const struct view *view = builder->breakdown->view;
    vec_each(entry, &view->entries) {
        int node = TRY(place_entry(builder, entry));
        cost_add(&builder->breakdown->nodes.items[node].self,
                 (struct cost){entry->weight, view_sample(view, entry)->count});
    }
    return 0;
}

static int build_paths(struct breakdown *breakdown, const bool *wanted)
{
    CLEANUP(builder_deinit) struct builder builder = {.breakdown = breakdown, .wanted = wanted};
    if (breakdown->view->lacks_calls)
        return sum_without_paths(&builder);
    TRY(vec_push(&breakdown->nodes, (struct breakdown_node){.row = UINT32_MAX}));
    return breakdown_needs_entries(breakdown->keys) ? add_entries(&builder) : add_nodes(&builder);
}

/* A node adds to its row's total only if the row is not already on the path above it. */
static int sum_rows(struct breakdown *breakdown)
{
    const struct breakdown_node *nodes = breakdown->nodes.items;
    AUTO_FREE struct {
        struct cost total;
        uint32_t child, sibling;
    } *tree = calloc(breakdown->nodes.count, sizeof(*tree));
    AUTO_FREE uint32_t *on_path = calloc(breakdown->rows.count + 1, sizeof(*on_path));
    if (!tree || !on_path)
        return error_no_memory();
    for (uint32_t i = breakdown->nodes.count; i-- > 1;) {
        cost_add(&tree[i].total, nodes[i].self);
        cost_add(&tree[nodes[i].parent].total, tree[i].total);
        tree[i].sibling = EXCHANGE(tree[nodes[i].parent].child, i);
    }
    for (uint32_t i = tree[0].child; i;) {
        struct breakdown_row *row = &breakdown->rows.items[nodes[i].row];
        cost_add(&row->self, nodes[i].self);
        if (on_path[nodes[i].row]++ == 0)
            cost_add(&row->total, tree[i].total);
        uint32_t next = tree[i].child;
        for (; !next && i; i = nodes[i].parent) {
            on_path[nodes[i].row]--;
            next = tree[i].sibling;
        }
        i = next;
    }
    return 0;
}

int breakdown_init(struct breakdown *breakdown, const struct view *view, unsigned keys)
{
    return breakdown_init_within(breakdown, view, keys, NULL);
}

int breakdown_init_within(struct breakdown *breakdown, const struct view *view, unsigned keys,
                          const bool *wanted)
{
    *breakdown = (struct breakdown){.view = view, .keys = keys, .elsewhere = -1};
    if (keys & BY_PROCESS)
        TRY(processes_init(&breakdown->processes, view->profile));
    TRY(build_paths(breakdown, wanted));
    return view->lacks_calls ? 0 : sum_rows(breakdown);
}

void breakdown_deinit(struct breakdown *breakdown)
{
    vec_deinit(&breakdown->rows);
    vec_deinit(&breakdown->nodes);
    processes_deinit(&breakdown->processes);
}

static int compare_rows(const void *left, const void *right, void *by_total)
{
    const struct breakdown_row *a = *(const struct breakdown_row *const *)left;
    const struct breakdown_row *b = *(const struct breakdown_row *const *)right;
    int self = COMPARE(b->self.weight, a->self.weight);
    int total = COMPARE(b->total.weight, a->total.weight);
    if (self || total)
        return !self || (total && *(bool *)by_total) ? total : self;
    return COMPARE(a, b); /* callers were added before their callees */
}

int breakdown_rank(const struct breakdown *breakdown, bool by_total, struct row_list *list)
{
    vec_each(row, &breakdown->rows)
        if ((row->total.weight || row->total.samples) &&
            row - breakdown->rows.items != breakdown->elsewhere)
            TRY(vec_push(list, row));
    if (list->count)
        qsort_r(list->items, list->count, sizeof(*list->items), compare_rows, &by_total);
    return 0;
}
