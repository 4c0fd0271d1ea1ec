#include "unwind/symbols/dwarf_lines.h"

#include <dwarf.h>
#include <limits.h>

enum {
    BYTES_BETWEEN_CHECKPOINTS = 192,
};

/* What is needed to read the lists of folders and files in a table's header. */
struct header {
    struct reader bytes;
    struct dwarf_encoding encoding;
    const struct dwarf_unit *unit;
    struct text_list folders;
};

static void header_deinit(struct header *header)
{
    vec_deinit(&header->folders);
}

static int add_file(struct line_table *table, const struct header *header, const char *name,
                    uint64_t folder)
{
    const char *place = folder < header->folders.count ? header->folders.items[folder] : NULL;
    return vec_push(&table->files, (struct line_file){place, name, NULL});
}

/* Before DWARF 5, folder 0 is the build folder and there is no file 0. */
static int read_old_lists(struct line_table *table, struct header *header)
{
    struct reader *bytes = &header->bytes;
    TRY(vec_push(&header->folders, table->build_folder));
    for (const char *folder; *(folder = reader_string(bytes));)
        TRY(vec_push(&header->folders, folder));
    TRY(add_file(table, header, NULL, 0));
    for (const char *name; *(name = reader_string(bytes));) {
        TRY(add_file(table, header, name, reader_varint(bytes)));
        reader_varint(bytes); /* its time */
        reader_varint(bytes); /* its size */
    }
    return 0;
}

/* A list begins with the meaning and the form of each field of its items. */
static int read_list(struct line_table *table, struct header *header, bool of_files)
{
    struct reader *bytes = &header->bytes;
    size_t field_count = reader_unsigned(bytes, 1);
    struct reader first_field = *bytes;
    for (size_t i = 0; i < 2 * field_count; i++)
        reader_varint(bytes);
    uint64_t count = reader_varint(bytes);
    for (count = MIN(count, bytes->left); count && !bytes->failed; count--) {
        struct reader fields = first_field;
        const char *name = NULL;
        uint64_t folder = 0;
        for (size_t i = 0; i < field_count; i++) {
            uint64_t meaning = reader_varint(&fields);
            struct dwarf_value value = form_read(bytes, reader_varint(&fields), header->encoding);
            if (meaning == DW_LNCT_path)
                name = unit_text(header->unit, value);
            else if (meaning == DW_LNCT_directory_index)
                folder = value.number;
        }
        TRY(of_files ? add_file(table, header, name, folder) : vec_push(&header->folders, name));
    }
    return 0;
}

/* Leaves the program empty if the header makes no sense. */
static int read_header(struct line_table *table, const struct dwarf_unit *unit, struct reader rest)
{
    CLEANUP(header_deinit) struct header header = {.encoding = unit->encoding, .unit = unit};
    struct reader whole = dwarf_take_contribution(&rest, &header.encoding.offset_size);
    uint64_t version = reader_unsigned(&whole, 2);
    reader_take(&whole, version >= 5 ? 2 : 0); /* the sizes of an address and a segment */
    uint64_t size = reader_unsigned(&whole, header.encoding.offset_size);
    header.bytes = reader_part(whole, 0, size);

    struct line_rules *rules = &table->rules;
    rules->instruction_size = reader_unsigned(&header.bytes, 1);
    reader_take(&header.bytes, version >= 4 ? 2 : 1); /* for VLIW, and for breakpoints */
    rules->line_base = (int8_t)reader_unsigned(&header.bytes, 1);
    rules->line_range = reader_unsigned(&header.bytes, 1);
    rules->opcode_base = reader_unsigned(&header.bytes, 1);
    rules->operand_counts = reader_take(&header.bytes, (size_t)rules->opcode_base - 1);
    if (version < 2 || version > 5 || header.bytes.failed || !rules->line_range)
        return 0;
    if (version < 5) {
        TRY(read_old_lists(table, &header));
    } else {
        TRY(read_list(table, &header, false));
        TRY(read_list(table, &header, true));
    }
    if (!header.bytes.failed)
        table->program = reader_rest(whole, size);
    return 0;
}

enum step {
    STEP_NO_ROW,
    STEP_ROW,
    STEP_END_OF_SEQUENCE, /* the row's address is the first after the sequence */
};

static inline enum step run_extended(struct reader *program, struct line_row *row)
{
    uint64_t size = reader_varint(program);
    const uint8_t *bytes = reader_take(program, size);
    if (!bytes || !size)
        return STEP_NO_ROW;
    struct reader operand = reader_over(bytes + 1, size - 1);
    if (bytes[0] == DW_LNE_set_address)
        row->address = operand.left == 4 ? reader_u32(&operand) : reader_u64(&operand);
    return bytes[0] == DW_LNE_end_sequence ? STEP_END_OF_SEQUENCE : STEP_NO_ROW;
}

/* Runs one instruction. This is the innermost loop of naming. */
static inline __attribute__((always_inline)) enum step
run_instruction(struct line_rules rules, struct reader *program, struct line_row *row)
{
    unsigned opcode = reader_unsigned(program, 1);
    if (opcode >= rules.opcode_base) {
        uint8_t special = opcode - rules.opcode_base;
        row->address += (uint64_t)rules.instruction_size * (special / rules.line_range);
        row->line += rules.line_base + special % rules.line_range;
        return STEP_ROW;
    }
    switch (opcode) {
    case 0:
        return run_extended(program, row);
    case DW_LNS_copy:
        return STEP_ROW;
    case DW_LNS_advance_pc:
        row->address += rules.instruction_size * reader_varint(program);
        break;
    case DW_LNS_advance_line:
        row->line += dwarf_read_signed(program);
        break;
    case DW_LNS_set_file:
        row->file = reader_varint(program);
        break;
    case DW_LNS_set_column:
        reader_varint(program);
        break;
    case DW_LNS_negate_stmt:
        break;
    case DW_LNS_const_add_pc:
        row->address +=
            (uint64_t)rules.instruction_size * ((255 - rules.opcode_base) / rules.line_range);
        break;
    case DW_LNS_fixed_advance_pc:
        row->address += reader_unsigned(program, 2);
        break;
    default:
        for (int i = 0; i < rules.operand_counts[opcode - 1]; i++)
            reader_varint(program);
    }
    return STEP_NO_ROW;
}

/* Ends the addresses of the last checkpoint. */
static int close_checkpoint(struct line_table *table, uint64_t end)
{
    size_t last = table->checkpoints.count - 1;
    return range_index_add(&table->index, table->checkpoints.items[last].row.address, end, last);
}

/* A sequence is a run of rows for contiguous code. */
static int index_sequence(struct line_table *table, struct reader *rest)
{
    struct reader program = *rest;
    struct line_rules rules = table->rules;
    struct line_row row = {.file = 1, .line = 1};
    bool has_begun = false, is_dropped = false;
    size_t due = SIZE_MAX; /* a checkpoint is taken once no more than this is left */
    uint64_t reached = 0;
    for (enum step step = STEP_NO_ROW; program.left && step != STEP_END_OF_SEQUENCE;) {
        step = run_instruction(rules, &program, &row);
        if (step == STEP_NO_ROW || is_dropped)
            continue;
        if (program.left <= due || row.address < reached || step == STEP_END_OF_SEQUENCE) {
            if (has_begun)
                TRY(close_checkpoint(table, MAX(row.address, reached)));
            is_dropped = address_is_dropped(row.address) || row.address >= UINT64_MAX - 1;
            has_begun = true;
            due = program.left - MIN(program.left, BYTES_BETWEEN_CHECKPOINTS);
            if (step == STEP_ROW)
                TRY(vec_push(&table->checkpoints,
                             (struct line_checkpoint){row, table->program.left - program.left}));
        }
        reached = row.address;
    }
    *rest = program;
    return 0;
}

int line_table_init(struct line_table *table, const struct dwarf_entry *root)
{
    const struct dwarf_unit *unit = root->unit;
    table->build_folder = unit_text(unit, entry_value(root, DW_AT_comp_dir));
    uint64_t offset = entry_number(root, DW_AT_stmt_list, UINT64_MAX);
    return read_header(table, unit, reader_rest(unit_section(unit, DEBUG_LINE), offset));
}

int line_table_index(struct line_table *table)
{
    for (struct reader rest = table->program; rest.left;)
        TRY(index_sequence(table, &rest));
    return range_index_sort(&table->index);
}

void line_table_deinit(struct line_table *table)
{
    vec_deinit(&table->files);
    vec_deinit(&table->checkpoints);
    range_index_deinit(&table->index);
}

/* Of several rows or sequences for one address, the last holds. */
struct line_row line_table_find(const struct line_table *table, uint64_t address)
{
    int last = range_index_greatest(&table->index, address);
    if (last < 0)
        return (struct line_row){0};
    const struct line_checkpoint *start = &table->checkpoints.items[last];
    struct reader program = reader_rest(table->program, start->offset);
    struct line_row found = start->row, row = found;
    while (program.left) {
        enum step step = run_instruction(table->rules, &program, &row);
        if (step == STEP_NO_ROW)
            continue;
        if (step == STEP_END_OF_SEQUENCE || row.address > address || row.address < found.address)
            break;
        found = row;
    }
    return found;
}

/* A file's name is relative to its folder, and that to the build folder. */
static int join_path(const struct line_table *table, const struct line_file *file,
                     struct interner *strings)
{
    const char *folder = file->name[0] == '/' ? NULL : file->folder, *base = table->build_folder;
    if ((folder && folder[0] ? folder : file->name)[0] == '/' || (base && base[0] != '/'))
        base = NULL;
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s%s%s%s%s", base ?: "", base ? "/" : "", folder ?: "",
             folder && folder[0] ? "/" : "", file->name);
    return interner_add(strings, path, strlen(path));
}

int line_table_file(struct line_table *table, uint64_t number, struct interner *strings,
                    const char **path)
{
    struct line_file *file = number < table->files.count ? &table->files.items[number] : NULL;
    if (file && file->name && !file->path) {
        int id = TRY(join_path(table, file, strings));
        file->path = interner_text(strings, id);
    }
    *path = file ? file->path : NULL;
    return 0;
}
