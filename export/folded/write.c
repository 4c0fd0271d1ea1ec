/* The lines come out sorted without ever being in memory together: a walk over the call tree takes
 * each node's children in the order of the text that they add to the line. */
#include <inttypes.h>

#include "base/prefix_tree.h"
#include "base/text.h"
#include "export/bytes.h"
#include "export/folded/folded.h"

/* What may follow a node on a line: "name WEIGHT\n", or "name;" and then the steps of `node`. */
struct step {
    uint32_t parent, node;
    const char *name;
    char ending[24];
};

/* A node of the view, with those merged into it whose names are spelled the same. */
struct branch {
    uint32_t parent, name;
    uint64_t self;
    uint32_t first_step;
    bool has_children;
};

struct folder {
    struct interner names;
    VEC(struct branch) branches;
    VEC(struct step) steps;
};

static void folder_deinit(struct folder *folder)
{
    interner_deinit(&folder->names);
    vec_deinit(&folder->branches);
    vec_deinit(&folder->steps);
}

static int add_name(struct folder *folder, const char *name)
{
    AUTO_FREE char *plain = text_escape(TEXT_PLAIN, name[0] ? name : "[unknown]");
    if (!plain)
        return -ENOMEM;
    AUTO_VEC struct bytes spelled = {0};
    for (const char *c = plain; *c; c++)
        TRY(*c == ';'                 ? bytes_add_text(&spelled, FOLDED_SEMICOLON)
            : *c == '#' && c == plain ? bytes_add_text(&spelled, FOLDED_HASH)
                                      : bytes_add(&spelled, c, 1));
    return interner_add(&folder->names, spelled.items, spelled.count);
}

static int add_branch(struct folder *folder, struct map *index, uint32_t parent, uint32_t name)
{
    folder->branches.items[parent].has_children = true;
    return prefix_tree_child(index, &folder->branches, parent, name);
}

static int add_branches(struct folder *folder, const struct view *view)
{
    AUTO_VEC VEC(uint32_t) names = {0};
    vec_each(label, &view->labels)
        TRY(vec_push(&names, TRY(add_name(folder, label->name))));
    AUTO_VEC VEC(uint32_t) placed = {0};
    CLEANUP(map_deinit) struct map index = {0};
    TRY(vec_push(&folder->branches, (struct branch){0}));
    TRY(vec_push(&placed, 0));
    for (size_t i = 0; i < label_tree_size(&view->tree) && names.count; i++) {
        int name = i ? (int)names.items[label_tree_label(&view->tree, i)]
                     : TRY(add_name(folder, "[no stack]"));
        int id = TRY(add_branch(folder, &index, placed.items[view_node_parent(view, i)], name));
        folder->branches.items[id].self += label_tree_self(&view->tree, i).weight;
        if (i)
            TRY(vec_push(&placed, id));
    }
    return 0;
}

static int compare_steps(const void *left, const void *right)
{
    const struct step *a = left, *b = right;
    if (a->parent != b->parent)
        return COMPARE(a->parent, b->parent);
    for (const char *x = a->name, *y = b->name;; x++, y++) {
        x = *x ? x : a->ending;
        y = *y ? y : b->ending;
        if (*x != *y || *x == ';' || *x == '\n')
            return COMPARE((unsigned char)*x, (unsigned char)*y);
    }
}

static int add_steps(struct folder *folder)
{
    for (size_t id = 1; id < folder->branches.count; id++) {
        const struct branch *branch = &folder->branches.items[id];
        struct step step = {branch->parent, id, interner_text(&folder->names, branch->name), ";"};
        if (branch->has_children)
            TRY(vec_push(&folder->steps, step));
        if (branch->self) {
            snprintf(step.ending, sizeof(step.ending), " %" PRIu64 "\n", branch->self);
            TRY(vec_push(&folder->steps, step));
        }
    }
    vec_sort(&folder->steps, compare_steps);
    for (size_t i = folder->steps.count; i--;)
        folder->branches.items[folder->steps.items[i].parent].first_step = i;
    return 0;
}

static int write_lines(FILE *out, const struct folder *folder)
{
    struct level {
        uint32_t node, next_step;
        size_t line_length;
    };
    AUTO_VEC VEC(struct level) levels = {0};
    AUTO_VEC struct bytes line = {0};
    TRY(vec_push(&levels, (struct level){0}));
    while (levels.count && !ferror(out)) {
        struct level *level = vec_last(&levels);
        if (level->next_step == folder->steps.count ||
            folder->steps.items[level->next_step].parent != level->node) {
            levels.count--;
            continue;
        }
        const struct step *step = &folder->steps.items[level->next_step++];
        line.count = level->line_length;
        TRY(bytes_add_text(&line, step->name));
        TRY(bytes_add_text(&line, step->ending));
        uint32_t next_step = folder->branches.items[step->node].first_step;
        if (step->ending[0] == ';')
            TRY(vec_push(&levels, (struct level){step->node, next_step, line.count}));
        else
            fwrite(line.items, 1, line.count, out);
    }
    return 0;
}

int folded_write(FILE *out, const struct profile *profile, const struct export_options *options)
{
    CLEANUP(view_deinit) struct view view = {0};
    TRY(view_init(&view, profile, &options->view));
    CLEANUP(folder_deinit) struct folder folder = {0};
    TRY(add_branches(&folder, &view));
    TRY(add_steps(&folder));
    return write_lines(out, &folder);
}
