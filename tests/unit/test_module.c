/* Modules made from copies of this program: whole, cut short and damaged. */
#include <dlfcn.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "unit.h"
#include "unwind/arch/isa.h"
#include "unwind/cfi/expression.h"
#include "unwind/guarded_map.h"
#include "unwind/module_rules.h"
#include "unwind/symbols/elf_file.h"
#include "unwind/walk.h"

enum {
    STACK_BASE = 0x7000000,
    STACK_WORDS = 256,
};

static GElf_Shdr text, tables;
static uint64_t entry;

static int copy_of_self(void)
{
    AUTO_CLOSE int self = OK(open("/proc/self/exe", O_RDONLY));
    int copy = OK(memfd_create("copy", 0));
    OK(sendfile(copy, self, NULL, INT32_MAX));
    return copy;
}

static int find_sections(UNUSED void **state)
{
    AUTO_CLOSE int fd = copy_of_self();
    CLEANUP(cleanup_module) struct module *module = NULL;
    OK(module_open(fd, "/copy", NULL, &module));
    entry = module->image.entry;
    return !elf_file_section(module->image.elf, ".text", &text) ||
           !elf_file_section(module->image.elf, ".eh_frame", &tables);
}

static enum stack_end walk_noise(struct module *module, uint64_t pc, uint64_t *seed)
{
    uint64_t words[STACK_WORDS];
    for (size_t i = 0; i < STACK_WORDS; i++)
        words[i] = random_below(seed, 2) ? text.sh_addr + random_below(seed, text.sh_size)
                                         : STACK_BASE + 8 * random_below(seed, STACK_WORDS);
    struct registers registers = {
        .isa = HOST_ISA, .pc = pc, .known = (uint32_t)random_below(seed, UINT32_MAX)};
    memcpy(registers.values, words, sizeof(registers.values));
    registers.values[HOST_ISA->sp] = STACK_BASE;
    registers.known |= 1U << HOST_ISA->sp;

    CLEANUP(space_deinit) struct space space = {0};
    CLEANUP(walk_deinit) struct walk walk = {0};
    OK(space_map(&space, &(struct mapping){text.sh_addr, text.sh_addr + text.sh_size, 0, module,
                                           MAPPING_FILE, 0, NULL}));
    struct stack_memory memory = {STACK_BASE, (uint8_t *)words, sizeof(words), .is_full = true};
    struct walk_input input = {&space, &registers, &memory, words, STACK_WORDS, false, NULL};
    OK(walk_frame_pointers(&input, &walk));
    OK(walk_dwarf(&input, &walk));
    assert_int_equal(walk.frames.items[0].address, pc);
    assert_in_range(walk.frames.count, 1, STACK_WORDS + 2);
    return walk.end;
}

static void walk_everywhere(struct module *module, uint64_t *seed)
{
    for (int i = 0; i < 40; i++)
        walk_noise(module, text.sh_addr + random_below(seed, text.sh_size), seed);
}

/* Replaces the rule by what its expression gives at this address. */
static void evaluate_plt_rule(uint64_t pc, struct rule *rule)
{
    struct registers registers;
    registers_from_sp_pc(STACK_BASE, pc, &registers);
    Dwarf_Op *ops;
    size_t count;
    struct expression_result cfa;
    assert_int_equal(dwarf_frame_cfa(rule->frame, &ops, &count), 0);
    assert_true(expression_evaluate(
        ops, count, &(struct expression_context){&registers, &(struct stack_memory){0}, 0}, &cfa));
    free(rule->frame);
    *rule = (struct rule){RULE_OFFSETS, .cfa_register = HOST_ISA->sp,
                          .cfa_offset = (int32_t)(cfa.number - STACK_BASE), .return_offset = -8};
}

/* Returns for how many addresses the shortcut gave the rule. */
static size_t compare_with_libdw(const char *path, const char *section, uint64_t stride)
{
    AUTO_CLOSE int fd = OK(open(path, O_RDONLY));
    CLEANUP(cleanup_module) struct module *ours = NULL;
    CLEANUP(cleanup_module) struct module *theirs = NULL;
    OK(module_open(fd, path, NULL, &ours));
    OK(module_open(fd, path, NULL, &theirs));
    theirs->cfi.libdw_only = true;
    GElf_Shdr code;
    assert_non_null(elf_file_section(ours->image.elf, section, &code));
    size_t plain = 0;
    for (uint64_t pc = code.sh_addr; pc < code.sh_addr + code.sh_size; pc += stride) {
        struct cfi_row row, expected;
        bool found = cfi_find(&ours->cfi, pc, &row);
        assert_int_equal(found, cfi_find(&theirs->cfi, pc, &expected));
        if (!found)
            continue;
        if (row.rule.kind == RULE_OFFSETS && expected.rule.kind == RULE_GENERAL)
            evaluate_plt_rule(pc, &expected.rule);
        free(TAKE(row.rule.frame));
        free(TAKE(expected.rule.frame));
        assert_memory_equal(&row.rule, &expected.rule, sizeof(row.rule));
        assert_int_equal(row.end, expected.end);
        assert_in_range(row.start, expected.start, pc);
        bool is_plain = cfi_find_plain(&ours->cfi, pc, &row.rule);
        if (is_plain)
            assert_memory_equal(&row.rule, &expected.rule, sizeof(row.rule));
        plain += is_plain;
    }
    return plain;
}

static void plain_rows_are_those_of_libdw(UNUSED void **state)
{
    assert_true(compare_with_libdw("/proc/self/exe", ".text", HOST_ISA->code_unit) >
                text.sh_size / 8);
    Dl_info libc;
    assert_true(dladdr(stdin, &libc));
    assert_true(compare_with_libdw(libc.dli_fname, ".text", 3UL * HOST_ISA->code_unit) > 10000);
    if (HOST_ISA->machine == EM_X86_64)
        assert_true(compare_with_libdw(libc.dli_fname, ".plt", 1) > 32);
}

static void what_is_not_elf_is_refused(UNUSED void **state)
{
    struct module *module;
    AUTO_CLOSE int fd = OK(memfd_create("text", 0));
    assert_int_equal(module_open(fd, "/empty", NULL, &module), -ENOEXEC);
    OK(write(fd, "\177ELF and no more", 16));
    assert_int_equal(module_open(fd, "/text", NULL, &module), -ENOEXEC);
    assert_string_equal(error_message(), "cannot use '/text': it is not a valid ELF file");
}

static void a_file_may_shrink_after_it_was_opened(UNUSED void **state)
{
    uint64_t seed = 1;
    const uint64_t sizes[] = {0, text.sh_offset + 100, tables.sh_offset + tables.sh_size / 2};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        AUTO_CLOSE int fd = copy_of_self();
        CLEANUP(cleanup_module) struct module *module = NULL;
        OK(module_open(fd, "/copy", NULL, &module));
        OK(ftruncate(fd, (off_t)sizes[i]));
        walk_everywhere(module, &seed);
    }
}

/* Enough rules are learnt first for the code to be read from the map too. */
static void a_file_may_shrink_while_it_is_mapped(UNUSED void **state)
{
    AUTO_CLOSE int fd = copy_of_self();
    CLEANUP(cleanup_module) struct module *module = NULL;
    OK(module_open(fd, "/copy", NULL, &module));
    for (uint64_t offset = 0; offset < 1000; offset++)
        assert_non_null(module_rule(module, text.sh_addr + offset, 0));
    assert_true(module->image.mapped_code > 0);
    assert_false(guarded_map_has_faulted(module->image.map));
    OK(ftruncate(fd, 0));
    uint64_t seed = 4;
    walk_everywhere(module, &seed);
    assert_true(guarded_map_has_faulted(module->image.map));
}

static int allow_maps(void **state)
{
    guarded_maps_allow();
    return find_sections(state);
}

static void damaged_tables_and_headers_do_no_harm(UNUSED void **state)
{
    uint64_t seed = 2;
    for (int round = 0; round < 60; round++) {
        AUTO_CLOSE int fd = copy_of_self();
        for (int i = 0; i < 40; i++) {
            uint8_t byte = (uint8_t)random_below(&seed, 256);
            uint64_t offset = round % 4 || i > 3
                                  ? tables.sh_offset + random_below(&seed, tables.sh_size)
                                  : random_below(&seed, 800);
            OK(pwrite(fd, &byte, 1, (off_t)offset));
        }
        CLEANUP(cleanup_module) struct module *module = NULL;
        if (module_open(fd, "/copy", NULL, &module) == 0)
            walk_everywhere(module, &seed);
    }
}

static void each_end_has_its_cause(UNUSED void **state)
{
    uint64_t seed = 3;
    AUTO_CLOSE int fd = copy_of_self();
    CLEANUP(cleanup_module) struct module *native = NULL, *foreign = NULL;
    OK(module_open(fd, "/copy", NULL, &native));
    assert_int_equal(walk_noise(native, entry + 8, &seed), END_WHOLE);
    assert_int_equal(walk_noise(native, 1, &seed), END_BAD_CALLER);
    assert_int_equal(walk_noise(NULL, entry, &seed), END_NO_FILE);

    OK(pwrite(fd, &(uint16_t){EM_RISCV}, 2, offsetof(Elf64_Ehdr, e_machine)));
    OK(module_open(fd, "/copy", NULL, &foreign));
    assert_int_equal(walk_noise(foreign, entry, &seed), END_FOREIGN_ABI);
}

static void bias_comes_from_the_executable_segment(UNUSED void **state)
{
    /* As lld lays them out: the first page of the file holds parts of all three. */
    GElf_Phdr segments[] = {
        {.p_flags = PF_R, .p_offset = 0, .p_vaddr = 0, .p_filesz = 0x900},
        {.p_flags = PF_R | PF_X, .p_offset = 0x900, .p_vaddr = 0x1900, .p_filesz = 0x100},
        {.p_flags = PF_R | PF_W, .p_offset = 0xa00, .p_vaddr = 0x2a00, .p_filesz = 0x400},
    };
    struct module module = {.image.segments = {segments, COUNT_OF(segments), 0}};
    uint64_t bias;
    assert_true(module_bias(&module, 0x501000, 0x1000, 0, &bias));
    assert_int_equal(bias, 0x500000);
    assert_false(module_bias(&module, 0x501000, 0x1000, 0x1000, &bias));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plain_rows_are_those_of_libdw),
        cmocka_unit_test(what_is_not_elf_is_refused),
        cmocka_unit_test(a_file_may_shrink_after_it_was_opened),
        cmocka_unit_test(damaged_tables_and_headers_do_no_harm),
        cmocka_unit_test(each_end_has_its_cause),
        cmocka_unit_test(bias_comes_from_the_executable_segment),
    };
    const struct CMUnitTest mapped[] = {
        cmocka_unit_test(plain_rows_are_those_of_libdw),
        cmocka_unit_test(a_file_may_shrink_while_it_is_mapped),
        cmocka_unit_test(damaged_tables_and_headers_do_no_harm),
    };
    int failures = cmocka_run_group_tests(tests, find_sections, NULL);
    return failures + cmocka_run_group_tests(mapped, allow_maps, NULL);
}
