#include "export/viewer/flame.h"

int flame_add_label(struct flame *flame, const struct view *view, const struct view_label *label)
{
    bool is_code = label->kind != LABEL_MARKER;
    const char *module = is_code ? profile_module_name(view->profile, label->module) : "";
    return vec_push(&flame->labels,
                    (struct flame_label){label->name, module, tone_of_label(label)});
}

int flame_init(struct flame *flame, const struct view *view)
{
    *flame = (struct flame){.nodes = view->nodes.items, .node_count = view->nodes.count};
    vec_each(label, &view->labels)
        TRY(flame_add_label(flame, view, label));
    return 0;
}

void flame_deinit(struct flame *flame)
{
    vec_deinit(&flame->labels);
    vec_deinit(&flame->own_nodes);
    vec_deinit(&flame->parts);
    vec_deinit(&flame->gaps);
}
