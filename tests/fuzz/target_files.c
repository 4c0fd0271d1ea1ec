/* What comes from the profiled program: CFI expressions, machine code, Go's table, DWARF and JIT
 * maps. */
#include <fcntl.h>

#include "tests/fuzz/fuzz.h"
#include "unwind/cfi/expression.h"
#include "unwind/infer/infer.h"
#include "unwind/runtimes/go_table.h"
#include "unwind/symbols/dwarf_index.h"
#include "unwind/symbols/elf_file.h"

enum {
    BASE = 0x1000
};

/* A signed byte, or after -128 eight bytes. */
static uint64_t take_operand(struct reader *input)
{
    int8_t small = (int8_t)reader_unsigned(input, 1);
    return small == INT8_MIN ? reader_u64(input) : (uint64_t)(int64_t)small;
}

/* libdw decodes the bytes of an expression, so here each operation is a code and two operands. The
 * input is the stack too. */
void fuzz_expression(struct reader input)
{
    struct stack_memory memory = {BASE, input.next, input.left, .is_full = input.left % 2};
    AUTO_VEC VEC(Dwarf_Op) ops = {0};
    while (input.left) {
        Dwarf_Op op = {.atom = reader_unsigned(&input, 1), .offset = 3 * ops.count};
        op.number = take_operand(&input);
        op.number2 = take_operand(&input);
        REQUIRE(vec_push(&ops, op) >= 0);
    }
    AUTO_FREE Dwarf_Op *exact = ops.count ? malloc(ops.count * sizeof(*exact)) : NULL;
    if (!exact)
        return;
    memcpy(exact, ops.items, ops.count * sizeof(*exact));
    struct registers registers;
    registers_from_sp_pc(BASE, 0x40100b, &registers);
    struct expression_context context = {&registers, &memory, BASE + 16};
    struct expression_result result;
    if (expression_evaluate(exact, ops.count, &context, &result))
        printf("%llx\n", (unsigned long long)result.number);
    else
        REQUIRE(stack_end_is_truncated(result.failure));
}

static void check_rule(const struct isa *isa, const struct rule *rule)
{
    REQUIRE(rule->cfa_register < isa->register_count &&
            !((uint64_t)rule->saved >> isa->register_count));
    printf("rule of kind %d\n", rule->kind);
}

static void follow_code(struct elf_image *image, uint64_t pc, bool after_call)
{
    struct rule rule;
    int32_t size;
    if (infer_from_return(image, pc, after_call, &rule))
        check_rule(image->isa, &rule);
    if (infer_from_prologue(image, pc, after_call, &rule))
        check_rule(image->isa, &rule);
    infer_frame_size(image, BASE, pc, after_call, &size);
}

/* A byte for the address to ask about, then a segment that is read both as machine code and as the
 * functions of a Go table. */
static void read_code(const struct isa *isa, struct reader input)
{
    uint64_t pc = BASE + reader_unsigned(&input, 1), target;
    CLEANUP(elf_image_deinit)
    struct elf_image image = {.fd = -1, .size = input.left, .isa = isa, .entry = BASE};
    image.bytes = malloc(MAX(input.left, 1));
    memcpy(image.bytes, input.next, input.left);
    GElf_Phdr segment = {.p_flags = PF_R | PF_X, .p_vaddr = BASE, .p_filesz = input.left};
    REQUIRE(vec_push(&image.segments, segment) >= 0);
    follow_code(&image, pc, false);
    follow_code(&image, pc, true);
    infer_is_entry(&image, pc);
    infer_call_before(&image, pc, &target);

    struct go_table table = {.is_open = true, .function_count = 2, .code_unit = 1};
    table.text = table.names = table.deltas = table.functions = BASE;
    table.flags_offset = 41;
    struct rule rule;
    if (go_table_find(&table, &image, pc, &rule))
        check_rule(isa, &rule);
}

void fuzz_code(struct reader input)
{
    read_code(&isa_x86_64, input);
    read_code(&isa_aarch64, input);
}

static void look_up_code(struct symbolizer *symbolizer)
{
    static const uint64_t addresses[] = {0, BASE, BASE + 0x18, 2 * BASE, UINT64_MAX};
    AUTO_VEC struct symbol_chain chain = {0};
    for (size_t i = 0; i < COUNT_OF(addresses); i++) {
        for (uint64_t time = 0; time < 300; time += 100) {
            REQUIRE(symbolizer_lookup(symbolizer, addresses[i], time, &chain) >= 0);
            vec_each(location, &chain)
                puts(location->function);
        }
    }
}

/* The file is seen half written, whole, and then written anew. */
void fuzz_jit(struct reader input)
{
    AUTO_CLOSE int fd = open(fuzz_file(input.next, input.left / 2), O_RDONLY | O_CLOEXEC);
    CLEANUP(cleanup_symbolizer) struct symbolizer *symbolizer = NULL;
    REQUIRE(symbolizer_open_jit(fd, &symbolizer) >= 0);
    look_up_code(symbolizer);
    fuzz_file(input.next, input.left);
    look_up_code(symbolizer);
    reader_take(&input, input.left / 2);
    fuzz_file(input.next, input.left);
    look_up_code(symbolizer);
}

void fuzz_dwarf(struct reader input)
{
    const char *path = fuzz_file(input.next, input.left);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    const struct symbolizer_options options = {.inlines = true, .keeps_handlers = true};
    CLEANUP(cleanup_dwarf_index) struct dwarf_index *index = NULL;
    if (elf_file_check(fd, path) < 0)
        return;
    REQUIRE(dwarf_index_create(fd, path, -1, &options, &index) >= 0);
    AUTO_VEC struct symbol_chain chain = {0};
    for (uint64_t address = BASE; address < BASE + 64; address += 3) {
        chain.count = 0;
        REQUIRE(dwarf_index_describe(index, address, &chain) >= 0);
        vec_each(location, &chain)
            puts(location->function);
    }
    REQUIRE(dwarf_index_is_also_inlined(index, BASE) >= 0);
}
