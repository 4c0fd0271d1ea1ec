#include "model/causes/hot_path.h"

#include <string.h>

#include "base/key_totals.h"
#include "base/pattern.h"
#include "model/view/view_tree.h"

/* A template's name may begin with its return type. */
static const char *qualified_name(const char *name)
{
    const char *start = name;
    int depth = 0;
    for (const char *c = name; *c && (depth || *c != '('); c++) {
        depth += (*c == '<') - (*c == '>');
        if (!depth && *c == ' ' && c[1] != '(' && !strstr(start, "operator "))
            start = c + 1;
    }
    return start + (*start == '<');
}

static bool is_in_c_library(const struct view *view, const struct view_label *label)
{
    return label_is_in_c_library(view, label) ||
           strcmp(profile_module_name(view->profile, label->module), "[vdso]") == 0;
}

/* A thread loses its CPU wherever the kernel gets the chance, which says little about its work. */
static bool counts(const struct charge *charge, size_t count)
{
    return charge->ns && (charge->row.state != STATE_RUNQUEUE || count == 1);
}

static bool is_own(const struct view *view, const struct view_label *label)
{
    static const char *const modules[] = {"libstdc++", "libc++",    "libgcc_s", "libm.so",
                                          "ld-linux",  "libpython", "libjvm",   "libnode"};
    static const char *const files[] = {"/usr/include/", "/usr/lib/gcc/", "/rustc/"};
    static const char *const names[] = {
        "std::", "__gnu_cxx::", "__gthread", "core::",   "alloc::",      "boost::",
        "java.", "jdk.",        "sun.",      "runtime.", "operator new", "operator delete"};
    const struct profile *profile = view->profile;
    return label->name[0] != '[' && !is_in_c_library(view, label) &&
           !starts_with_any(profile_module_name(profile, label->module), modules,
                            COUNT_OF(modules)) &&
           !starts_with_any(profile_text(profile, label->file), files, COUNT_OF(files)) &&
           !starts_with_any(qualified_name(label->name), names, COUNT_OF(names));
}

static bool has_no_stack(const struct profile *profile, const struct profile_sample *row)
{
    return !profile->stacks.items[row->stack].parent &&
           profile->modules.items[profile_stack_frame(profile, row->stack)->module].kind ==
               MODULE_MARKER;
}

/* Time without a stack stays out of the tree, and is only in the view's total. */
static int grow_tree(struct view *view, const struct charge *charges, size_t count)
{
    CLEANUP(view_tree_deinit) struct view_tree tree;
    const struct view_options options = {0};
    TRY(view_tree_init(&tree, view, &options));
    for (size_t i = 0; i < count; i++) {
        if (!counts(&charges[i], count))
            continue;
        view->total += charges[i].ns;
        if (has_no_stack(view->profile, &charges[i].row))
            continue;
        /* Threads that do the same under different names are taken together. */
        struct profile_sample row = charges[i].row;
        row.thread = charges[0].row.thread;
        int node = TRY(view_tree_place(&tree, &row, -1));
        TRY(label_tree_add_cost(&view->tree, node, (struct cost){.weight = charges[i].ns}));
    }
    return label_tree_finish(&view->tree);
}

/* Returns the node in which the path ends, or 0 if there is none. */
static int find_leaf(const struct view *view)
{
    const struct label_tree *tree = &view->tree;
    AUTO_VEC VEC(uint32_t) heaviest_child = {0};
    TRY(vec_extend(&heaviest_child, label_tree_size(tree)));
    for (size_t i = 1; i < heaviest_child.count; i++) {
        uint32_t *child = &heaviest_child.items[label_tree_parent(tree, i)];
        if (!*child || label_tree_total(tree, i) > label_tree_total(tree, *child))
            *child = i;
    }
    uint32_t leaf = 0;
    for (uint32_t node = 0; heaviest_child.count && (node = heaviest_child.items[node]);) {
        const struct view_label *label = view_node_label(view, node);
        if (label_tree_total(tree, node) < label_tree_total(tree, 0) / 3)
            break;
        bool is_function = label->kind == LABEL_USER || label->kind == LABEL_INLINED ||
                           label->kind == LABEL_JIT || label->kind == LABEL_UNNAMED;
        bool is_inside_library =
            is_in_c_library(view, label) &&
            is_in_c_library(view, view_node_label(view, label_tree_parent(tree, node)));
        if (is_function && !is_inside_library)
            leaf = node;
    }
    return (int)leaf;
}

/* Collects the functions from the leaf outwards. */
static int add_functions(const struct view *view, uint32_t leaf, struct hot_path *path)
{
    for (uint32_t node = leaf; node; node = view_node_parent(view, node)) {
        const struct view_label *label = view_node_label(view, node);
        bool in_library = is_in_c_library(view, label);
        if (label->kind == LABEL_THREAD || strcmp(label->name, "_start") == 0)
            break;
        /* Show a name once if it repeats, through recursion or consecutive unnamed frames. */
        if ((in_library && node != leaf) ||
            (path->functions.count && strcmp(vec_last(&path->functions)->name, label->name) == 0))
            continue;
        TRY(vec_push(&path->functions,
                     (struct path_function){NULL, in_library, is_own(view, label)}));
        if (!(vec_last(&path->functions)->name = strdup(label->name)))
            return error_no_memory();
    }
    return 0;
}

/* The innermost symbol of the stack that has this name, or NULL. */
static const struct profile_symbol *find_symbol(const struct profile *profile, uint32_t stack,
                                                const char *name)
{
    for (; stack; stack = profile->stacks.items[stack].parent) {
        const struct profile_frame *frame = profile_stack_frame(profile, stack);
        for (uint32_t depth = frame->symbol_count; depth--;) {
            const struct profile_symbol *symbol = profile_frame_symbol(profile, frame, depth);
            if (strcmp(profile_text(profile, symbol->function), name) == 0)
                return symbol;
        }
    }
    return NULL;
}

static int find_line(const struct profile *profile, const struct charge *charges, size_t count,
                     const char *function, struct hot_path *path)
{
    CLEANUP(key_totals_deinit) struct key_totals lines = {0};
    for (size_t i = 0; i < count; i++) {
        const struct profile_symbol *symbol =
            counts(&charges[i], count) ? find_symbol(profile, charges[i].row.stack, function)
                                       : NULL;
        if (!symbol || !symbol->file || !symbol->line)
            continue;
        if (TRY(key_totals_add(&lines, pair_key(symbol->file, symbol->line), charges[i].ns))) {
            path->file = profile_text(profile, symbol->file);
            path->line = symbol->line;
        }
    }
    return 0;
}

int hot_path_find(const struct profile *profile, const struct charge *charges, size_t count,
                  struct hot_path *path)
{
    CLEANUP(view_deinit) struct view view = {.profile = profile};
    TRY(grow_tree(&view, charges, count));
    uint32_t leaf = TRY(find_leaf(&view));
    TRY(add_functions(&view, leaf, path));
    size_t depth = path->functions.count, own = 0;
    struct path_function *functions = path->functions.items;
    if (!depth)
        return 0;
    path->share = (double)label_tree_total(&view.tree, leaf) / (double)view.total;
    while (own < depth && !functions[own].is_own)
        own++;
    if (own < depth)
        TRY(find_line(profile, charges, count, functions[own].name, path));
    for (size_t i = 0; i < depth / 2; i++)
        functions[i] = EXCHANGE(functions[depth - 1 - i], functions[i]);
    return 0;
}

void hot_path_deinit(struct hot_path *path)
{
    vec_each(function, &path->functions)
        free(function->name);
    vec_deinit(&path->functions);
}

static void append(struct short_path *path, const char *separator, const char *name)
{
    char *copy = path->functions[path->depth];
    if (snprintf(copy, SHORT_NAME_SIZE, "%s", name) >= SHORT_NAME_SIZE)
        memcpy(copy + SHORT_NAME_SIZE - sizeof("..."), "...", sizeof("..."));
    stpcpy(stpcpy(path->text + strlen(path->text), path->depth++ ? separator : ""), copy);
}

void hot_path_shorten(const struct hot_path *path, struct short_path *shortened)
{
    *shortened = (struct short_path){0};
    const struct path_function *functions = path->functions.items;
    size_t count = path->functions.count, first = count - MIN(count, SHORT_PATH_DEPTH);
    const struct path_function *own = NULL, *named = NULL;
    vec_each(function, &path->functions) {
        own = function->is_own ? function : own;
        named = !function->is_in_c_library && function->name[0] != '[' ? function : named;
    }
    if (count == 1 && functions->is_in_c_library)
        return;
    if (named)
        snprintf(shortened->focus, sizeof(shortened->focus), "%s", (own ?: named)->name);
    const char *separator = " > ";
    if (own && own < functions + first) {
        append(shortened, separator, own->name);
        append(shortened, separator, own[1].name);
        first += 2;
        separator = " > ... > ";
    }
    for (size_t i = first; i < count; i++)
        append(shortened, EXCHANGE(separator, " > "), functions[i].name);
}
