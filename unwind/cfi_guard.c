#include "unwind/cfi_guard.h"

#include <dwarf.h>

#include "unwind/symbols/elf_file.h"

enum {
    MAX_REGISTER = 255,
    MAX_REMEMBERED = 1024,
    MAX_CIE_BYTES = 1024,
    MAX_FDE_BYTES = 4 << 20,
    INDEX_ENTRY_BYTES = 8,
};

/* r is a register, n a number, b a block, a an address, and a digit that many bytes. */
static const char *const operands[DW_CFA_advance_loc] = {
    [DW_CFA_set_loc] = "a",
    [DW_CFA_advance_loc1] = "1",
    [DW_CFA_advance_loc2] = "2",
    [DW_CFA_advance_loc4] = "4",
    [DW_CFA_MIPS_advance_loc8] = "8",
    [DW_CFA_offset_extended] = "rn",
    [DW_CFA_offset_extended_sf] = "rn",
    [DW_CFA_GNU_negative_offset_extended] = "rn",
    [DW_CFA_restore_extended] = "r",
    [DW_CFA_undefined] = "r",
    [DW_CFA_same_value] = "r",
    [DW_CFA_register] = "rr",
    [DW_CFA_def_cfa] = "rn",
    [DW_CFA_def_cfa_sf] = "rn",
    [DW_CFA_def_cfa_register] = "r",
    [DW_CFA_def_cfa_offset] = "n",
    [DW_CFA_def_cfa_offset_sf] = "n",
    [DW_CFA_def_cfa_expression] = "b",
    [DW_CFA_expression] = "rb",
    [DW_CFA_val_expression] = "rb",
    [DW_CFA_val_offset] = "rn",
    [DW_CFA_val_offset_sf] = "rn",
    [DW_CFA_GNU_args_size] = "n",
};

static void skip_address(const struct cfi_guard *guard, struct reader *reader, uint8_t encoding)
{
    unsigned format = encoding & 7;
    if (format > DW_EH_PE_udata8 || (encoding & 0x70) >= DW_EH_PE_aligned)
        reader->failed = true;
    else if (format == DW_EH_PE_uleb128)
        reader_varint(reader);
    else if (format == DW_EH_PE_absptr)
        reader_take(reader, guard->ident[EI_CLASS] == ELFCLASS32 ? 4 : 8);
    else
        reader_take(reader, 1U << (format - 1));
}

static bool are_modest(const struct cfi_guard *guard, struct reader code, uint8_t encoding)
{
    for (int remembered = 0; code.left && !code.failed;) {
        uint8_t opcode = reader_unsigned(&code, 1);
        remembered += (opcode == DW_CFA_remember_state) - (opcode == DW_CFA_restore_state);
        code.failed = abs(remembered) > MAX_REMEMBERED;
        const char *kind = opcode < COUNT_OF(operands)        ? operands[opcode]
                           : (opcode & 0xc0) == DW_CFA_offset ? "n"
                                                              : NULL;
        for (; kind && *kind; kind++) {
            if (*kind == 'a')
                skip_address(guard, &code, encoding);
            else if (*kind == 'n' || *kind == 'r')
                code.failed |= reader_varint(&code) > MAX_REGISTER && *kind == 'r';
            else
                reader_take(&code, *kind == 'b' ? reader_varint(&code) : (size_t)(*kind - '0'));
        }
    }
    return !code.failed;
}

/* False if it is not certain where the instructions of this CIE's entries begin. */
static bool find_encoding(const struct cfi_guard *guard, const Dwarf_CIE *cie, uint8_t *encoding)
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
            skip_address(guard, &data, reader_unsigned(&data, 1));
        else if (!strchr("SBG", *letter))
            return false;
    }
    return !data.failed;
}

static bool is_modest(const struct cfi_guard *guard, bool is_eh, const Dwarf_FDE *fde)
{
    Dwarf_CFI_Entry common;
    Dwarf_Off next;
    uint8_t encoding;
    if (dwarf_next_cfi(guard->ident, guard->frames, is_eh, fde->CIE_pointer, &next, &common) != 0 ||
        !dwarf_cfi_cie_p(&common) || next - fde->CIE_pointer > MAX_CIE_BYTES ||
        !find_encoding(guard, &common.cie, &encoding))
        return false;
    const uint8_t *first = common.cie.initial_instructions;
    struct reader initial = reader_over(first, common.cie.initial_instructions_end - first);
    struct reader own = reader_over(fde->start, fde->end - fde->start);
    skip_address(guard, &own, encoding);
    skip_address(guard, &own, encoding);
    if (common.cie.augmentation[0] == 'z')
        reader_take(&own, reader_varint(&own));
    return initial.left <= MAX_CIE_BYTES && own.left <= MAX_FDE_BYTES &&
           are_modest(guard, initial, encoding) && are_modest(guard, own, encoding);
}

/* As libdw does, this goes on after a damaged entry whose length is known. */
static bool are_all_modest(const struct cfi_guard *guard, bool is_eh)
{
    if (!guard->frames || !guard->frames->d_buf)
        return false;
    for (Dwarf_Off offset = 0, next = 0;; offset = next) {
        Dwarf_CFI_Entry entry;
        int result = dwarf_next_cfi(guard->ident, guard->frames, is_eh, offset, &next, &entry);
        if (result == 0 && !dwarf_cfi_cie_p(&entry) && !is_modest(guard, is_eh, &entry.fde))
            return false;
        if (result > 0 || next == offset)
            return true;
    }
}

/* An entry has two words: the address of a function, and that of its FDE. */
static uint64_t index_word(const struct cfi_guard *guard, size_t entry, size_t word)
{
    int32_t relative;
    memcpy(&relative, guard->index + entry * INDEX_ENTRY_BYTES + word * sizeof(relative),
           sizeof(relative));
    return guard->index_address + relative;
}

static bool take_index(struct cfi_guard *guard, Elf_Scn *section, const GElf_Shdr *header)
{
    static const uint8_t usual[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                    DW_EH_PE_datarel | DW_EH_PE_sdata4};
    Elf_Data *data = header->sh_size <= guard->frames->d_size ? elf_rawdata(section, NULL) : NULL;
    if (!data || !data->d_buf || guard->ident[EI_DATA] != ELFDATA2LSB)
        return false;
    struct reader contents = reader_over(data->d_buf, data->d_size);
    const void *encodings = reader_take(&contents, sizeof(usual));
    uint64_t frames = header->sh_addr + sizeof(usual) + (int32_t)reader_u32(&contents);
    size_t count = reader_u32(&contents);
    guard->index = reader_take(&contents, count * INDEX_ENTRY_BYTES);
    guard->index_address = header->sh_addr;
    if (contents.failed || memcmp(encodings, usual, sizeof(usual)) != 0 ||
        frames != guard->frames_address)
        return false;
    for (size_t i = 1; i < count; i++)
        if (index_word(guard, i - 1, 0) > index_word(guard, i, 0))
            return false;
    guard->index_count = count;
    return count;
}

bool cfi_guard_init(struct cfi_guard *guard, Elf *elf, Elf_Scn *section)
{
    GElf_Shdr header;
    *guard = (struct cfi_guard){.ident = (const unsigned char *)elf_getident(elf, NULL),
                                .frames = elf_rawdata(section, NULL)};
    if (!guard->frames || !guard->frames->d_buf || !gelf_getshdr(section, &header))
        return false;
    guard->frames_address = header.sh_addr;
    /* libdw takes only an index that comes before the frames. */
    for (Elf_Scn *other = NULL; (other = elf_nextscn(elf, other)) != section;) {
        if (strcmp(elf_file_describe(elf, other, &header), ".eh_frame_hdr") != 0 ||
            (!guard->index_count && take_index(guard, other, &header)))
            continue;
        header.sh_name = 0;
        gelf_update_shdr(other, &header);
    }
    return guard->index_count || are_all_modest(guard, true);
}

bool cfi_guard_admits(const struct cfi_guard *guard, uint64_t address)
{
    size_t low = 0;
    for (size_t high = guard->index_count; low < high;) {
        size_t middle = (low + high) / 2;
        if (address < index_word(guard, middle, 0))
            high = middle;
        else
            low = middle + 1;
    }
    if (!low)
        return true;
    Dwarf_CFI_Entry entry;
    Dwarf_Off offset = index_word(guard, low - 1, 1) - guard->frames_address, next;
    return offset < guard->frames->d_size &&
           dwarf_next_cfi(guard->ident, guard->frames, true, offset, &next, &entry) == 0 &&
           !dwarf_cfi_cie_p(&entry) && is_modest(guard, true, &entry.fde);
}

bool cfi_guard_admits_debug_frame(Elf *elf, Elf_Scn *section)
{
    struct cfi_guard guard = {.ident = (const unsigned char *)elf_getident(elf, NULL),
                              .frames = elf_getdata(section, NULL)};
    return are_all_modest(&guard, false);
}
