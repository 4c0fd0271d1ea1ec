#include "export/html/page_tree.h"

#include <string.h>

#include "export/viewer/data.h"

int page_tree_init(struct page_tree *tree, const struct profile *profile)
{
    *tree = (struct page_tree){.merged.profile = profile};
    TRY(vec_push(&tree->merged.labels, (struct view_label){.name = "all", .kind = LABEL_MARKER}));
    TRY(label_tree_append(&tree->merged.tree, 0, 0));
    TRY(vec_extend(&tree->line_nodes, 1));
    TRY(vec_extend(&tree->sites, 1));
    return vec_extend(&tree->stack_lines, profile->stacks.count);
}

void page_tree_deinit(struct page_tree *tree)
{
    view_deinit(&tree->merged);
    vec_deinit(&tree->files);
    vec_deinit(&tree->places);
    vec_deinit(&tree->line_nodes);
    vec_deinit(&tree->sites);
    map_deinit(&tree->line_children);
    map_deinit(&tree->label_index);
    map_deinit(&tree->file_index);
    map_deinit(&tree->place_index);
    map_deinit(&tree->site_index);
    vec_deinit(&tree->merged_nodes);
    vec_deinit(&tree->stack_lines);
}

static int merge_label(struct page_tree *tree, struct view_label label)
{
    struct view *merged = &tree->merged;
    int name = TRY(interner_add(&merged->names, label.name, strlen(label.name)));
    uint64_t key = pair_key(name, label.module);
    uint32_t tag = tone_of_label(&label);
    int id = map_get(&tree->label_index, key, tag);
    if (id >= 0)
        return id;
    label.name = interner_text(&merged->names, name);
    id = TRY(vec_push(&merged->labels, label));
    return map_put(&tree->label_index, key, tag, id);
}

int page_tree_add_view(struct page_tree *tree, const struct view *view)
{
    AUTO_FREE bool *is_used = calloc(label_tree_size(&view->tree), sizeof(*is_used));
    AUTO_FREE uint32_t *labels = calloc(view->labels.count, sizeof(*labels));
    if (!is_used || !labels)
        return error_no_memory();
    vec_each(entry, &view->entries)
        for (uint32_t id = entry->node; id && !is_used[id]; id = view_node_parent(view, id))
            is_used[id] = true;
    tree->merged_nodes.count = 0;
    TRY(vec_extend(&tree->merged_nodes, label_tree_size(&view->tree)));
    for (size_t id = 1; id < label_tree_size(&view->tree); id++) {
        uint32_t label = label_tree_label(&view->tree, id);
        if (!is_used[id])
            continue;
        if (!labels[label])
            labels[label] = TRY(merge_label(tree, view->labels.items[label]));
        tree->merged_nodes.items[id] = TRY(
            label_tree_child(&tree->merged.tree,
                             tree->merged_nodes.items[view_node_parent(view, id)], labels[label]));
    }
    return 0;
}

static int find_place(struct page_tree *tree, uint32_t label, const struct profile_symbol *symbol)
{
    int file = map_get(&tree->file_index, symbol->file, 0);
    if (file < 0) {
        file = TRY(vec_push(&tree->files, symbol->file));
        TRY(map_put(&tree->file_index, symbol->file, 0, file));
    }
    int id = map_get(&tree->place_index, pair_key(label, file), symbol->line);
    if (id >= 0)
        return id;
    id = TRY(vec_push(&tree->places,
                      (struct line_place){label, file, symbol->line, symbol->start_line}));
    return map_put(&tree->place_index, pair_key(label, file), symbol->line, id);
}

/* One function of a stack. */
struct line_step {
    uint32_t stack, label;
    const struct profile_symbol *symbol; /* NULL if the frame has no name */
};

static int add_line_step(struct page_tree *tree, uint32_t parent, const struct line_step *step)
{
    if (!step->symbol || !step->symbol->file || !step->symbol->line)
        return (int)parent;
    int place = TRY(find_place(tree, step->label, step->symbol));
    return prefix_tree_child(&tree->line_children, &tree->line_nodes, parent, place);
}

/* Labels come from the call tree and lines from the profile's frames, so both are walked together,
 * from the leaf out to the first stack that is already known. */
static int find_line_node(struct page_tree *tree, uint32_t node, uint32_t stack)
{
    const struct view *merged = &tree->merged;
    const struct profile *profile = merged->profile;
    if (view_node_label(merged, node)->kind == LABEL_WAIT)
        node = view_node_parent(merged, node);
    AUTO_VEC VEC(struct line_step) steps = {0};
    for (; stack && !tree->stack_lines.items[stack]; stack = profile->stacks.items[stack].parent) {
        const struct profile_frame *frame = profile_stack_frame(profile, stack);
        for (uint32_t depth = MAX(frame->symbol_count, 1); depth--;) {
            struct line_step step = {stack, label_tree_label(&merged->tree, node), NULL};
            if (frame->symbol_count)
                step.symbol = profile_frame_symbol(profile, frame, depth);
            TRY(vec_push(&steps, step));
            node = view_node_parent(merged, node);
        }
    }
    uint32_t line_node = stack ? tree->stack_lines.items[stack] - 1 : 0;
    for (size_t i = steps.count; i--;) {
        line_node = TRY(add_line_step(tree, line_node, &steps.items[i]));
        tree->stack_lines.items[steps.items[i].stack] = line_node + 1;
    }
    return (int)line_node;
}

int page_tree_site(struct page_tree *tree, const struct view *view, const struct view_entry *entry,
                   enum wait_ending wake)
{
    const struct profile_sample *sample = view_sample(view, entry);
    struct site site = {.node = tree->merged_nodes.items[entry->node], .wake = wake};
    site.line_node = TRY(find_line_node(tree, site.node, sample->stack));
    uint64_t key = pair_key(site.node, site.line_node);
    int id = map_get(&tree->site_index, key, site.wake);
    if (id >= 0)
        return id;
    id = TRY(vec_push(&tree->sites, site));
    return map_put(&tree->site_index, key, site.wake, id);
}

static void write_sites(FILE *out, const struct page_tree *tree)
{
    struct number_stream stream = {.out = out, .name = "sites"};
    number_stream_put(&stream, tree->sites.count);
    vec_each(site, &tree->sites) {
        number_stream_put(&stream, site->node);
        number_stream_put(&stream, site->line_node);
        number_stream_put(&stream, site->wake);
    }
    number_stream_flush(&stream);
}

static void write_lines(FILE *out, const struct page_tree *tree)
{
    struct number_stream stream = {.out = out, .name = "lines"};
    number_stream_put(&stream, tree->places.count);
    vec_each(place, &tree->places) {
        number_stream_put(&stream, place->label);
        number_stream_put(&stream, place->file);
        number_stream_put(&stream, place->line);
        number_stream_put(&stream, place->start_line);
    }
    number_stream_put(&stream, tree->line_nodes.count);
    for (size_t id = 1; id < tree->line_nodes.count; id++) {
        number_stream_put(&stream, id - tree->line_nodes.items[id].parent);
        number_stream_put(&stream, tree->line_nodes.items[id].place);
    }
    number_stream_flush(&stream);
}

static int mark_stack_ends(struct page_tree *tree)
{
    struct label_tree *merged = &tree->merged.tree;
    for (size_t id = 1; id < tree->sites.count; id++)
        TRY(label_tree_add_cost(merged, tree->sites.items[id].node, (struct cost){0}));
    TRY(label_tree_finish(merged));
    vec_each(cost, &merged->costs)
        cost->weight = 1;
    return 0;
}

int page_tree_write(FILE *out, struct page_tree *tree)
{
    TRY(mark_stack_ends(tree));
    CLEANUP(flame_deinit) struct flame flame = {0};
    TRY(flame_init(&flame, &tree->merged));
    data_write_flame(out, 0, &flame);
    write_sites(out, tree);
    write_lines(out, tree);
    return 0;
}
