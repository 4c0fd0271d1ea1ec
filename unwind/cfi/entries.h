/* Reads the raw entries (FDEs) of a CFI table. There is one for each function. */
#pragma once

#include <elfutils/libdw.h>

#include "base/reader.h"

enum {
    MAX_CIE_BYTES = 1024,
};

/* The sorted table of .eh_frame_hdr. Each of its entries has two 32-bit words, both relative to the
 * section: the address of a function, and that of its FDE. */
struct cfi_index {
    uint64_t address, frames_address; /* of the two sections */
    const uint8_t *words;
    size_t count; /* 0 if there is no usable index */
};

/* `contents` are those of the section at `address`. */
struct cfi_index cfi_index_read(struct reader contents, uint64_t address, uint64_t frames_address);

static inline uint64_t cfi_index_word(const struct cfi_index *index, size_t number)
{
    int32_t relative;
    memcpy(&relative, index->words + number * sizeof(relative), sizeof(relative));
    return index->address + relative;
}

static inline uint64_t cfi_index_function(const struct cfi_index *index, size_t entry)
{
    return cfi_index_word(index, 2 * entry);
}

/* Of the FDE, in .eh_frame. */
static inline uint64_t cfi_index_offset(const struct cfi_index *index, size_t entry)
{
    return cfi_index_word(index, 2 * entry + 1) - index->frames_address;
}

/* The first entry from `low` on that starts above `address`, or else `high`. */
size_t cfi_index_search(const struct cfi_index *index, size_t low, size_t high, uint64_t address);

struct cfi_entries {
    const unsigned char *ident;
    Elf_Data *frames;
    bool is_eh; /* .eh_frame, and not .debug_frame */
    struct cfi_index index;
};

struct cfi_entry {
    Dwarf_CIE cie;
    uint8_t encoding;           /* of its addresses */
    struct reader initial, own; /* the instructions of the CIE and of the FDE */
};

/* Returns false unless there is an .eh_frame of at most `max_size` bytes. It also edits our copy of
 * the section headers, so that libdw uses the .eh_frame_hdr index if and only if this code does. */
bool cfi_entries_init_eh(struct cfi_entries *entries, Elf *elf, size_t max_size);
/* `section` must already be decompressed. */
bool cfi_entries_init_debug(struct cfi_entries *entries, Elf *elf, Elf_Scn *section);

/* The indexed entry that starts closest below `address`. False if there is none, or it is damaged.
 */
bool cfi_entries_find(const struct cfi_entries *entries, uint64_t address, struct cfi_entry *entry);
/* False if the entry is damaged or of an unknown form. The first leaves `own` alone. */
bool cfi_entries_read_cie(const struct cfi_entries *entries, uint64_t offset,
                          struct cfi_entry *entry);
bool cfi_entries_read(const struct cfi_entries *entries, const Dwarf_FDE *fde,
                      struct cfi_entry *entry);

/* Returns the address as it is stored, without adding its base or extending its sign. */
uint64_t cfi_read_address(const unsigned char *ident, struct reader *reader, uint8_t encoding);
/* Steps from an FDE's address to its instructions, and returns the size of its function. */
uint64_t cfi_read_entry_head(const unsigned char *ident, struct reader *reader, uint8_t encoding,
                             bool has_augmentation_data);
