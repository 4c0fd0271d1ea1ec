#include "unwind/symbols/dwarf_abbrev.h"

#include <dwarf.h>

enum {
    MAX_SPECS = 256, /* in one abbreviation; compilers write about twenty at most */
};

static void skip_specs(struct reader *bytes)
{
    for (uint64_t name = 1, form = 1; name || form;) {
        name = reader_varint(bytes);
        form = reader_varint(bytes);
        if (form == DW_FORM_implicit_const)
            reader_varint(bytes);
    }
}

static int read_specs(struct abbreviations *table, struct reader *bytes,
                      struct dwarf_encoding encoding, struct abbreviation *kind)
{
    for (; kind->spec_count < MAX_SPECS; kind->spec_count++) {
        uint64_t name = reader_varint(bytes), form = reader_varint(bytes);
        if (!name && !form)
            return 0;
        struct attribute_spec spec = {MIN(name, UINT16_MAX), MIN(form, UINT16_MAX),
                                      form_size(form, encoding), 0};
        if (form == DW_FORM_implicit_const)
            spec.constant = (int32_t)dwarf_read_signed(bytes);
        kind->size = (int16_t)(kind->size < 0 || spec.size < 0 ? -1 : kind->size + spec.size);
        kind->has_sibling |= name == DW_AT_sibling;
        TRY(vec_push(&table->specs, spec));
    }
    bytes->failed = true;
    return 0;
}

int abbreviations_read(struct abbreviations *table, struct reader bytes,
                       struct dwarf_encoding encoding, uint64_t only)
{
    table->list.count = table->specs.count = 0;
    map_deinit(&table->irregular);
    for (uint64_t code; (code = reader_varint(&bytes));) {
        struct abbreviation kind = {code, reader_varint(&bytes), .first_spec = table->specs.count};
        kind.has_children = reader_unsigned(&bytes, 1);
        if (only && code != only) {
            skip_specs(&bytes);
            continue;
        }
        TRY(read_specs(table, &bytes, encoding, &kind));
        if (bytes.failed)
            break;
        if (code != table->list.count + 1)
            TRY(map_put(&table->irregular, code, 0, table->list.count));
        TRY(vec_push(&table->list, kind));
        if (only)
            break;
    }
    return 0;
}

void abbreviations_deinit(struct abbreviations *table)
{
    vec_deinit(&table->list);
    vec_deinit(&table->specs);
    map_deinit(&table->irregular);
}
