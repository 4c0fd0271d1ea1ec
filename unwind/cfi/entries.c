#include "unwind/cfi/entries.h"

#include <dwarf.h>

#include "unwind/symbols/elf_file.h"

uint64_t cfi_read_address(const unsigned char *ident, struct reader *reader, uint8_t encoding)
{
    unsigned format = encoding & 7;
    reader->failed |= format > DW_EH_PE_udata8 || (encoding & 0x70) >= DW_EH_PE_aligned;
    if (reader->failed)
        return 0;
    if (format == DW_EH_PE_udata4)
        return reader_u32(reader);
    if (format == DW_EH_PE_absptr)
        return reader_unsigned(reader, ident[EI_CLASS] == ELFCLASS32 ? 4 : 8);
    return format == DW_EH_PE_uleb128 ? reader_varint(reader)
                                      : reader_unsigned(reader, 1U << (format - 1));
}

/* Finds how addresses are encoded in the FDEs of this CIE. Returns false if its augmentation is
 * unknown, since their instructions then cannot be located. */
static bool find_encoding(const struct cfi_entries *entries, const Dwarf_CIE *cie,
                          uint8_t *encoding)
{
    *encoding = DW_EH_PE_absptr;
    if (cie->augmentation[0] != 'z')
        return !cie->augmentation[0] || strcmp(cie->augmentation, "S") == 0;
    struct reader data = reader_over(cie->augmentation_data, cie->augmentation_data_size);
    for (const char *letter = cie->augmentation + 1; *letter; letter++) {
        if (*letter == 'R')
            *encoding = reader_unsigned(&data, 1);
        else if (*letter == 'L')
            reader_take(&data, 1);
        else if (*letter == 'P')
            cfi_read_address(entries->ident, &data, reader_unsigned(&data, 1));
        else if (!strchr("SBG", *letter))
            return false;
    }
    return !data.failed;
}

bool cfi_entries_read_cie(const struct cfi_entries *entries, uint64_t offset,
                          struct cfi_entry *entry)
{
    Dwarf_CFI_Entry common;
    Dwarf_Off next;
    if (dwarf_next_cfi(entries->ident, entries->frames, entries->is_eh, offset, &next, &common) !=
            0 ||
        !dwarf_cfi_cie_p(&common) || next - offset > MAX_CIE_BYTES ||
        !find_encoding(entries, &common.cie, &entry->encoding))
        return false;
    const uint8_t *first = common.cie.initial_instructions;
    entry->cie = common.cie;
    entry->initial = reader_over(first, common.cie.initial_instructions_end - first);
    return entry->initial.left <= MAX_CIE_BYTES;
}

uint64_t cfi_read_entry_head(const unsigned char *ident, struct reader *reader, uint8_t encoding,
                             bool has_augmentation_data)
{
    cfi_read_address(ident, reader, encoding);
    uint64_t size = cfi_read_address(ident, reader, encoding);
    if (has_augmentation_data)
        reader_take(reader, reader_varint(reader));
    return size;
}

bool cfi_entries_read(const struct cfi_entries *entries, const Dwarf_FDE *fde,
                      struct cfi_entry *entry)
{
    if (!cfi_entries_read_cie(entries, fde->CIE_pointer, entry))
        return false;
    entry->own = reader_over(fde->start, fde->end - fde->start);
    cfi_read_entry_head(entries->ident, &entry->own, entry->encoding,
                        entry->cie.augmentation[0] == 'z');
    return !entry->own.failed;
}

struct cfi_index cfi_index_read(struct reader contents, uint64_t address, uint64_t frames_address)
{
    static const uint8_t usual[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                    DW_EH_PE_datarel | DW_EH_PE_sdata4};
    const void *encodings = reader_take(&contents, sizeof(usual));
    uint64_t frames = address + sizeof(usual) + (int32_t)reader_u32(&contents);
    size_t count = reader_u32(&contents);
    struct cfi_index index = {address, frames, reader_take(&contents, count * 2 * sizeof(int32_t)),
                              0};
    if (contents.failed || memcmp(encodings, usual, sizeof(usual)) != 0 || frames != frames_address)
        return index;
    for (size_t i = 1; i < count; i++)
        if (cfi_index_function(&index, i - 1) > cfi_index_function(&index, i))
            return index;
    index.count = count;
    return index;
}

size_t cfi_index_search(const struct cfi_index *index, size_t low, size_t high, uint64_t address)
{
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (address < cfi_index_function(index, middle))
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static bool take_index(struct cfi_entries *entries, uint64_t frames_address, Elf_Scn *section,
                       const GElf_Shdr *header)
{
    Elf_Data *data = header->sh_size <= entries->frames->d_size ? elf_rawdata(section, NULL) : NULL;
    if (data && data->d_buf && entries->ident[EI_DATA] == ELFDATA2LSB)
        entries->index =
            cfi_index_read(reader_over(data->d_buf, data->d_size), header->sh_addr, frames_address);
    return entries->index.count;
}

/* libdw uses .eh_frame_hdr only if its section comes before .eh_frame, and the gold linker puts it
 * after. So the two are swapped in our copy of the section headers. */
static void put_index_first(Elf *elf)
{
    GElf_Shdr frames_header, index_header;
    Elf_Scn *frames = elf_file_section(elf, ".eh_frame", &frames_header);
    Elf_Scn *index = elf_file_section(elf, ".eh_frame_hdr", &index_header);
    if (frames && index && elf_ndxscn(index) > elf_ndxscn(frames)) {
        gelf_update_shdr(frames, &index_header);
        gelf_update_shdr(index, &frames_header);
    }
}

bool cfi_entries_init_eh(struct cfi_entries *entries, Elf *elf, size_t max_size)
{
    put_index_first(elf);
    GElf_Shdr header;
    Elf_Scn *section = elf_file_section(elf, ".eh_frame", &header);
    if (!section || header.sh_size > max_size)
        return false;
    *entries = (struct cfi_entries){.ident = (const unsigned char *)elf_getident(elf, NULL),
                                    .frames = elf_rawdata(section, NULL),
                                    .is_eh = true};
    uint64_t frames_address = header.sh_addr;
    if (!entries->frames || !entries->frames->d_buf)
        return false;
    for (Elf_Scn *other = NULL; (other = elf_nextscn(elf, other)) != section;) {
        if (strcmp(elf_file_describe(elf, other, &header), ".eh_frame_hdr") != 0 ||
            (!entries->index.count && take_index(entries, frames_address, other, &header)))
            continue;
        header.sh_name = 0;
        gelf_update_shdr(other, &header);
    }
    return true;
}

bool cfi_entries_init_debug(struct cfi_entries *entries, Elf *elf, Elf_Scn *section)
{
    *entries = (struct cfi_entries){.ident = (const unsigned char *)elf_getident(elf, NULL),
                                    .frames = elf_getdata(section, NULL)};
    return entries->frames && entries->frames->d_buf;
}

bool cfi_entries_find(const struct cfi_entries *entries, uint64_t address, struct cfi_entry *entry)
{
    size_t count = cfi_index_search(&entries->index, 0, entries->index.count, address);
    if (!count)
        return false;
    Dwarf_CFI_Entry found;
    Dwarf_Off offset = cfi_index_offset(&entries->index, count - 1), next;
    return offset < entries->frames->d_size &&
           dwarf_next_cfi(entries->ident, entries->frames, true, offset, &next, &found) == 0 &&
           !dwarf_cfi_cie_p(&found) && cfi_entries_read(entries, &found.fde, entry);
}
