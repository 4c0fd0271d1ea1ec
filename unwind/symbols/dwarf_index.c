#include "unwind/symbols/dwarf_index.h"

#include <dwarf.h>
#include <string.h>

#include "unwind/symbols/dwarf_digest.h"
#include "unwind/symbols/dwarf_names.h"
#include "unwind/symbols/dwarf_split.h"
#include "unwind/symbols/fault_guard.h"

enum {
    /* Reading one entry makes the kernel map the pages around it too. All are unmapped again when
     * they may add up to a limit. */
    MAPPED_AT_ONCE = 64 << 10,
    MOST_MAPPED = 16 << 20,
};

struct unit {
    struct dwarf_entry root; /* of its functions, which may be in a split unit */
    bool is_scoped;          /* its language has namespaces */
    bool has_all_functions;
    struct line_table lines;
    struct scope_list functions;
};

struct dwarf_index {
    struct dwarf_file file;
    struct split_dwarf *split;
    bool is_unusable; /* the file was truncated while open, or memory ran out during a read */
    bool has_handler;
    size_t mapped; /* an estimate, in bytes */
    struct dwarf_digest digest;
    VEC(struct unit *) units; /* by place in the file; NULL for one that was not hit */
    struct range_index unit_ranges;
    VEC(struct scope_list) bodies; /* the inlined calls of each function that was hit */
    struct map body_index;         /* by the address of the function's entry */
    struct dwarf_names names;
};

static void count_mapped(struct dwarf_index *index, size_t bytes)
{
    index->mapped += bytes;
    if (index->mapped < MOST_MAPPED)
        return;
    index->mapped = 0;
    dwarf_file_trim(&index->file);
    split_dwarf_trim(index->split);
}

static size_t size_of(const struct dwarf_unit *unit)
{
    return unit->end - unit->start;
}

/* .debug_aranges is not used: clang writes none, so it is incomplete in a program built with
 * several compilers. */
static int list_units(struct dwarf_index *index)
{
    struct dwarf_units *units = &index->file.units;
    if (TRY(dwarf_digest_get_units(&index->digest, units, &index->unit_ranges)))
        return 0;
    vec_each(unit, &units->list) {
        if (unit->type != DW_UT_compile && unit->type != DW_UT_skeleton)
            continue;
        struct dwarf_entry root;
        TRY(unit_peek(unit, &root));
        count_mapped(index, MIN(size_of(unit), MAPPED_AT_ONCE));
        if (entry_tag(&root) != DW_TAG_partial_unit)
            TRY(entry_add_ranges(&root, unit - units->list.items, &index->unit_ranges));
    }
    TRY(range_index_sort(&index->unit_ranges));
    return dwarf_digest_put_units(&index->digest, units, &index->unit_ranges);
}

struct opening {
    struct dwarf_index *index;
    int fd, root;
    const struct debug_search *search;
};

static int open_file(void *context)
{
    const struct opening *opening = context;
    struct dwarf_index *index = opening->index;
    TRY(dwarf_file_init(&index->file, opening->fd, opening->root, opening->search));
    if (opening->search->uses_cache)
        TRY(dwarf_digest_init(&index->digest, &index->file));
    TRY(vec_extend(&index->units, index->file.units.list.count));
    return list_units(index);
}

int dwarf_index_create(int fd, const char *path, int root, const struct symbolizer_options *options,
                       struct dwarf_index **out)
{
    CLEANUP(cleanup_dwarf_index) struct dwarf_index *index = calloc(1, sizeof(*index));
    if (!index)
        return error_no_memory();
    TRY(split_dwarf_create(&index->file, path, root, &options->debug, &index->split));
    index->has_handler = !options->keeps_handlers;
    if (index->has_handler)
        fault_guard_retain();
    TRY(fault_guard_run(open_file, &(struct opening){index, fd, root, &options->debug},
                        &index->is_unusable));
    *out = TAKE(index);
    return 0;
}

void dwarf_index_destroy(struct dwarf_index *index)
{
    if (!index)
        return;
    if (index->digest.new_work && !index->is_unusable && !dwarf_file_has_changed(&index->file))
        dwarf_digest_store(&index->digest);
    dwarf_digest_deinit(&index->digest);
    vec_each(unit, &index->units) {
        if (!*unit)
            continue;
        line_table_deinit(&(*unit)->lines);
        scope_list_deinit(&(*unit)->functions);
        free(*unit);
    }
    vec_each(body, &index->bodies)
        scope_list_deinit(body);
    vec_deinit(&index->units);
    vec_deinit(&index->bodies);
    range_index_deinit(&index->unit_ranges);
    map_deinit(&index->body_index);
    dwarf_names_deinit(&index->names);
    split_dwarf_destroy(index->split);
    dwarf_file_deinit(&index->file);
    if (index->has_handler)
        fault_guard_release();
    free(index);
}

static bool has_scopes(uint64_t language)
{
    return language != DW_LANG_C89 && language != DW_LANG_C && language != DW_LANG_C99 &&
           language != DW_LANG_C11 && language != DW_LANG_Go;
}

static int read_lines(struct dwarf_index *index, struct unit *unit)
{
    struct line_table *lines = &unit->lines;
    TRY(line_table_init(lines, &unit->root));
    if (TRY(dwarf_digest_get_lines(&index->digest, unit->root.unit, lines)))
        return 0;
    TRY(line_table_index(lines));
    return dwarf_digest_put_lines(&index->digest, unit->root.unit, lines);
}

static int read_functions(struct dwarf_index *index, struct unit *unit)
{
    struct dwarf_unit *source = unit->root.unit;
    bool is_split = source->owner != &index->file.units;
    if (!is_split && TRY(dwarf_digest_get_functions(&index->digest, source, &unit->functions)))
        return 0;
    TRY(scope_list_read(&unit->functions, &unit->root, SCOPES_OUTER_FUNCTIONS));
    return is_split ? 0 : dwarf_digest_put_functions(&index->digest, &unit->functions);
}

static int read_unit(struct dwarf_index *index, size_t place, struct unit **out)
{
    struct unit *unit = *out = index->units.items[place];
    if (unit)
        return 0;
    unit = *out = index->units.items[place] = calloc(1, sizeof(*unit));
    if (!unit)
        return error_no_memory();
    TRY(unit_open(&index->file.units.list.items[place], &unit->root));
    TRY(read_lines(index, unit));
    TRY(split_dwarf_find(index->split, &unit->root));
    unit->is_scoped = has_scopes(entry_number(&unit->root, DW_AT_language, 0));
    TRY(read_functions(index, unit));
    count_mapped(index, size_of(unit->root.unit) + unit->lines.program.left + MAPPED_AT_ONCE);
    return 0;
}

static int read_all_functions(struct unit *unit)
{
    return EXCHANGE(unit->has_all_functions, true)
               ? 0
               : scope_list_read(&unit->functions, &unit->root, SCOPES_ALL_FUNCTIONS);
}

/* The linker keeps only the first copy of a template function, but every unit that had a copy
 * claims its addresses. So the first unit is the right one. Returns its place, or -1. */
static int find_unit(struct dwarf_index *index, uint64_t address)
{
    size_t first = SIZE_MAX;
    for (const struct range *range = NULL;
         (range = range_index_next(&index->unit_ranges, address, range));)
        first = MIN(first, range->value);
    return first < index->units.count ? (int)first : -1;
}

/* Returns the function's place in `bodies`. */
static int find_body(struct dwarf_index *index, const struct dwarf_entry *function)
{
    int body = map_get(&index->body_index, (uintptr_t)function->start, 0);
    if (body >= 0)
        return body;
    body = TRY(vec_push(&index->bodies, (struct scope_list){0}));
    TRY(scope_list_read(&index->bodies.items[body], function, SCOPES_INLINED_CALLS));
    count_mapped(index, MAPPED_AT_ONCE / 4); /* neighbours share their pages */
    return map_put(&index->body_index, (uintptr_t)function->start, 0, body);
}

/* Returns a line or a column from the entry or its origins, 0 if there is none, or an error. */
static int position_of(struct dwarf_entry entry, unsigned name)
{
    struct dwarf_value value;
    TRY(entry_inherit(&entry, name, &value));
    return form_is_number(value.form) && value.number <= INT32_MAX ? (int)value.number : 0;
}

/* GCC splits functions, and describes the second part as inlined where the function is declared. */
static int is_called_at_declaration(const struct dwarf_entry *call)
{
    uint64_t line = TRY(position_of(*call, DW_AT_decl_line));
    uint64_t column = TRY(position_of(*call, DW_AT_decl_column));
    return entry_number(call, DW_AT_call_line, 0) == MAX(line, 1) &&
           entry_number(call, DW_AT_call_column, 0) == MAX(column, 1);
}

/* Appends the inlined calls from the outermost down to `scope`. At a call without a name it stops
 * and returns false, and the last function gets the line of that call. `caller` is the name that
 * DWARF gives the last function. */
static int push_calls(struct dwarf_index *index, struct unit *unit, const struct scope_list *body,
                      int scope, const char **caller, struct symbol_chain *chain)
{
    if (scope < 0)
        return true;
    if (!TRY(push_calls(index, unit, body, body->scopes.items[scope].parent, caller, chain)))
        return false;
    struct dwarf_entry call = scope_list_entry(body, scope);
    const char *name;
    TRY(dwarf_names_find(&index->names, &call, unit->is_scoped, &name));
    if (name && name == *caller && TRY(is_called_at_declaration(&call)))
        return true;
    TRY(line_table_file(&unit->lines, entry_number(&call, DW_AT_call_file, -1),
                        &index->names.strings, &vec_last(chain)->file));
    vec_last(chain)->line = entry_number(&call, DW_AT_call_line, 0);
    if (name) {
        TRY(vec_push(chain, (struct source_location){.function = name}));
        vec_last(chain)->start_line = TRY(position_of(call, DW_AT_decl_line));
    }
    *caller = name;
    return name != NULL;
}

/* Returns whether the chain now ends with the innermost function, to which the line table's line
 * belongs. */
static int push_functions(struct dwarf_index *index, struct unit *unit, uint64_t address,
                          struct symbol_chain *chain)
{
    if (scope_list_find(&unit->functions, address) < 0)
        TRY(read_all_functions(unit));
    int scope = scope_list_find(&unit->functions, address);
    if (scope < 0)
        return chain->count > 0;
    struct dwarf_entry function = scope_list_entry(&unit->functions, scope);
    const char *name;
    TRY(dwarf_names_find(&index->names, &function, unit->is_scoped, &name));
    if (!chain->count && !name)
        return false;
    if (!chain->count)
        TRY(vec_push(chain, (struct source_location){.function = name}));
    vec_last(chain)->start_line = TRY(position_of(function, DW_AT_decl_line));
    int place = TRY(find_body(index, &function));
    const struct scope_list *body = &index->bodies.items[place];
    return push_calls(index, unit, body, scope_list_find(body, address), &name, chain);
}

struct lookup {
    struct dwarf_index *index;
    size_t unit;
    uint64_t address;
    struct symbol_chain *chain;
};

static int describe_address(void *context)
{
    const struct lookup *lookup = context;
    struct unit *unit;
    struct symbol_chain *chain = lookup->chain;
    TRY(read_unit(lookup->index, lookup->unit, &unit));
    struct line_row row = line_table_find(&unit->lines, lookup->address);
    if (!TRY(push_functions(lookup->index, unit, lookup->address, chain)) || !row.line)
        return 0;
    vec_last(chain)->line = row.line;
    return line_table_file(&unit->lines, row.file, &lookup->index->names.strings,
                           &vec_last(chain)->file);
}

int dwarf_index_describe(struct dwarf_index *index, uint64_t address, struct symbol_chain *chain)
{
    int unit = find_unit(index, address);
    if (unit < 0 || index->is_unusable || dwarf_file_has_changed(&index->file))
        return 0;
    size_t from_symbols = chain->count;
    int status = fault_guard_run(describe_address, &(struct lookup){index, unit, address, chain},
                                 &index->is_unusable);
    if (index->is_unusable) {
        chain->count = from_symbols;
        vec_each(location, chain)
            *location = (struct source_location){.function = location->function};
    }
    return status;
}

/* A function's own code and its inlined copies all refer to one abstract entry. Gives the start of
 * that entry, or NULL. */
static int find_origin(const struct scope_list *list, int scope, const uint8_t **origin)
{
    struct dwarf_entry entry = scope_list_entry(list, scope);
    *origin = TRY(entry_follow(&entry, DW_AT_abstract_origin)) ? entry.start : NULL;
    return 0;
}

static int find_inlined_copy(void *context)
{
    const struct lookup *lookup = context;
    struct unit *unit;
    TRY(read_unit(lookup->index, lookup->unit, &unit));
    TRY(read_all_functions(unit));
    int scope = scope_list_find(&unit->functions, lookup->address);
    const uint8_t *origin = NULL, *callee;
    if (scope >= 0)
        TRY(find_origin(&unit->functions, scope, &origin));
    for (size_t i = 0; origin && i < unit->functions.scopes.count; i++) {
        struct dwarf_entry function = scope_list_entry(&unit->functions, (int)i);
        int place = TRY(find_body(lookup->index, &function));
        const struct scope_list *body = &lookup->index->bodies.items[place];
        for (size_t call = 0; call < body->scopes.count; call++) {
            TRY(find_origin(body, (int)call, &callee));
            if (callee == origin)
                return true;
        }
    }
    return false;
}

int dwarf_index_is_also_inlined(struct dwarf_index *index, uint64_t address)
{
    int unit = find_unit(index, address);
    if (unit < 0 || index->is_unusable || dwarf_file_has_changed(&index->file))
        return false;
    return fault_guard_run(find_inlined_copy, &(struct lookup){index, unit, address, NULL},
                           &index->is_unusable);
}
