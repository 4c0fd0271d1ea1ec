#include "unwind/symbols/dwarf_names.h"

#include <dwarf.h>
#include <string.h>

#include "unwind/symbols/demangle.h"
#include "unwind/symbols/names.h"

enum {
    MAX_LINKS = 8,   /* from an instance to its declaration; a damaged file may loop */
    MAX_SCOPES = 32, /* around a declaration */
    MAX_DEPTH = 256, /* of the tree, down to a declaration */
    MAX_NAME = 16384,
};

static int find_text(struct dwarf_entry entry, unsigned name, const char **text)
{
    struct dwarf_value value;
    TRY(entry_inherit(&entry, name, &value));
    *text = unit_text(entry.unit, value);
    return 0;
}

static int list_children(struct dwarf_names *names, const struct dwarf_entry *scope)
{
    size_t first = names->children.count;
    for (struct dwarf_entry child = entry_at(scope->unit, entry_end(scope)); child.kind;
         child = entry_at(scope->unit, entry_tree_end(&child)))
        TRY(vec_push(&names->children, child.start));
    TRY(map_put(&names->child_bounds, (uintptr_t)scope->start, 1, names->children.count));
    return map_put(&names->child_bounds, (uintptr_t)scope->start, 0, first);
}

/* Moves `scope` to its child that is `entry` or holds it, and returns whether there is one. Entries
 * lie in the order of the tree. */
static int step_towards(struct dwarf_names *names, struct dwarf_entry *scope,
                        const struct dwarf_entry *entry)
{
    if (!entry_has_children(scope))
        return false;
    int first = map_get(&names->child_bounds, (uintptr_t)scope->start, 0);
    if (first < 0)
        first = TRY(list_children(names, scope));
    int low = first, high = map_get(&names->child_bounds, (uintptr_t)scope->start, 1);
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (names->children.items[middle] <= entry->start)
            low = middle + 1;
        else
            high = middle;
    }
    if (low > first)
        *scope = entry_at(scope->unit, names->children.items[low - 1]);
    return low > first;
}

static bool is_class(uint32_t tag)
{
    return tag == DW_TAG_class_type || tag == DW_TAG_structure_type || tag == DW_TAG_union_type;
}

struct qualified {
    size_t length;
    char text[MAX_NAME];
};

static void qualified_append(struct qualified *name, const char *part)
{
    size_t room = sizeof(name->text) - name->length;
    size_t length =
        snprintf(name->text + name->length, room, "%s%s", name->length ? "::" : "", part);
    name->length += MIN(length, room - 1);
}

/* Appends the scopes around the declaration of `entry`, then its own name or `if_unnamed`. */
static int qualify(struct dwarf_names *names, struct dwarf_entry entry, const char *if_unnamed,
                   int nesting, struct qualified *name)
{
    const char *own;
    TRY(find_text(entry, DW_AT_name, &own));
    for (int i = 0; i < MAX_LINKS && TRY(entry_follow_origin(&entry)); i++)
        continue;
    struct dwarf_entry scope = entry_at(entry.unit, entry.unit->root), parent = {0};
    for (int depth = 0; nesting < MAX_SCOPES && depth < MAX_DEPTH &&
                        TRY(step_towards(names, &scope, &entry)) && scope.start < entry.start;
         depth++) {
        uint32_t tag = entry_tag(&scope);
        if (tag == DW_TAG_namespace || tag == DW_TAG_subprogram || is_class(tag))
            parent = scope;
    }
    bool is_call = own && strncmp(own, "operator()", strlen("operator()")) == 0;
    if (parent.start)
        TRY(qualify(names, parent, is_call ? "{lambda}" : "{unnamed type}", nesting + 1, name));
    if (!own && entry_tag(&entry) == DW_TAG_namespace)
        own = "(anonymous namespace)";
    qualified_append(name, own ? own : if_unnamed);
    return 0;
}

/* GCC gives no linkage name to a C++ function that other units cannot see. */
static int add_name(struct dwarf_names *names, struct dwarf_entry entry, bool is_scoped)
{
    const char *symbol, *plain;
    TRY(find_text(entry, DW_AT_linkage_name, &symbol));
    if (!symbol)
        TRY(find_text(entry, DW_AT_MIPS_linkage_name, &symbol));
    /* In C, the linkage name is an assembler name, such as glibc's __GI_ aliases. */
    if (symbol && symbol_is_mangled(symbol))
        return name_add_readable(&names->strings, symbol);
    TRY(find_text(entry, DW_AT_name, &plain));
    if (!plain)
        return name_add_readable(&names->strings, symbol ? symbol : "");
    if (!is_scoped)
        return interner_add(&names->strings, plain, strnlen(plain, MAX_NAME));
    struct qualified name;
    name.length = 0;
    TRY(qualify(names, entry, plain, 0, &name));
    return interner_add(&names->strings, name.text, name.length);
}

int dwarf_names_find(struct dwarf_names *names, const struct dwarf_entry *entry, bool is_scoped,
                     const char **name)
{
    struct dwarf_entry function = *entry;
    if (entry_tag(entry) == DW_TAG_inlined_subroutine)
        TRY(entry_follow_origin(&function));
    int id = map_get(&names->known, (uintptr_t)function.start, 0);
    if (id < 0) {
        id = TRY(add_name(names, function, is_scoped));
        TRY(map_put(&names->known, (uintptr_t)function.start, 0, id));
    }
    const char *text = interner_text(&names->strings, id);
    *name = *text ? text : NULL;
    return 0;
}

void dwarf_names_deinit(struct dwarf_names *names)
{
    interner_deinit(&names->strings);
    map_deinit(&names->known);
    vec_deinit(&names->children);
    map_deinit(&names->child_bounds);
}
