#include "unwind/symbols/dwarf_abbrev.h"

enum {
    MAX_SPECS_SIZE = 1024, /* bytes; compilers write about fifty at most */
};

static void skip_specs(struct reader *bytes)
{
    while (spec_read(bytes).form)
        continue;
}

/* Returns false if the list is cut short or too long. */
static bool read_specs(const struct abbreviations *table, struct reader *bytes,
                       struct abbreviation *kind)
{
    struct reader specs = reader_over(bytes->next, MIN(bytes->left, MAX_SPECS_SIZE));
    bool varies = false;
    for (struct attribute_spec spec; (spec = spec_read(&specs)).form;) {
        int size = abbreviations_form_size(table, spec.form);
        varies |= size < 0;
        kind->size += size;
        kind->has_sibling |= spec.name == DW_AT_sibling;
    }
    kind->size = varies ? -1 : kind->size;
    kind->specs_size = specs.next - bytes->next;
    kind->specs = reader_take(bytes, kind->specs_size);
    return !specs.failed;
}

static void set_encoding(struct abbreviations *table, struct dwarf_encoding encoding)
{
    if (memcmp(&table->encoding, &encoding, sizeof(encoding)) == 0)
        return;
    table->encoding = encoding;
    for (size_t form = 0; form < COUNT_OF(table->form_sizes); form++)
        table->form_sizes[form] = (int8_t)form_size(form, encoding);
}

int abbreviations_read(struct abbreviations *table, struct reader bytes,
                       struct dwarf_encoding encoding, uint64_t only)
{
    table->list.count = 0;
    map_deinit(&table->irregular);
    set_encoding(table, encoding);
    for (uint64_t code; (code = reader_varint(&bytes));) {
        struct abbreviation kind = {.code = code, .tag = reader_varint(&bytes)};
        kind.has_children = reader_unsigned(&bytes, 1);
        if (only && code != only) {
            skip_specs(&bytes);
            continue;
        }
        if (!read_specs(table, &bytes, &kind))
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
    map_deinit(&table->irregular);
}
