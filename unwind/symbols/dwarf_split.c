#include "unwind/symbols/dwarf_split.h"

#include <dwarf.h>

#include "unwind/symbols/dwarf_package.h"

struct split_unit {
    struct dwarf_sections own; /* empty if the unit is in the package */
    struct dwarf_units units;
    struct dwarf_entry root;
};

struct split_dwarf {
    struct dwarf_file *file;
    char *path;
    int root;
    const struct debug_search *search;
    bool has_sought_package;
    struct dwarf_sections package;
    VEC(struct split_unit *) units;
};

/* Only a skeleton has one. */
static struct dwarf_value dwo_name_of(const struct dwarf_entry *root)
{
    return entry_either_value(root, DW_AT_dwo_name, DW_AT_GNU_dwo_name);
}

int split_dwarf_create(struct dwarf_file *file, const char *path, int root,
                       const struct debug_search *search, struct split_dwarf **out)
{
    AUTO_FREE char *copy = strdup(path);
    *out = copy ? malloc(sizeof(**out)) : NULL;
    if (!*out)
        return error_no_memory();
    **out = (struct split_dwarf){.file = file, .path = TAKE(copy), .root = root, .search = search};
    return 0;
}

static void close_unit(struct split_unit *unit)
{
    dwarf_units_deinit(&unit->units);
    dwarf_sections_deinit(&unit->own);
    *unit = (struct split_unit){0};
}

void split_dwarf_destroy(struct split_dwarf *split)
{
    if (!split)
        return;
    vec_each(unit, &split->units) {
        close_unit(*unit);
        free(*unit);
    }
    vec_deinit(&split->units);
    dwarf_sections_deinit(&split->package);
    free(split->path);
    free(split);
}

void split_dwarf_trim(const struct split_dwarf *split)
{
    dwarf_sections_trim(&split->package);
}

/* The search for one skeleton's split unit. */
struct pairing {
    struct split_dwarf *split;
    const struct dwarf_entry *skeleton;
    struct split_unit *unit;
};

/* Opens the unit in `contents` whose id is the skeleton's, and returns whether there is one. */
static int open_unit(const struct pairing *pairing, struct dwarf_contents contents)
{
    const struct dwarf_unit *skeleton = pairing->skeleton->unit;
    struct split_unit *unit = pairing->unit;
    /* Addresses need relocations, so they stay in the binary, and before DWARF 5 so do ranges. */
    contents.sections[DEBUG_ADDR] =
        reader_rest(unit_section(skeleton, DEBUG_ADDR), skeleton->first_address);
    contents.sections[DEBUG_RANGES] =
        reader_rest(unit_section(skeleton, DEBUG_RANGES),
                    entry_number(pairing->skeleton, DW_AT_GNU_ranges_base, 0));
    TRY(dwarf_units_init(&unit->units, &contents, NULL));
    /* With link-time optimization, one file holds many units. */
    vec_each(candidate, &unit->units.list) {
        if (candidate->type == DW_UT_split_type)
            continue;
        TRY(unit_open(candidate, &unit->root));
        candidate->base_address = skeleton->base_address;
        if (candidate->id == skeleton->id)
            return true;
    }
    return false;
}

static int accept_object(void *context, int fd)
{
    const struct pairing *pairing = context;
    struct split_unit *unit = pairing->unit;
    close_unit(unit);
    TRY(dwarf_sections_init(&unit->own, fd, SECTIONS_SPLIT));
    return unit->own.mapping ? open_unit(pairing, unit->own.contents) : false;
}

/* A package has no build id. It belongs to this binary if it holds any of its units. */
static int accept_package(void *context, int fd)
{
    struct split_dwarf *split = context;
    unsigned flags = SECTIONS_SPLIT | (split->search->uses_cache ? SECTIONS_CACHED : 0);
    TRY(dwarf_sections_init(&split->package, fd, flags));
    vec_each(unit, &split->file->units.list) {
        struct dwarf_contents contents = split->package.contents;
        if (unit->id && dwarf_package_select(&contents, unit->id))
            return true;
    }
    dwarf_sections_deinit(&split->package);
    return false;
}

/* Returns whether the unit was found. */
static int find_unit(struct pairing *pairing)
{
    struct split_dwarf *split = pairing->split;
    const struct dwarf_entry *skeleton = pairing->skeleton;
    struct split_search where = {split->path,   split->file->fd, split->root,
                                 split->search, accept_package,  split};
    if (!EXCHANGE(split->has_sought_package, true))
        TRY(debug_file_find_package(&where));
    struct dwarf_contents contents = split->package.contents;
    if (split->package.mapping && dwarf_package_select(&contents, skeleton->unit->id) &&
        TRY(open_unit(pairing, contents)))
        return true;

    const char *name = unit_text(skeleton->unit, dwo_name_of(skeleton));
    const char *folder = unit_text(skeleton->unit, entry_value(skeleton, DW_AT_comp_dir));
    where.accept = accept_object;
    where.context = pairing;
    return name ? debug_file_find_dwo(&where, name, folder ? folder : "") : false;
}

int split_dwarf_find(struct split_dwarf *split, struct dwarf_entry *root)
{
    if (!dwo_name_of(root).form)
        return 0;
    TRY(vec_reserve(&split->units, split->units.count + 1));
    struct split_unit *added = calloc(1, sizeof(*added));
    if (!added)
        return error_no_memory();
    split->units.items[split->units.count++] = added;
    if (TRY(find_unit(&(struct pairing){split, root, added})))
        *root = added->root;
    else
        close_unit(added);
    return 0;
}
