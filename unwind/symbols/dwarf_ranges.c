#include "unwind/symbols/dwarf_ranges.h"

#include <dwarf.h>

static int add_range(struct range_index *index, uint64_t start, uint64_t end, uint32_t value)
{
    return address_is_dropped(start) ? 0 : range_index_add(index, start, end, value);
}

static struct reader find_list(const struct dwarf_unit *unit, struct dwarf_value place)
{
    struct reader lists =
        unit_section(unit, unit->encoding.version < 5 ? DEBUG_RANGES : DEBUG_RNGLISTS);
    if (place.form != DW_FORM_rnglistx)
        return reader_rest(lists, place.number);
    /* The index leads into a table of offsets, which count from the start of that table. */
    struct reader table = reader_rest(lists, unit->first_list);
    struct reader offset = reader_rest(table, place.number * unit->encoding.offset_size);
    uint64_t start = reader_unsigned(&offset, unit->encoding.offset_size);
    return offset.failed ? offset : reader_rest(table, start);
}

/* Before DWARF 5, a list is pairs of offsets. A pair that starts with all ones sets the base. */
static int add_pairs(const struct dwarf_unit *unit, struct reader list, uint32_t value,
                     struct range_index *index)
{
    size_t size = unit->encoding.address_size;
    for (uint64_t base = unit->base_address;;) {
        uint64_t start = reader_unsigned(&list, size), end = reader_unsigned(&list, size);
        if (list.failed || (!start && !end))
            return 0;
        if (start == (size == 8 ? UINT64_MAX : UINT32_MAX))
            base = end;
        else
            TRY(add_range(index, base + start, base + end, value));
    }
}

static uint64_t read_address(const struct dwarf_unit *unit, struct reader *list, bool is_indexed)
{
    uint64_t address = 0;
    unit_address(unit, form_read(list, is_indexed ? DW_FORM_addrx : DW_FORM_addr, unit->encoding),
                 &address);
    return address;
}

static int add_entries(const struct dwarf_unit *unit, struct reader list, uint32_t value,
                       struct range_index *index)
{
    uint64_t base = unit->base_address;
    for (bool is_dropped = false;;) {
        uint64_t kind = reader_unsigned(&list, 1), start = 0, end = 0;
        bool is_indexed = kind <= DW_RLE_startx_length;
        switch (kind) {
        case DW_RLE_base_address:
        case DW_RLE_base_addressx:
            base = read_address(unit, &list, is_indexed);
            is_dropped = address_is_dropped(base);
            break;
        case DW_RLE_start_end:
        case DW_RLE_startx_endx:
            start = read_address(unit, &list, is_indexed);
            end = read_address(unit, &list, is_indexed);
            break;
        case DW_RLE_start_length:
        case DW_RLE_startx_length:
            start = read_address(unit, &list, is_indexed);
            end = start + reader_varint(&list);
            break;
        case DW_RLE_offset_pair:
            start = base + reader_varint(&list);
            end = base + reader_varint(&list);
            start = is_dropped ? 0 : start;
            break;
        default:
            return 0;
        }
        if (!list.failed)
            TRY(add_range(index, start, end, value));
    }
}

int entry_add_ranges(const struct dwarf_entry *entry, uint32_t value, struct range_index *index)
{
    const struct dwarf_unit *unit = entry->unit;
    size_t before = index->ranges.count;
    struct dwarf_value high = entry_value(entry, DW_AT_high_pc), list;
    uint64_t start, end;
    if (high.form && unit_address(unit, entry_value(entry, DW_AT_low_pc), &start)) {
        if (!unit_address(unit, high, &end))
            end = start + high.number;
        TRY(add_range(index, start, end, value));
    } else if ((list = entry_value(entry, DW_AT_ranges)).form) {
        TRY(unit->encoding.version < 5 ? add_pairs(unit, find_list(unit, list), value, index)
                                       : add_entries(unit, find_list(unit, list), value, index));
    }
    return index->ranges.count > before;
}
