#include "unwind/symbols/go_names.h"

#include "unwind/symbols/elf_file.h"

#define MAGIC_GO_1_18 0xfffffff0
#define MAGIC_GO_1_20 0xfffffff1

static struct reader from_offset(struct reader whole, uint64_t offset)
{
    reader_take(&whole, offset);
    return whole;
}

int go_names_init(struct go_names *table, Elf *elf)
{
    *table = (struct go_names){0};
    Elf_Scn *section = elf_file_section(elf, ".gopclntab", NULL);
    if (!section)
        section = elf_file_section(elf, ".data.rel.ro.gopclntab", NULL);
    struct reader whole = elf_file_contents(section), header = whole;
    uint32_t magic = reader_u32(&header), word_size = reader_u32(&header) >> 24;
    uint64_t count = reader_u64(&header);
    reader_u64(&header); /* the count of files */
    uint64_t text = reader_u64(&header);
    table->names = from_offset(whole, reader_u64(&header));
    reader_take(&header, 24); /* the offsets of the tables of units, files and lines */
    table->records = from_offset(whole, reader_u64(&header));
    /* Some linkers leave that field empty. Go's code comes first unless C's start-up code does. */
    GElf_Shdr code;
    if (!text && !elf_file_section(elf, ".init", NULL) && elf_file_section(elf, ".text", &code))
        text = code.sh_addr;
    if ((magic != MAGIC_GO_1_18 && magic != MAGIC_GO_1_20) || word_size != 8 || !text)
        return 0;

    /* The records begin with each function's start and record, and the last function's end. */
    struct reader list = table->records;
    for (uint32_t start = reader_u32(&list); count-- && !list.failed;) {
        uint32_t record = reader_u32(&list), end = reader_u32(&list);
        TRY(range_index_add(&table->functions, text + start, text + end, record));
        start = end;
    }
    return range_index_sort(&table->functions);
}

void go_names_deinit(struct go_names *table)
{
    range_index_deinit(&table->functions);
}

const char *go_names_find(const struct go_names *table, uint64_t address)
{
    const struct range *function = range_index_next(&table->functions, address, NULL);
    if (!function)
        return NULL;
    struct reader record = from_offset(table->records, function->value);
    reader_u32(&record); /* its start again */
    struct reader names = from_offset(table->names, reader_u32(&record));
    const char *name = reader_string(&names);
    return *name && !record.failed ? name : NULL;
}
