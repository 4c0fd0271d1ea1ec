#include "unwind/cfi/plain.h"

#include <dwarf.h>
#include <elf.h>
#include <stdatomic.h>

enum {
    COLUMN_COUNT = 32,
    MAX_REMEMBERED = 4,
    MAX_OPERAND = 1 << 24, /* with the alignments below, nothing overflows */
    MAX_ALIGNMENT = 8,
    OPERAND_MASK = 0x3f,
    KNOWN_CIES = 8, /* linkers merge equal ones, so a file has only a few */
    ENTRIES_PER_BUCKET = 4,
};

struct state {
    uint32_t cfa_register, cfa_offset;
    uint32_t saved;     /* a bit for each of `offsets` that is valid */
    uint32_t undefined; /* likewise; an undefined return address marks the outermost frame */
    int32_t offsets[COLUMN_COUNT];
};

/* What the entries of many functions have in common. */
struct cie {
    bool is_plain, has_augmentation_data;
    uint8_t encoding;
    int32_t code_alignment, data_alignment;
    struct state initial;
};

struct plain_table {
    const struct isa *isa;
    struct reader frames;
    struct cfi_index index;

    _Atomic size_t cies_claimed;
    _Atomic uint64_t cie_keys[KNOWN_CIES]; /* its offset plus one, once a CIE is filled in */
    struct cie cies[KNOWN_CIES];

    /* A binary search of the whole index would miss the cache at most steps. So the code is cut
     * into equal buckets, and each has the number of entries that start below it. */
    uint64_t lowest;
    unsigned bucket_shift;
    size_t bucket_count;
    uint32_t entries_below[]; /* one more than there are buckets */
};

struct plain_table *plain_table_create(const struct isa *isa, struct reader frames,
                                       struct cfi_index index)
{
    uint64_t lowest = cfi_index_function(&index, 0);
    uint64_t span = cfi_index_function(&index, index.count - 1) - lowest;
    unsigned shift = 0;
    while (shift < 63 && span >> shift > index.count / ENTRIES_PER_BUCKET)
        shift++;
    size_t count = (span >> shift) + 1;
    struct plain_table *table = malloc(sizeof(*table) + (count + 1) * sizeof(uint32_t));
    if (!table)
        return NULL;
    *table = (struct plain_table){
        isa, frames, index, .lowest = lowest, .bucket_shift = shift, .bucket_count = count};
    size_t bucket = 0;
    for (size_t entry = 0; entry < index.count; entry++) {
        uint64_t own = (cfi_index_function(&index, entry) - lowest) >> shift;
        while (bucket <= MIN(own, count))
            table->entries_below[bucket++] = entry;
    }
    while (bucket <= count)
        table->entries_below[bucket++] = index.count;
    return table;
}

void plain_table_destroy(struct plain_table *table)
{
    free(table);
}

struct machine {
    const struct isa *isa;
    const struct cie *cie;
    uint64_t address; /* whose row is wanted */
    struct state now, remembered[MAX_REMEMBERED];
    size_t remembered_count;
};

static inline uint32_t read_operand(struct reader *code)
{
    if (code->left && *code->next < 0x80)
        return reader_unsigned(code, 1);
    uint64_t operand = reader_varint(code);
    code->failed |= operand > MAX_OPERAND;
    return (uint32_t)MIN(operand, MAX_OPERAND);
}

/* Higher columns are registers that no walk needs. */
static uint32_t column_bit(unsigned column)
{
    return column < COLUMN_COUNT ? 1U << column : 0;
}

static inline void set_column(struct state *state, unsigned column, uint32_t saved,
                              uint32_t undefined, int32_t offset)
{
    uint32_t bit = column_bit(column);
    state->saved = (state->saved & ~bit) | (saved & bit);
    state->undefined = (state->undefined & ~bit) | (undefined & bit);
    if (bit)
        state->offsets[column] = offset;
}

/* Linkers describe all the slots of an x86-64 PLT with one expression. It says that from some byte
 * of its 16 on, a slot has pushed one word. Nearly every module has it, and this spares them libdw.
 */
static bool follow_plt_expression(struct machine *machine, struct reader expression)
{
    enum {
        SLOT_BYTES = 16,
        PUSHED_FROM = 6, /* the place of that number in the expression */
    };
    uint8_t usual[] = {DW_OP_breg7, 8,        DW_OP_breg16, 0,         DW_OP_lit15, DW_OP_and,
                       DW_OP_lit0,  DW_OP_ge, DW_OP_lit3,   DW_OP_shl, DW_OP_plus};
    if (machine->isa != &isa_x86_64 || expression.left != sizeof(usual))
        return false;
    usual[PUSHED_FROM] = expression.next[PUSHED_FROM];
    unsigned pushed_from = (unsigned)usual[PUSHED_FROM] - DW_OP_lit0;
    machine->now.cfa_register = X86_64_SP;
    machine->now.cfa_offset = machine->address % SLOT_BYTES >= pushed_from ? 16 : 8;
    return pushed_from < SLOT_BYTES && memcmp(expression.next, usual, sizeof(usual)) == 0;
}

/* Runs one CFI instruction, and returns by how many code units it advances the address. */
static inline __attribute__((always_inline)) uint64_t execute(struct machine *machine,
                                                              struct reader *code)
{
    struct state *now = &machine->now;
    const struct state *initial = &machine->cie->initial;
    unsigned opcode = reader_unsigned(code, 1), operand = opcode & OPERAND_MASK;
    switch (opcode > OPERAND_MASK ? opcode - operand : opcode) {
    case DW_CFA_advance_loc:
        return operand;
    case DW_CFA_advance_loc1:
        return reader_unsigned(code, 1);
    case DW_CFA_advance_loc2:
        return reader_unsigned(code, 2);
    case DW_CFA_advance_loc4:
        return reader_u32(code);
    case DW_CFA_offset:
        set_column(now, operand, UINT32_MAX, 0,
                   (int32_t)read_operand(code) * machine->cie->data_alignment);
        break;
    case DW_CFA_restore:
        set_column(now, operand, initial->saved, initial->undefined,
                   initial->offsets[operand % COLUMN_COUNT]);
        break;
    case DW_CFA_undefined:
        code->failed |= read_operand(code) != machine->isa->return_column;
        set_column(now, machine->isa->return_column, 0, UINT32_MAX, 0);
        break;
    case DW_CFA_def_cfa:
        now->cfa_register = read_operand(code);
        now->cfa_offset = read_operand(code);
        break;
    case DW_CFA_def_cfa_register:
        now->cfa_register = read_operand(code);
        break;
    case DW_CFA_def_cfa_offset:
        now->cfa_offset = read_operand(code);
        break;
    case DW_CFA_def_cfa_expression: {
        size_t size = read_operand(code);
        code->failed |= !follow_plt_expression(machine, reader_part(*code, 0, size));
        reader_take(code, size);
        break;
    }
    case DW_CFA_remember_state:
        code->failed |= machine->remembered_count == MAX_REMEMBERED;
        if (!code->failed)
            machine->remembered[machine->remembered_count++] = *now;
        break;
    case DW_CFA_restore_state:
        code->failed |= !machine->remembered_count;
        if (!code->failed)
            *now = machine->remembered[--machine->remembered_count];
        break;
    case DW_CFA_GNU_args_size:
        reader_varint(code);
        break;
    case DW_CFA_nop:
        break;
    default:
        /* Whether a return address is signed can be ignored, since walks always strip the
         * signature. */
        code->failed |= machine->isa != &isa_aarch64 || opcode != DW_CFA_AARCH64_negate_ra_state;
    }
    return 0;
}

/* Runs the instructions up to the end of the wanted row, and narrows `row` down to it. */
static bool run(struct machine *machine, struct reader code, struct plain_row *row)
{
    uint64_t start = row->start;
    machine->now = machine->cie->initial;
    machine->remembered_count = 0;
    while (code.left && !code.failed) {
        uint64_t next = start + execute(machine, &code) * machine->cie->code_alignment;
        if (next > machine->address) {
            row->end = next;
            break;
        }
        start = next;
    }
    row->start = start;
    return !code.failed;
}

static const unsigned char elf64_ident[EI_NIDENT] = {
    [EI_CLASS] = ELFCLASS64, [EI_DATA] = ELFDATA2LSB};

/* The entry's bytes after its length. A 64-bit length is too large for any table. */
static struct reader entry_at(const struct plain_table *table, uint64_t offset)
{
    struct reader rest = reader_rest(table->frames, offset);
    uint32_t size = reader_u32(&rest);
    return reader_part(rest, 0, size);
}

/* libdw is given a copy, which cannot change while it is read. */
static void read_cie(const struct plain_table *table, uint64_t offset, struct cie *cie)
{
    *cie = (struct cie){.initial.cfa_register = table->isa->register_count};
    uint32_t copy[MAX_CIE_BYTES / sizeof(uint32_t)];
    struct reader body = entry_at(table, offset);
    if (body.failed || body.left > sizeof(copy) - sizeof(*copy))
        return;
    copy[0] = body.left;
    memcpy(&copy[1], body.next, body.left);
    Elf_Data data = {.d_buf = copy, .d_size = sizeof(*copy) + body.left};
    struct cfi_entry common;
    if (!cfi_entries_read_cie(&(struct cfi_entries){elf64_ident, &data, .is_eh = true}, 0, &common))
        return;
    const Dwarf_CIE *found = &common.cie;
    if (strchr(found->augmentation, 'S') ||
        found->return_address_register != table->isa->return_column ||
        !found->code_alignment_factor || found->code_alignment_factor > MAX_ALIGNMENT ||
        found->data_alignment_factor > 0 || found->data_alignment_factor < -MAX_ALIGNMENT)
        return;
    cie->has_augmentation_data = found->augmentation[0] == 'z';
    cie->encoding = common.encoding;
    cie->code_alignment = (int32_t)found->code_alignment_factor;
    cie->data_alignment = (int32_t)found->data_alignment_factor;
    /* Its instructions must neither advance the address nor depend on it. */
    struct machine machine = {.isa = table->isa, .cie = cie};
    struct plain_row row = {0};
    cie->is_plain = run(&machine, common.initial, &row) && !row.end && !machine.remembered_count &&
                    !memchr(common.initial.next, DW_OP_breg16, common.initial.left);
    cie->initial = machine.now;
}

/* Two threads may both store one CIE, which wastes a place at worst. */
static const struct cie *find_cie(struct plain_table *table, uint64_t offset, struct cie *room)
{
    for (size_t i = 0; i < KNOWN_CIES; i++)
        if (atomic_load_explicit(&table->cie_keys[i], memory_order_acquire) == offset + 1)
            return &table->cies[i];
    read_cie(table, offset, room);
    size_t place = table->cies_claimed++;
    if (place < KNOWN_CIES) {
        table->cies[place] = *room;
        table->cie_keys[place] = offset + 1;
    }
    return room;
}

static bool describe(const struct isa *isa, const struct state *state, struct rule *rule)
{
    if (state->undefined) {
        *rule = (struct rule){.kind = RULE_OUTERMOST};
        return true;
    }
    bool saves_return = state->saved >> isa->return_column & 1;
    *rule = (struct rule){.kind = RULE_OFFSETS,
                          .cfa_register = (uint8_t)state->cfa_register,
                          .cfa_offset = (int32_t)state->cfa_offset,
                          .return_in_link = !saves_return,
                          .return_offset = saves_return ? state->offsets[isa->return_column] : 0,
                          .saved = state->saved & isa->callee_saved};
    if ((state->saved & EH_DATA_REGISTERS) == EH_DATA_REGISTERS)
        rule->flags = RULE_EH_RETURN;
    for (uint32_t left = rule->saved; left; left &= left - 1)
        rule->offsets[__builtin_ctz(left)] = state->offsets[__builtin_ctz(left)];
    return state->cfa_register < isa->register_count && !(state->saved >> isa->sp & 1) &&
           (saves_return || isa->link_mask != 0);
}

/* The number of entries that start at or below the address. */
static size_t count_entries_up_to(const struct plain_table *table, uint64_t address)
{
    if (address < table->lowest)
        return 0;
    size_t bucket = MIN((address - table->lowest) >> table->bucket_shift, table->bucket_count - 1);
    return cfi_index_search(&table->index, table->entries_below[bucket],
                            table->entries_below[bucket + 1], address);
}

enum plain_answer plain_table_find(struct plain_table *table, uint64_t address, struct rule *rule,
                                   struct plain_row *row)
{
    size_t count = count_entries_up_to(table, address);
    if (!count)
        return PLAIN_NOT_COVERED;
    uint64_t offset = cfi_index_offset(&table->index, count - 1);
    struct reader entry = entry_at(table, offset);
    uint32_t back = reader_u32(&entry); /* from this field to the CIE */
    if (!back || back > offset + sizeof(uint32_t))
        return PLAIN_ASK_LIBDW;
    struct cie room;
    const struct cie *cie = find_cie(table, offset + sizeof(uint32_t) - back, &room);
    uint64_t size =
        cfi_read_entry_head(elf64_ident, &entry, cie->encoding, cie->has_augmentation_data);
    if (!cie->is_plain || entry.failed || size > INT32_MAX)
        return PLAIN_ASK_LIBDW;
    row->start = cfi_index_function(&table->index, count - 1);
    row->end = row->start + size;
    if (address - row->start >= size)
        return PLAIN_NOT_COVERED;
    struct machine machine;
    machine.isa = table->isa;
    machine.cie = cie;
    machine.address = address;
    return run(&machine, entry, row) && describe(table->isa, &machine.now, rule) ? PLAIN_FOUND
                                                                                 : PLAIN_ASK_LIBDW;
}
