/* Finds unwind rules in a module's call frame information (CFI). It tries .eh_frame, then the
 * module's .debug_frame, and then that of its separate debug file. Each is loaded only when those
 * before it lack an address. */
#pragma once

#include "unwind/cfi/entries.h"
#include "unwind/elf_image.h"
#include "unwind/rule.h"
#include "unwind/symbols/section_copy.h"

struct debug_search;

enum cfi_source {
    CFI_EH_FRAME,
    CFI_DEBUG_FRAME,
    CFI_SEPARATE_FILE,
    CFI_SOURCE_COUNT,
};

/* Set the first three fields, which are borrowed, and zero the rest. */
struct cfi {
    struct elf_image *image;
    const char *path; /* NULL: there is no separate file */
    const struct debug_search *debug;

    bool libdw_only; /* skips plain.c, so that tests can compare it with libdw */
    bool has_tried_plain;
    struct plain_table *_Atomic plain; /* of .eh_frame, or NULL */
    struct cfi_table {
        bool is_open; /* or was tried */
        Dwarf_CFI *rows;
        struct cfi_entries entries;
        /* For a .debug_frame: its contents, and libelf's and libdw's handles on them. */
        struct section_copy contents;
        Elf *view;
        Dwarf *dwarf;
    } tables[CFI_SOURCE_COUNT];
};

struct cfi_row {
    struct rule rule;
    /* `start` is in the same function, but may belong to an earlier row, because libdw reports it
     * wrongly after DW_CFA_restore_state. */
    uint64_t start, end;
    enum cfi_source source;
};

/* False if no table covers `address`. The caller frees row->rule.frame. */
bool cfi_find(struct cfi *cfi, uint64_t address, struct cfi_row *row);
/* Finds the same rule if it is a plain one, and cfi_find has been called before. Only this function
 * may be called by many threads at once, and beside the others. */
bool cfi_find_plain(const struct cfi *cfi, uint64_t address, struct rule *rule);
bool cfi_covers(struct cfi *cfi, uint64_t address);
void cfi_deinit(struct cfi *cfi);
