#include "unwind/symbols/dwarf_scopes.h"

#include <dwarf.h>

enum {
    MAX_DEPTH = 1024,
};

static bool looks_into(enum scope_search search, uint32_t tag)
{
    if (search == SCOPES_OUTER_FUNCTIONS)
        return tag == DW_TAG_namespace || tag == DW_TAG_module;
    /* The inlined calls of a nested function do not belong to the outer one. */
    return search == SCOPES_ALL_FUNCTIONS || tag != DW_TAG_subprogram;
}

int scope_list_read(struct scope_list *list, const struct dwarf_entry *root,
                    enum scope_search search)
{
    scope_list_deinit(list);
    struct dwarf_unit *unit = list->unit = root->unit;
    uint32_t wanted =
        search == SCOPES_INLINED_CALLS ? DW_TAG_inlined_subroutine : DW_TAG_subprogram;
    int parents[MAX_DEPTH], depth = entry_has_children(root) ? 0 : -1;
    parents[0] = -1;
    for (const uint8_t *next = entry_end(root); depth >= 0 && next < unit->end;) {
        struct dwarf_entry entry = entry_at(unit, next);
        int inner = parents[depth];
        if (entry_tag(&entry) == wanted &&
            TRY(entry_add_ranges(&entry, list->scopes.count, &list->index)))
            inner = TRY(vec_push(&list->scopes, (struct scope){entry.start - unit->start, inner}));
        bool has_children = entry_has_children(&entry);
        bool enters = has_children && depth + 1 < MAX_DEPTH && looks_into(search, entry.kind->tag);
        next = has_children && !enters ? entry_tree_end(&entry) : entry_end(&entry);
        if (enters)
            parents[++depth] = inner;
        depth -= !entry.kind;
    }
    return range_index_sort(&list->index);
}

void scope_list_deinit(struct scope_list *list)
{
    vec_deinit(&list->scopes);
    range_index_deinit(&list->index);
}

int scope_list_find(const struct scope_list *list, uint64_t address)
{
    return range_index_greatest(&list->index, address);
}
