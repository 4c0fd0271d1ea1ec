/* The sections of one file that hold names, inlined calls and lines. The file is mapped, so read
 * them under a fault guard. */
#pragma once

#include "base/reader.h"
#include "unwind/symbols/section_copy.h"

enum dwarf_section {
    DEBUG_INFO,
    DEBUG_ABBREV,
    DEBUG_STR,
    DEBUG_STR_OFFSETS,
    DEBUG_RNGLISTS,
    DEBUG_RANGES,
    DEBUG_ADDR,
    DEBUG_LINE,
    DEBUG_LINE_STR,
    DEBUG_CU_INDEX, /* the table of contents of a .dwp package */
    DEBUG_SECTION_COUNT,
};

/* A section that the file lacks is empty. */
struct dwarf_contents {
    struct reader sections[DEBUG_SECTION_COUNT];
};

struct dwarf_sections {
    struct dwarf_contents contents;
    void *mapping;
    size_t mapping_size;
    struct section_copy copies[DEBUG_SECTION_COUNT]; /* of those that were compressed */
};

enum section_flags {
    SECTIONS_SPLIT = 1,  /* take those whose names end in ".dwo" */
    SECTIONS_CACHED = 2, /* use the disk cache for those that are compressed */
};

/* `fd` may be closed afterwards. A file that cannot be read has no sections. Call deinit even on
 * failure. */
int dwarf_sections_init(struct dwarf_sections *sections, int fd, unsigned flags);
void dwarf_sections_deinit(struct dwarf_sections *sections);
/* Unmaps the pages of a large file that were read so far. They stay in the page cache. */
void dwarf_sections_trim(const struct dwarf_sections *sections);
