#include "unwind/cfi/guard.h"

#include <dwarf.h>

enum {
    MAX_REGISTER = 255,
    MAX_REMEMBERED = 1024,
    MAX_FDE_BYTES = 4 << 20,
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

static bool within_limits(const struct cfi_entries *entries, struct reader code, uint8_t encoding)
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
                cfi_read_address(entries->ident, &code, encoding);
            else if (*kind == 'n' || *kind == 'r')
                code.failed |= reader_varint(&code) > MAX_REGISTER && *kind == 'r';
            else
                reader_take(&code, *kind == 'b' ? reader_varint(&code) : (size_t)(*kind - '0'));
        }
    }
    return !code.failed;
}

bool cfi_guard_admits(const struct cfi_entries *entries, const struct cfi_entry *entry)
{
    return entry->own.left <= MAX_FDE_BYTES &&
           within_limits(entries, entry->initial, entry->encoding) &&
           within_limits(entries, entry->own, entry->encoding);
}

/* Like libdw, this skips a damaged entry whose length is known and goes on with the next. */
bool cfi_guard_admits_all(const struct cfi_entries *entries)
{
    for (Dwarf_Off offset = 0, next = 0;; offset = next) {
        Dwarf_CFI_Entry found;
        struct cfi_entry entry;
        int result =
            dwarf_next_cfi(entries->ident, entries->frames, entries->is_eh, offset, &next, &found);
        if (result == 0 && !dwarf_cfi_cie_p(&found) &&
            !(cfi_entries_read(entries, &found.fde, &entry) && cfi_guard_admits(entries, &entry)))
            return false;
        if (result > 0 || next == offset)
            return true;
    }
}
