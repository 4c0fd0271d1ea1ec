#include "unwind/symbols/elf_file.h"

#include <elfutils/libdwelf.h>

static Elf *only_elf(Elf *elf)
{
    if (elf_kind(elf) == ELF_K_ELF)
        return elf;
    elf_end(elf);
    return NULL;
}

Elf *elf_file_open(int fd, Elf_Cmd how)
{
    elf_version(EV_CURRENT);
    return only_elf(elf_begin(fd, how, NULL));
}

Elf *elf_file_open_memory(void *image, size_t size)
{
    elf_version(EV_CURRENT);
    return only_elf(elf_memory(image, size));
}

struct build_id build_id_from_bytes(const uint8_t *bytes, size_t size)
{
    struct build_id id = {""};
    for (size_t i = 0; i < MIN(size, sizeof(id.text) / 2); i++)
        snprintf(id.text + 2 * i, 3, "%02x", bytes[i]);
    return id;
}

struct build_id elf_file_build_id(Elf *elf)
{
    const void *bytes = NULL;
    ssize_t size = elf ? dwelf_elf_gnu_build_id(elf, &bytes) : 0;
    return build_id_from_bytes(bytes, MAX(size, 0));
}

const char *elf_file_describe(Elf *elf, Elf_Scn *section, GElf_Shdr *header)
{
    size_t names;
    *header = (GElf_Shdr){0};
    if (!gelf_getshdr(section, header) || elf_getshdrstrndx(elf, &names) < 0)
        return "";
    const char *name = elf_strptr(elf, names, header->sh_name);
    return name ? name : "";
}

Elf_Scn *elf_file_section(Elf *elf, const char *name, GElf_Shdr *header)
{
    GElf_Shdr unwanted;
    header = header ? header : &unwanted;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (strcmp(elf_file_describe(elf, section, header), name) == 0 &&
            header->sh_type != SHT_NOBITS)
            return section;
    return NULL;
}

struct reader elf_file_contents(Elf_Scn *section)
{
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    return data && data->d_buf ? reader_over(data->d_buf, data->d_size) : reader_over("", 0);
}

bool elf_file_has_symtab(Elf *elf)
{
    return elf_file_section(elf, ".symtab", NULL);
}

bool elf_file_has_dwarf(Elf *elf)
{
    return elf_file_section(elf, ".debug_info", NULL) ||
           elf_file_section(elf, ".zdebug_info", NULL);
}
