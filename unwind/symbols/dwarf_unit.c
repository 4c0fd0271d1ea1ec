#include "unwind/symbols/dwarf_unit.h"

#include <dwarf.h>

enum {
    MAX_ORIGINS = 16, /* a damaged file may loop */
};

/* Returns false if the header makes no sense. */
static bool take_unit(struct reader *info, struct dwarf_unit *unit)
{
    struct dwarf_encoding *encoding = &unit->encoding;
    unit->start = info->next;
    struct reader header = dwarf_take_contribution(info, &encoding->offset_size);
    uint64_t version = reader_unsigned(&header, 2);
    encoding->version = version;
    unit->type = version < 5 ? DW_UT_compile : reader_unsigned(&header, 1);
    if (version >= 5)
        encoding->address_size = reader_unsigned(&header, 1);
    unit->abbreviations_offset = reader_unsigned(&header, encoding->offset_size);
    if (version < 5)
        encoding->address_size = reader_unsigned(&header, 1);
    if (unit->type == DW_UT_skeleton || unit->type == DW_UT_split_compile)
        unit->id = reader_u64(&header);
    if (unit->type == DW_UT_type || unit->type == DW_UT_split_type)
        reader_take(&header, 8 + encoding->offset_size);
    unit->root = header.next;
    unit->end = header.next + header.left;
    return !header.failed && version >= 2 && version <= 5 &&
           (encoding->address_size == 4 || encoding->address_size == 8);
}

/* Drops what follows the last NUL, so that every offset leads to a terminated string. */
static void keep_whole_strings(struct reader *strings)
{
    const uint8_t *last = strings->left ? memrchr(strings->next, '\0', strings->left) : NULL;
    strings->left = last ? last + 1 - strings->next : 0;
}

int dwarf_units_init(struct dwarf_units *units, const struct dwarf_contents *contents,
                     struct dwarf_units *shared)
{
    *units = (struct dwarf_units){*contents, .shared = shared};
    keep_whole_strings(&units->contents.sections[DEBUG_STR]);
    keep_whole_strings(&units->contents.sections[DEBUG_LINE_STR]);
    for (struct reader info = contents->sections[DEBUG_INFO]; info.left;) {
        struct dwarf_unit unit = {.owner = units};
        if (take_unit(&info, &unit))
            TRY(vec_push(&units->list, unit));
        else if (!unit.encoding.version) /* not even a unit of an unknown kind */
            break;
    }
    return 0;
}

void dwarf_units_deinit(struct dwarf_units *units)
{
    vec_each(table, &units->tables) {
        abbreviations_deinit(*table);
        free(*table);
    }
    vec_deinit(&units->tables);
    vec_deinit(&units->list);
    map_deinit(&units->table_index);
    abbreviations_deinit(&units->peek);
}

/* A unit that does not say where its tables are uses the first ones, which follow a header. */
static void read_root(struct dwarf_unit *unit, struct dwarf_entry *root)
{
    *root = entry_at(unit, unit->root);
    bool has_headers = unit->encoding.version >= 5, is_wide = unit->encoding.offset_size == 8;
    unit->first_address = entry_either_value(root, DW_AT_addr_base, DW_AT_GNU_addr_base).number;
    unit->first_string = entry_number(root, DW_AT_str_offsets_base, has_headers ? 8 << is_wide : 0);
    unit->first_list = entry_number(root, DW_AT_rnglists_base, is_wide ? 20 : 12);
    unit->id = entry_number(root, DW_AT_GNU_dwo_id, unit->id);
    if (!unit_address(unit, entry_value(root, DW_AT_low_pc), &unit->base_address))
        unit_address(unit, entry_value(root, DW_AT_entry_pc), &unit->base_address);
}

static int read_abbreviations(struct dwarf_unit *unit, uint64_t only, struct abbreviations *table)
{
    struct reader bytes = reader_rest(unit_section(unit, DEBUG_ABBREV), unit->abbreviations_offset);
    return abbreviations_read(table, bytes, unit->encoding, only);
}

/* Returns the table's place in the owner's list. */
static int find_abbreviations(struct dwarf_unit *unit)
{
    struct dwarf_units *units = unit->owner;
    struct dwarf_encoding encoding = unit->encoding;
    uint32_t tag = encoding.version << 16 | encoding.address_size << 8 | encoding.offset_size;
    int place = map_get(&units->table_index, unit->abbreviations_offset, tag);
    if (place >= 0)
        return place;
    AUTO_FREE struct abbreviations *table = calloc(1, sizeof(*table));
    place = TRY(table ? vec_push(&units->tables, table) : error_no_memory());
    TRY(read_abbreviations(unit, 0, TAKE(table)));
    return map_put(&units->table_index, unit->abbreviations_offset, tag, place);
}

static bool is_open(const struct dwarf_unit *unit)
{
    return unit->abbreviations && unit->abbreviations != &unit->owner->peek;
}

int unit_open(struct dwarf_unit *unit, struct dwarf_entry *root)
{
    if (is_open(unit)) {
        *root = entry_at(unit, unit->root);
        return 0;
    }
    int place = TRY(find_abbreviations(unit));
    unit->abbreviations = unit->owner->tables.items[place];
    read_root(unit, root);
    return 0;
}

int unit_peek(struct dwarf_unit *unit, struct dwarf_entry *root)
{
    if (is_open(unit))
        return unit_open(unit, root);
    struct reader first = reader_over(unit->root, unit->end - unit->root);
    TRY(read_abbreviations(unit, reader_varint(&first), &unit->owner->peek));
    unit->abbreviations = &unit->owner->peek;
    read_root(unit, root);
    return 0;
}

static const char *text_at(struct reader strings, uint64_t offset)
{
    return offset < strings.left ? (const char *)strings.next + offset : NULL;
}

static bool read_slot(struct reader section, uint64_t first, uint64_t index, size_t size,
                      uint64_t *value)
{
    struct reader slot = reader_rest(reader_rest(section, first), index * size);
    *value = reader_unsigned(&slot, size);
    return !slot.failed;
}

const char *unit_text(const struct dwarf_unit *unit, struct dwarf_value value)
{
    const struct dwarf_units *shared = unit->owner->shared;
    switch (value.form) {
    case DW_FORM_strp:
        return text_at(unit_section(unit, DEBUG_STR), value.number);
    case DW_FORM_line_strp:
        return text_at(unit_section(unit, DEBUG_LINE_STR), value.number);
    case DW_FORM_strp_sup:
    case DW_FORM_GNU_strp_alt:
        return shared ? text_at(shared->contents.sections[DEBUG_STR], value.number) : NULL;
    case DW_FORM_strx:
    case DW_FORM_strx1 ... DW_FORM_strx4:
    case DW_FORM_GNU_str_index:
        return read_slot(unit_section(unit, DEBUG_STR_OFFSETS), unit->first_string, value.number,
                         unit->encoding.offset_size, &value.number)
                   ? text_at(unit_section(unit, DEBUG_STR), value.number)
                   : NULL;
    default:
        return value.text;
    }
}

bool unit_address(const struct dwarf_unit *unit, struct dwarf_value value, uint64_t *address)
{
    switch (value.form) {
    case DW_FORM_addr:
        *address = value.number;
        return true;
    case DW_FORM_addrx:
    case DW_FORM_addrx1 ... DW_FORM_addrx4:
    case DW_FORM_GNU_addr_index:
        return read_slot(unit_section(unit, DEBUG_ADDR), unit->first_address, value.number,
                         unit->encoding.address_size, address);
    default:
        return false;
    }
}

/* Reads the entry's values up to the one called `name`, and gives its spec. Without such a value,
 * `bytes` ends up after the entry. */
static inline __attribute__((always_inline)) struct attribute_spec
skip_to_value(const struct dwarf_entry *entry, uint64_t name, struct reader *bytes)
{
    const struct dwarf_unit *unit = entry->unit;
    struct reader specs = reader_over(entry->kind->specs, entry->kind->specs_size);
    *bytes = reader_over(entry->values, unit->end - entry->values);
    struct attribute_spec spec;
    size_t pending = 0;
    while ((spec = spec_read(&specs)).form && spec.name != name) {
        int size = abbreviations_form_size(unit->abbreviations, spec.form);
        if (size >= 0) {
            pending += size;
            continue;
        }
        reader_take(bytes, EXCHANGE(pending, 0));
        if (spec.form == DW_FORM_exprloc)
            reader_take(bytes, reader_varint(bytes));
        else
            form_read(bytes, spec.form, unit->encoding);
    }
    reader_take(bytes, pending);
    return spec;
}

const uint8_t *entry_end(const struct dwarf_entry *entry)
{
    const uint8_t *end = entry->unit->end;
    if (!entry->kind)
        return entry->values == entry->start ? end : entry->values;
    if (entry->kind->size >= 0)
        return entry->values + MIN(entry->kind->size, end - entry->values);
    struct reader bytes;
    skip_to_value(entry, UINT64_MAX, &bytes);
    return bytes.failed ? end : bytes.next;
}

struct dwarf_value entry_value(const struct dwarf_entry *entry, unsigned name)
{
    if (!entry->kind)
        return (struct dwarf_value){0};
    struct reader bytes;
    struct attribute_spec spec = skip_to_value(entry, name, &bytes);
    if (!spec.form || spec.form == DW_FORM_implicit_const)
        return (struct dwarf_value){spec.form, spec.constant, NULL};
    return form_read(&bytes, spec.form, entry->unit->encoding);
}

struct dwarf_value entry_either_value(const struct dwarf_entry *entry, unsigned standard,
                                      unsigned gnu)
{
    struct dwarf_value value = entry_value(entry, standard);
    return value.form ? value : entry_value(entry, gnu);
}

uint64_t entry_number(const struct dwarf_entry *entry, unsigned name, uint64_t otherwise)
{
    struct dwarf_value value = entry_value(entry, name);
    return form_is_number(value.form) ? value.number : otherwise;
}

/* NULL unless the value refers to a place in the same unit. */
static const uint8_t *place_in_unit(const struct dwarf_unit *unit, struct dwarf_value value)
{
    bool is_local = value.form >= DW_FORM_ref1 && value.form <= DW_FORM_ref_udata;
    return is_local && value.number < (uint64_t)(unit->end - unit->start)
               ? unit->start + value.number
               : NULL;
}

/* GCC links an entry to its next sibling, and LLVM does not. */
const uint8_t *entry_tree_end(const struct dwarf_entry *entry)
{
    struct dwarf_unit *unit = entry->unit;
    struct dwarf_entry inner = *entry;
    for (ptrdiff_t depth = 0;;) {
        const uint8_t *next = entry_has_children(&inner) && inner.kind->has_sibling
                                  ? place_in_unit(unit, entry_value(&inner, DW_AT_sibling))
                                  : NULL;
        if (!next || next <= inner.start) {
            next = entry_end(&inner);
            depth += inner.kind ? inner.kind->has_children : -1;
        }
        if (depth <= 0 || next == unit->end)
            return next;
        inner = entry_at(unit, next);
    }
}

/* Gives the unit and the place of an offset in .debug_info, or NULL. */
static struct dwarf_unit *find_unit(const struct dwarf_units *units, uint64_t offset,
                                    const uint8_t **place)
{
    if (!units || offset >= units->contents.sections[DEBUG_INFO].left)
        return NULL;
    *place = units->contents.sections[DEBUG_INFO].next + offset;
    size_t low = 0, high = units->list.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (units->list.items[middle].end <= *place)
            low = middle + 1;
        else
            high = middle;
    }
    return low < units->list.count ? &units->list.items[low] : NULL;
}

int entry_follow(struct dwarf_entry *entry, unsigned name)
{
    struct dwarf_value value = entry_value(entry, name);
    struct dwarf_unit *unit = entry->unit;
    const uint8_t *place = place_in_unit(unit, value);
    if (value.form == DW_FORM_ref_addr)
        unit = find_unit(unit->owner, value.number, &place);
    else if (value.form == DW_FORM_GNU_ref_alt || value.form == DW_FORM_ref_sup4 ||
             value.form == DW_FORM_ref_sup8)
        unit = find_unit(unit->owner->shared, value.number, &place);
    if (!unit || !place || place < unit->root)
        return false;
    if (!is_open(unit))
        TRY(unit_open(unit, &(struct dwarf_entry){0}));
    *entry = entry_at(unit, place);
    return true;
}

int entry_follow_origin(struct dwarf_entry *entry)
{
    return entry_follow(entry, DW_AT_abstract_origin) ?: entry_follow(entry, DW_AT_specification);
}

int entry_inherit(struct dwarf_entry *entry, unsigned name, struct dwarf_value *value)
{
    *value = entry_value(entry, name);
    for (int i = 0; !value->form && i < MAX_ORIGINS && TRY(entry_follow_origin(entry)); i++)
        *value = entry_value(entry, name);
    return 0;
}
