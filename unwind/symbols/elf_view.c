#include "unwind/symbols/elf_view.h"

#include "unwind/symbols/elf_file.h"

/* The table of section names that all views share. */
static const char names[] = "\0.shstrtab\0.dynsym\0.dynstr\0.eh_frame\0.debug_frame";

static bool add_section(Elf *elf, const struct view_section *wanted)
{
    const char *name = memmem(names, sizeof(names), wanted->name, strlen(wanted->name) + 1);
    Elf_Scn *section = name ? elf_newscn(elf) : NULL;
    Elf_Data *data = section ? elf_newdata(section) : NULL;
    if (!data)
        return false;
    bool is_symbols = strcmp(name, ".dynsym") == 0;
    bool is_strings = strcmp(name, ".dynstr") == 0 || strcmp(name, ".shstrtab") == 0;
    data->d_buf = (void *)wanted->contents.next;
    data->d_size = wanted->contents.left;
    data->d_type = is_symbols ? ELF_T_SYM : ELF_T_BYTE;
    GElf_Shdr header = {.sh_name = name - names,
                        .sh_type = is_symbols   ? SHT_DYNSYM
                                   : is_strings ? SHT_STRTAB
                                                : SHT_PROGBITS,
                        .sh_addr = wanted->address,
                        .sh_size = wanted->contents.left,
                        .sh_link = wanted->strings};
    return gelf_update_shdr(section, &header);
}

Elf *elf_view_create(int fd, const GElf_Ehdr *header, const struct view_section *sections,
                     size_t count)
{
    elf_version(EV_CURRENT);
    CLEANUP(cleanup_elf) Elf *elf = elf_begin(fd, ELF_C_WRITE, NULL);
    if (!elf || elf_cntl(elf, ELF_C_FDDONE) < 0 || !gelf_newehdr(elf, header->e_ident[EI_CLASS]))
        return NULL;
    GElf_Ehdr copy = {.e_type = header->e_type,
                      .e_machine = header->e_machine,
                      .e_version = EV_CURRENT,
                      .e_entry = header->e_entry,
                      .e_shstrndx = count + 1};
    memcpy(copy.e_ident, header->e_ident, EI_NIDENT);
    if (!gelf_update_ehdr(elf, &copy))
        return NULL;
    for (size_t i = 0; i < count; i++)
        if (!add_section(elf, &sections[i]))
            return NULL;
    struct view_section table = {.name = ".shstrtab",
                                 .contents = reader_over(names, sizeof(names))};
    return add_section(elf, &table) ? TAKE(elf) : NULL;
}
