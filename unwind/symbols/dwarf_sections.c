#include "unwind/symbols/dwarf_sections.h"

#include <dwarf.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "unwind/symbols/elf_file.h"

enum {
    MAX_DECOMPRESSED_IN_MEMORY = 24 << 20,
    TRIM_ABOVE = 16 << 20,
};

static const char *const section_names[DEBUG_SECTION_COUNT] = {
    [DEBUG_INFO] = ".debug_info",         [DEBUG_ABBREV] = ".debug_abbrev",
    [DEBUG_STR] = ".debug_str",           [DEBUG_STR_OFFSETS] = ".debug_str_offsets",
    [DEBUG_RNGLISTS] = ".debug_rnglists", [DEBUG_RANGES] = ".debug_ranges",
    [DEBUG_ADDR] = ".debug_addr",         [DEBUG_LINE] = ".debug_line",
    [DEBUG_LINE_STR] = ".debug_line_str", [DEBUG_CU_INDEX] = ".debug_cu_index",
};

/* Returns an enum dwarf_section, or -1 for a section that is not needed. */
static int kind_of(const char *name, bool is_split)
{
    if (name[0] != '.')
        return -1;
    name += name[1] == 'z' ? 2 : 1;
    for (int kind = 0; kind < DEBUG_SECTION_COUNT; kind++) {
        const char *stem = section_names[kind] + 1;
        const char *ending = is_split && kind != DEBUG_CU_INDEX ? ".dwo" : "";
        if (strncmp(name, stem, strlen(stem)) == 0 && strcmp(name + strlen(stem), ending) == 0)
            return kind;
    }
    return -1;
}

/* With -fdebug-types-section, GCC writes a .debug_info.dwo section for each type, and one more for
 * the code. */
static bool starts_with_type_unit(struct reader info)
{
    if (reader_u32(&info) == UINT32_MAX)
        reader_u64(&info);
    return reader_unsigned(&info, 2) == 5 && reader_unsigned(&info, 1) == DW_UT_split_type;
}

static int load_section(struct dwarf_sections *sections, Elf *elf, int fd, Elf_Scn *section,
                        unsigned flags, size_t *memory_left)
{
    GElf_Shdr header;
    int kind = kind_of(elf_file_describe(elf, section, &header), flags & SECTIONS_SPLIT);
    if (kind < 0 || header.sh_type == SHT_NOBITS)
        return 0;
    struct reader *contents = &sections->contents.sections[kind];
    if (contents->left && (kind != DEBUG_INFO || !starts_with_type_unit(*contents)))
        return 0;
    if (!section_is_compressed(elf, section)) {
        *contents = reader_part(reader_over(sections->mapping, sections->mapping_size),
                                header.sh_offset, header.sh_size);
        return 0;
    }
    struct section_copy *copy = &sections->copies[kind];
    *contents = reader_over("", 0);
    section_copy_deinit(copy);
    TRY(flags & SECTIONS_CACHED ? section_copy_init_cached(copy, elf, fd, section, *memory_left)
                                : section_copy_init(copy, elf, fd, section, *memory_left));
    if (copy->bytes)
        *contents = reader_over(copy->bytes, copy->size);
    *memory_left -= copy->is_mapped ? 0 : MIN(copy->size, *memory_left);
    return 0;
}

int dwarf_sections_init(struct dwarf_sections *sections, int fd, unsigned flags)
{
    *sections = (struct dwarf_sections){0};
    for (int kind = 0; kind < DEBUG_SECTION_COUNT; kind++)
        sections->contents.sections[kind] = reader_over("", 0);
    CLEANUP(cleanup_elf) Elf *elf = elf_file_open(fd, ELF_C_READ);
    struct stat status;
    GElf_Ehdr header;
    if (!gelf_getehdr(elf, &header) || header.e_ident[EI_DATA] != ELFDATA2LSB ||
        fstat(fd, &status) < 0)
        return 0;
    void *mapping = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (mapping == MAP_FAILED)
        return 0;
    sections->mapping = mapping;
    sections->mapping_size = status.st_size;
    size_t memory_left = MAX_DECOMPRESSED_IN_MEMORY;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        TRY(load_section(sections, elf, fd, section, flags, &memory_left));
    return 0;
}

void dwarf_sections_deinit(struct dwarf_sections *sections)
{
    for (int kind = 0; kind < DEBUG_SECTION_COUNT; kind++)
        section_copy_deinit(&sections->copies[kind]);
    if (sections->mapping)
        munmap(sections->mapping, sections->mapping_size);
    *sections = (struct dwarf_sections){0};
}

void dwarf_sections_trim(const struct dwarf_sections *sections)
{
    if (sections->mapping_size > TRIM_ABOVE)
        madvise(sections->mapping, sections->mapping_size, MADV_DONTNEED);
    for (int kind = 0; kind < DEBUG_SECTION_COUNT; kind++)
        if (sections->copies[kind].is_mapped)
            madvise(sections->copies[kind].bytes, sections->copies[kind].size, MADV_DONTNEED);
}
