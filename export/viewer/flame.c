#include "export/viewer/flame.h"

int flame_add_label(struct flame *flame, const struct view *view, const struct view_label *label)
{
    bool is_code = label->kind != LABEL_MARKER;
    const char *module = is_code ? profile_module_name(view->profile, label->module) : "";
    enum tone tone = tone_of_label(label);
    const char *name =
        label->kind == LABEL_WAIT && label->cause ? tone_wait_frame(tone) : label->name;
    return vec_push(&flame->labels, (struct flame_label){name, module, tone});
}

int flame_init(struct flame *flame, const struct view *view)
{
    *flame = (struct flame){.tree = &view->tree};
    vec_each(label, &view->labels)
        TRY(flame_add_label(flame, view, label));
    return 0;
}

static void add_parts(struct flame_parts *sum, const struct flame_parts *parts)
{
    for (size_t part = 0; part < PART_COUNT; part++)
        sum->of[part] += parts->of[part];
}

int flame_sum_parts(const struct flame *flame, struct parts_list *sums)
{
    const struct label_tree *tree = flame->tree;
    if (!flame->parts.count)
        return 0;
    TRY(vec_extend(sums, tree->totals.count));
    for (uint32_t node = label_tree_size(tree); node--;) {
        struct flame_parts *sum = &sums->items[label_tree_stretch(tree, node)];
        int end = label_tree_end(tree, node);
        if (end >= 0)
            add_parts(sum, &flame->parts.items[end]);
        if (label_tree_begins_stretch(tree, node))
            add_parts(&sums->items[label_tree_stretch(tree, label_tree_parent(tree, node))], sum);
    }
    return 0;
}

void flame_deinit(struct flame *flame)
{
    vec_deinit(&flame->labels);
    label_tree_deinit(&flame->own_tree);
    vec_deinit(&flame->parts);
    vec_deinit(&flame->gaps);
    vec_deinit(&flame->colours);
}
