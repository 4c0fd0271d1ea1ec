#include "model/view/view_tree.h"

#include <string.h>

#include "model/stack_walk.h"

static int add_label(struct view_tree *tree, const char *name, struct view_label label)
{
    struct view *view = tree->view;
    int name_id = TRY(interner_add(&view->names, name, strlen(name)));
    /* The root and the threads stay apart from a function that happens to have their name. */
    bool merged = tree->options->by_name_only && view->labels.count && label.kind != LABEL_THREAD;
    uint64_t key = pair_key(name_id, merged ? 0 : label.module);
    uint32_t tag = merged ? 0 : label.cause << 8 | label.kind;
    int id = map_get(&tree->label_index, key, tag);
    if (id > 0)
        return id;
    label.name = interner_text(&view->names, name_id);
    id = TRY(vec_push(&view->labels, label));
    return map_put(&tree->label_index, key, tag, id);
}

static int add_code_label(struct view_tree *tree, const char *name, struct view_label label)
{
    static const char *const tags[LABEL_WAIT + 1] = {
        [LABEL_KERNEL] = "_[k]", [LABEL_JIT] = "_[j]", [LABEL_INLINED] = "_[i]"};
    /* A name from a folded file may have its tag already. */
    if (tree->options->tags && tags[label.kind] && !strstr(name, tags[label.kind])) {
        name = arena_printf(&tree->view->names.arena, "%s%s", name, tags[label.kind]);
        if (!name)
            return -ENOMEM;
    }
    return add_label(tree, name, label);
}

static enum label_kind module_label_kind(const struct profile *profile, uint32_t module,
                                         enum label_kind for_user_code)
{
    switch (profile->modules.items[module].kind) {
    case MODULE_KERNEL:
        return LABEL_KERNEL;
    case MODULE_JIT:
        return LABEL_JIT;
    case MODULE_MARKER:
        return LABEL_MARKER;
    default:
        return for_user_code;
    }
}

static int symbol_label(struct view_tree *tree, uint32_t module, uint32_t symbol_id)
{
    uint32_t *cached = &tree->view->symbol_labels.items[symbol_id];
    if (!*cached) {
        const struct profile *profile = tree->view->profile;
        const struct profile_symbol *symbol = &profile->symbols.items[symbol_id];
        struct view_label label = {.module = module, .file = symbol->file};
        label.kind = symbol->depth ? LABEL_INLINED : module_label_kind(profile, module, LABEL_USER);
        *cached = TRY(add_code_label(tree, profile_text(profile, symbol->function), label));
    }
    return (int)*cached;
}

static int unnamed_label(struct view_tree *tree, uint32_t module)
{
    uint32_t *cached = &tree->view->module_labels.items[module];
    if (!*cached) {
        const struct profile *profile = tree->view->profile;
        const char *name = profile_module_name(profile, module);
        if (name[0] != '[')
            name = arena_printf(&tree->view->names.arena, "[%s]", name[0] ? name : "unknown");
        if (!name)
            return -ENOMEM;
        struct view_label label = {.module = module};
        label.kind = module_label_kind(profile, module, LABEL_UNNAMED);
        *cached = TRY(add_code_label(tree, name, label));
    }
    return (int)*cached;
}

static int child_node(struct view_tree *tree, uint32_t parent, int label)
{
    if (label < 0)
        return label;
    return label_tree_child(&tree->view->tree, parent, label);
}

static int frame_node(struct view_tree *tree, int node, uint32_t frame_id)
{
    const struct profile_frame *frame = &tree->view->profile->frames.items[frame_id];
    for (uint32_t i = 0; i < MAX(frame->symbol_count, 1); i++) {
        int label =
            TRY(frame->symbol_count ? symbol_label(tree, frame->module, frame->first_symbol + i)
                                    : unnamed_label(tree, frame->module));
        if (!tree->view->lacks_calls)
            node = TRY(child_node(tree, node, label));
    }
    return node;
}

/* NULL if the stack is no junction. */
static struct placed_stack *placed_stack(const struct view_tree *tree, uint32_t stack)
{
    return id_set_has(&tree->junctions, stack)
               ? &tree->placed.items[id_set_rank(&tree->junctions, stack)]
               : NULL;
}

static int placed_node(const struct view_tree *tree, uint32_t base, uint32_t stack)
{
    if (!stack)
        return (int)base;
    const struct placed_stack *placed = placed_stack(tree, stack);
    if (!placed || !placed->node_plus_one)
        return -1;
    return placed->base == base ? (int)placed->node_plus_one - 1
                                : map_get(&tree->placed_elsewhere, pair_key(base, stack), 0);
}

static int stack_node(struct view_tree *tree, uint32_t base, uint32_t stack)
{
    const struct profile_stack *stacks = tree->view->profile->stacks.items;
    int node;
    for (; (node = placed_node(tree, base, stack)) < 0; stack = stacks[stack].parent)
        TRY(vec_push(&tree->path, stack));
    while (tree->path.count) {
        stack = tree->path.items[--tree->path.count];
        node = TRY(frame_node(tree, node, stacks[stack].frame));
        struct placed_stack *placed = placed_stack(tree, stack);
        if (placed && !placed->node_plus_one)
            *placed = (struct placed_stack){base, node + 1};
        else if (placed)
            TRY(map_put(&tree->placed_elsewhere, pair_key(base, stack), 0, node));
    }
    return node;
}

static int thread_node(struct view_tree *tree, uint32_t thread)
{
    const struct profile *profile = tree->view->profile;
    uint32_t name = profile->threads.items[thread].name;
    uint32_t *cached = &tree->thread_nodes.items[thread];
    if (name && !*cached) {
        struct view_label label = {.kind = LABEL_THREAD};
        *cached = TRY(child_node(tree, 0, add_label(tree, profile_text(profile, name), label)));
    }
    return (int)*cached;
}

int view_tree_place(struct view_tree *tree, const struct profile_sample *sample, int source)
{
    int node = TRY(thread_node(tree, sample->thread));
    if (stack_end_is_truncated(sample->end)) {
        struct view_label label = {.kind = LABEL_MARKER};
        node = TRY(child_node(tree, node, add_label(tree, "[truncated]", label)));
    }
    /* Without calls, the walk only makes the labels, and one walk serves every thread. */
    if (tree->view->lacks_calls)
        TRY(stack_node(tree, 0, sample->stack));
    else
        node = TRY(stack_node(tree, node, sample->stack));
    if (sample->state == STATE_RUNNING)
        return node;
    char name[64];
    snprintf(name, sizeof(name), "[waiting: %s]", thread_state_name(sample->state));
    struct view_label label = {.kind = LABEL_WAIT, .state = sample->state};
    if (source >= 0 && tree->causes.of.count)
        label.cause = tree->causes.of.items[source].cause;
    return child_node(tree, node, add_label(tree, name, label));
}

int view_tree_init(struct view_tree *tree, struct view *view, const struct view_options *options)
{
    const struct profile *profile = view->profile;
    *tree = (struct view_tree){.view = view, .options = options};
    TRY(vec_extend(&view->symbol_labels, profile->symbols.count));
    TRY(vec_extend(&view->module_labels, profile->modules.count));
    TRY(vec_extend(&tree->thread_nodes, profile->threads.count));
    TRY(stack_junctions_find(profile, &tree->junctions));
    size_t junctions = id_set_rank_all(&tree->junctions);
    TRY(vec_extend(&tree->placed, junctions));
    if (options->wait_causes && options->kind != VIEW_CPU)
        TRY(wait_causes_init(&tree->causes, profile));
    TRY(add_label(tree, "all", (struct view_label){.kind = LABEL_MARKER}));
    return label_tree_append(&view->tree, 0, 0);
}

void view_tree_deinit(struct view_tree *tree)
{
    map_deinit(&tree->label_index);
    id_set_deinit(&tree->junctions);
    map_deinit(&tree->placed_elsewhere);
    vec_deinit(&tree->thread_nodes);
    vec_deinit(&tree->placed);
    vec_deinit(&tree->path);
    wait_causes_deinit(&tree->causes);
}
