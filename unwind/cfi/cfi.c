#include "unwind/cfi/cfi.h"

#include <dwarf.h>
#include <string.h>
#include <sys/stat.h>

#include "unwind/cfi/guard.h"
#include "unwind/cfi/plain.h"
#include "unwind/symbols/debug_file.h"
#include "unwind/symbols/elf_file.h"
#include "unwind/symbols/elf_view.h"

/* Tables are read whole, on the thread that drains the rings, so their size is limited. Chromium's
 * tables are a tenth of this limit. */
enum {
    MAX_TABLE_BYTES = 256 << 20,
};

/* libdw would read and decompress every DWARF section of the file, which can take seconds. So it is
 * given a view that has only this one. */
static void open_debug_frame(Elf *elf, int fd, struct cfi_table *table)
{
    Elf_Scn *section = elf_file_section(elf, ".debug_frame", NULL);
    if (!section)
        section = elf_file_section(elf, ".zdebug_frame", NULL);
    GElf_Ehdr header;
    if (!section || !gelf_getehdr(elf, &header) ||
        section_full_size(elf, fd, section) > MAX_TABLE_BYTES ||
        section_copy_init(&table->contents, elf, fd, section, MAX_TABLE_BYTES) < 0 ||
        !table->contents.bytes)
        return;
    struct view_section frames = {.name = ".debug_frame",
                                  .contents =
                                      reader_over(table->contents.bytes, table->contents.size)};
    table->view = elf_view_create(fd, &header, &frames, 1);
    if (table->view)
        table->dwarf = dwarf_begin_elf(table->view, DWARF_C_READ, NULL);
    if (table->dwarf &&
        cfi_entries_init_debug(&table->entries, table->view, elf_getscn(table->view, 1)) &&
        cfi_guard_admits_all(&table->entries))
        table->rows = dwarf_getcfi(table->dwarf);
}

static void open_separate_file(struct cfi *cfi, struct cfi_table *table)
{
    struct debug_search search = cfi->debug ? *cfi->debug : (struct debug_search){0};
    search.debuginfod = false; /* a download would stall the rings */
    AUTO_CLOSE int fd = debug_file_open(cfi->image->elf, cfi->path, -1, &search);
    CLEANUP(cleanup_elf) Elf *elf = fd < 0 ? NULL : elf_file_open(fd, ELF_C_READ);
    open_debug_frame(elf, fd, table);
}

/* Without an .eh_frame section header, libdw reads up to the end of the file, and guard.c cannot
 * check what it will read. So that is allowed only for small files of a trusted owner. */
static bool is_small_and_trusted(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && status.st_size <= MAX_TABLE_BYTES &&
           (status.st_uid == 0 || status.st_uid == geteuid());
}

static void open_eh_frame(const struct elf_image *image, struct cfi_table *table)
{
    struct cfi_entries *entries = &table->entries;
    if (elf_file_section(image->elf, ".eh_frame", NULL)
            ? cfi_entries_init_eh(entries, image->elf, MAX_TABLE_BYTES) &&
                  (entries->index.count || cfi_guard_admits_all(entries))
            : is_small_and_trusted(image->fd))
        table->rows = dwarf_getcfi_elf(image->elf);
}

static Dwarf_CFI *rows_of(struct cfi *cfi, enum cfi_source source)
{
    struct cfi_table *table = &cfi->tables[source];
    if (EXCHANGE(table->is_open, true))
        return table->rows;
    if (source == CFI_EH_FRAME)
        open_eh_frame(cfi->image, table);
    else if (source == CFI_DEBUG_FRAME)
        open_debug_frame(cfi->image->elf, cfi->image->fd, table);
    else if (cfi->path && !cfi->tables[CFI_DEBUG_FRAME].rows)
        open_separate_file(cfi, table);
    return table->rows;
}

/* The table of a mapped file is read where it lies. Otherwise this shares libdw's copy. */
static struct plain_table *open_plain_table(struct cfi *cfi)
{
    struct elf_image *image = cfi->image;
    GElf_Shdr frames, index;
    if (!elf_file_section(image->elf, ".eh_frame", &frames) ||
        !elf_file_section(image->elf, ".eh_frame_hdr", &index) ||
        frames.sh_size > MAX_TABLE_BYTES || index.sh_size > frames.sh_size)
        return NULL;
    struct reader file = elf_image_map(image);
    struct reader contents = reader_part(file, frames.sh_offset, frames.sh_size);
    struct cfi_index sorted = cfi_index_read(reader_part(file, index.sh_offset, index.sh_size),
                                             index.sh_addr, frames.sh_addr);
    if (!file.left && rows_of(cfi, CFI_EH_FRAME)) {
        const struct cfi_entries *entries = &cfi->tables[CFI_EH_FRAME].entries;
        contents = reader_over(entries->frames->d_buf, entries->frames->d_size);
        sorted = entries->index;
    }
    return sorted.count && contents.left ? plain_table_create(image->isa, contents, sorted) : NULL;
}

enum place {
    PLACE_UNDEFINED,
    PLACE_UNCHANGED,
    PLACE_SLOT, /* in memory, at an offset from the CFA */
    PLACE_CFA,  /* the CFA is its value */
    PLACE_ELSEWHERE,
};

static enum place place_of(Dwarf_Frame *frame, int column, int32_t *offset)
{
    Dwarf_Op room[3], *ops;
    size_t count;
    if (dwarf_frame_register(frame, column, room, &ops, &count) < 0)
        return PLACE_ELSEWHERE;
    if (count == 0)
        return ops ? PLACE_UNDEFINED : PLACE_UNCHANGED;
    if (count != 2 || ops[0].atom != DW_OP_call_frame_cfa)
        return PLACE_ELSEWHERE;
    if (ops[1].atom == DW_OP_stack_value)
        return PLACE_CFA;
    if (ops[1].atom != DW_OP_plus_uconst || !fits_offset((int64_t)ops[1].number))
        return PLACE_ELSEWHERE;
    *offset = (int32_t)ops[1].number;
    return PLACE_SLOT;
}

/* libdw reports a callee-saved register that was not saved, such as rbx, as undefined. So undefined
 * registers are treated as unchanged. */
static bool describe_by_offsets(const struct isa *isa, Dwarf_Frame *frame, const Dwarf_Op *cfa,
                                struct rule *rule)
{
    if (cfa->atom != DW_OP_bregx || cfa->number >= isa->register_count ||
        !fits_offset((int64_t)cfa->number2))
        return false;
    rule->cfa_register = (uint8_t)cfa->number;
    rule->cfa_offset = (int32_t)cfa->number2;

    int32_t ignored;
    enum place place = place_of(frame, isa->sp, &ignored);
    if (place == PLACE_SLOT || place == PLACE_ELSEWHERE)
        return false;
    for (uint32_t left = isa->callee_saved; left; left &= left - 1) {
        int number = __builtin_ctz(left);
        place = place_of(frame, number, &rule->offsets[number]);
        if (place == PLACE_SLOT)
            rule->saved |= 1U << number;
        else if (place != PLACE_UNDEFINED && place != PLACE_UNCHANGED)
            return false;
    }
    return true;
}

/* On aarch64, the PLT pushes two registers before it jumps to glibc's _dl_runtime_resolve. That
 * function's CFI leaves them out of its CFA, so its return address seems to lie in the caller's
 * frame. This moves the CFA above the pair. */
static void include_plt_pair(struct rule *rule)
{
    const uint32_t pair = 16;
    rule->cfa_offset = (int32_t)(rule->cfa_offset + pair);
    rule->return_offset = (int32_t)(rule->return_offset - pair);
    for (uint32_t left = rule->saved; left; left &= left - 1)
        rule->offsets[__builtin_ctz(left)] = (int32_t)(rule->offsets[__builtin_ctz(left)] - pair);
}

static bool finish_offsets(const struct isa *isa, struct rule *rule)
{
    if (isa->link_mask && rule->return_offset == 8)
        include_plt_pair(rule);
    /* On an architecture with a link register, compilers base the CFA on sp even when the function
     * has a frame record. */
    if (rule_saves_record(isa, rule) && (isa->link_mask || rule->cfa_register == isa->fp))
        rule->flags |= RULE_HAS_RECORD;
    return true;
}

static bool saves_eh_data(Dwarf_Frame *frame)
{
    int32_t ignored;
    for (uint32_t left = EH_DATA_REGISTERS; left; left &= left - 1)
        if (place_of(frame, __builtin_ctz(left), &ignored) != PLACE_SLOT)
            return false;
    return true;
}

/* Takes ownership of `frame`. */
static bool describe(const struct isa *isa, Dwarf_Frame *frame, struct cfi_row *row)
{
    AUTO_FREE Dwarf_Frame *owned = frame;
    struct rule *rule = &row->rule;
    bool is_signal;
    Dwarf_Op *cfa;
    size_t cfa_length;
    int column = dwarf_frame_info(frame, &row->start, &row->end, &is_signal);
    /* A huge column number would make libdw read out of bounds or allocate without limit. */
    if (column < 0 || column > UINT8_MAX)
        return false;

    *rule = (struct rule){.kind = RULE_OFFSETS};
    enum place place = place_of(frame, column, &rule->return_offset);
    if (place == PLACE_UNDEFINED) {
        rule->kind = RULE_OUTERMOST;
        return true;
    }
    if (dwarf_frame_cfa(frame, &cfa, &cfa_length) < 0 || cfa_length == 0)
        return false;

    uint8_t flags = !is_signal && saves_eh_data(frame) ? RULE_EH_RETURN : 0;
    rule->flags = flags;
    rule->return_in_link = isa->link_mask && column == isa->link && place == PLACE_UNCHANGED;
    if (!is_signal && cfa_length == 1 && (place == PLACE_SLOT || rule->return_in_link) &&
        describe_by_offsets(isa, frame, cfa, rule))
        return finish_offsets(isa, rule);

    *rule = (struct rule){.kind = RULE_GENERAL, .flags = flags, .frame = TAKE(owned)};
    if (is_signal)
        rule->flags = RULE_INTERRUPTED | RULE_LANDING;
    else if (cfa->atom == DW_OP_breg0 + isa->fp) /* gcc's realigned frames */
        rule->flags |= RULE_HAS_RECORD;
    return true;
}

static bool find_row(struct cfi *cfi, uint64_t address, struct cfi_row *row)
{
    const struct isa *isa = cfi->image->isa;
    if (!cfi->libdw_only && !EXCHANGE(cfi->has_tried_plain, true))
        cfi->plain = open_plain_table(cfi);
    if (cfi->plain && row->source == CFI_EH_FRAME) {
        struct plain_row range = {0};
        enum plain_answer answer = plain_table_find(cfi->plain, address, &row->rule, &range);
        row->start = range.start;
        row->end = range.end;
        if (answer != PLAIN_ASK_LIBDW)
            return answer == PLAIN_FOUND && finish_offsets(isa, &row->rule);
    }
    Dwarf_CFI *rows = rows_of(cfi, row->source);
    const struct cfi_entries *entries = &cfi->tables[row->source].entries;
    struct cfi_entry entry;
    if (rows && entries->index.count &&
        !(cfi_entries_find(entries, address, &entry) && cfi_guard_admits(entries, &entry)))
        return false;
    Dwarf_Frame *frame;
    return rows && dwarf_cfi_addrframe(rows, address, &frame) == 0 && describe(isa, frame, row);
}

static bool may_be_hint(const struct isa *isa, const struct rule *rule, uint64_t address,
                        uint64_t row_end)
{
    return rule->return_in_link && row_end == address + isa->code_unit;
}

/* The dynamic linker's resolver starts with a nop or a bti, where its CFI does not yet describe the
 * two registers that the PLT pushed. So the next row is used for that instruction. */
static void look_past_hint(struct cfi *cfi, uint64_t address, struct cfi_row *row)
{
    uint32_t word = 0;
    struct cfi_row next = {.source = row->source};
    elf_image_read_once(cfi->image, address, sizeof(word), &word);
    if ((word & 0xfffff01f) != 0xd503201f || !find_row(cfi, row->end, &next))
        return;
    free(TAKE(next.rule.frame));
    if (next.rule.kind == RULE_OFFSETS && next.rule.cfa_offset == 16 && !next.rule.return_in_link)
        row->rule = next.rule;
}

bool cfi_find(struct cfi *cfi, uint64_t address, struct cfi_row *row)
{
    const struct isa *isa = cfi->image->isa;
    for (row->source = 0; isa && row->source < CFI_SOURCE_COUNT; row->source++) {
        if (!find_row(cfi, address, row))
            continue;
        if (may_be_hint(isa, &row->rule, address, row->end))
            look_past_hint(cfi, address, row);
        return true;
    }
    return false;
}

bool cfi_find_plain(const struct cfi *cfi, uint64_t address, struct rule *rule)
{
    const struct isa *isa = cfi->image->isa;
    struct plain_table *table = cfi->plain;
    struct plain_row row;
    return table && plain_table_find(table, address, rule, &row) == PLAIN_FOUND &&
           !may_be_hint(isa, rule, address, row.end) && finish_offsets(isa, rule);
}

bool cfi_covers(struct cfi *cfi, uint64_t address)
{
    struct cfi_row row;
    if (!cfi_find(cfi, address, &row))
        return false;
    free(row.rule.frame);
    return true;
}

void cfi_deinit(struct cfi *cfi)
{
    plain_table_destroy(cfi->plain);
    dwarf_cfi_end(cfi->tables[CFI_EH_FRAME].rows);
    for (int source = CFI_DEBUG_FRAME; source < CFI_SOURCE_COUNT; source++) {
        dwarf_end(cfi->tables[source].dwarf);
        elf_end(cfi->tables[source].view);
        section_copy_deinit(&cfi->tables[source].contents);
    }
}
