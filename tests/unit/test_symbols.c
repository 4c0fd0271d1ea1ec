#include <signal.h>
#include <string.h>
#include <sys/mman.h>

#include "tests/unit/unit.h"
#include "unwind/symbols/fault_guard.h"
#include "unwind/symbols/names.h"
#include "unwind/symbols/range_index.h"

static void assert_readable(const char *symbol, const char *expected)
{
    CLEANUP(interner_deinit) struct interner names = {0};
    int name = OK(name_add_readable(&names, symbol));
    assert_string_equal(interner_text(&names, name), expected);
}

static void test_readable_names(UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"", ""},
        {"memcpy@@GLIBC_2.14", "memcpy"},
        {"parse.cold", "parse"},
        {"parse.cold.3", "parse"},
        {"parse.part.0.isra.0.cold", "parse"},
        {"parse.constprop.12.lto_priv.0", "parse"},
        {"parse.__uniq.1234.llvm.5678", "parse"},
        {"main._omp_fn.0", "main._omp_fn.0"},
        {"main._omp_fn.0.cold", "main._omp_fn.0"},
        {"nested.1", "nested.1"},
        {".cold", ".cold"},
        {"_ZN3geo3BoxIiE4fillEPKc.isra.0", "geo::Box<int>::fill"},
        {"_ZNK3geo3BoxclEv@@V1", "geo::Box::operator()"},
        {"_ZN12_GLOBAL__N_14spinEl", "(anonymous namespace)::spin"},
        {"_ZN4core3ptr13drop_in_place17h0123456789abcdefE.llvm.77", "core::ptr::drop_in_place"},
        {"_ZN1a28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE", "a::{{closure}}"},
        {"_RNvNtCs1234_6shapes8geometry7measure", "shapes::geometry::measure"},
        {"_Znonsense", "_Znonsense"},
        {"_D4shop__T4CartTlZQi5totalMFNbNilZv", "shop.Cart!(long).Cart.total"},
        {"_D4shop4Cart5totalMxFlZ5innerFiZl.part.0", "shop.Cart.total.inner"},
        {"_Dmain", "D main"},
        {"_DYNAMIC", "_DYNAMIC"},
        {"camlStdlib__List__length_aux_84", "Stdlib.List.length_aux"},
        {"camlStdlib__List.length_aux_84", "Stdlib.List.length_aux"},
        {"camlShop.entry", "Shop.entry"},
        {"camlShop__fun_164", "Shop.fun_164"},
        {"camlShop__$2b$2b_149", "Shop.++"},
        {"camlShop__type__12", "Shop.type_"},
        {"caml_alloc_small", "caml_alloc_small"},
        {"camlCase_2", "camlCase_2"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_readable(cases[i][0], cases[i][1]);
}

static void test_long_names_are_demangled(UNUSED void **state)
{
    char part[1501] = "", symbol[1600], expected[1600];
    memset(part, 'x', sizeof(part) - 1);
    snprintf(symbol, sizeof(symbol), "_ZN1a1500%sEv", part);
    snprintf(expected, sizeof(expected), "a::%s", part);
    assert_readable(symbol, expected);
}

/* Each template argument is a pair of the one before. */
static void test_a_name_that_doubles_stays_mangled(UNUSED void **state)
{
    char symbol[512] = "_Z1fI1pIiiE";
    for (const char *last = "123456789ABCDEFGHIJKLMNOPQRSTUVW"; *last; last++)
        sprintf(symbol + strlen(symbol), "S0_IS%c_S%c_E", *last, *last);
    sprintf(symbol + strlen(symbol), "Evv");
    assert_readable(symbol, symbol);
}

/* Each parameter is an associative array from the one before to itself. */
static void test_a_d_name_that_doubles_stays_mangled(UNUSED void **state)
{
    char symbol[512] = "_D1fFHiiHQeQg";
    assert_readable("_D1fFHiiHQeQgHQgQiZv", "f");
    for (int i = 0; i < 60; i++)
        sprintf(symbol + strlen(symbol), "HQgQi");
    sprintf(symbol + strlen(symbol), "Zv");
    assert_readable(symbol, symbol);
}

static void test_ranges_match_a_plain_search(UNUSED void **state)
{
    uint64_t seed = 1, base = 0x7ffffffff000, span = 1 << 20;
    CLEANUP(range_index_deinit) struct range_index index = {0};
    struct range ranges[2000];
    for (uint32_t i = 0; i < COUNT_OF(ranges); i++) {
        uint64_t start = base + random_below(&seed, span);
        ranges[i] = (struct range){start, random_below(&seed, i % 100 ? 300 : 90000), i};
        OK(range_index_add(&index, start, start + ranges[i].size, i));
    }
    OK(range_index_sort(&index));
    for (int round = 0; round < 2000; round++) {
        uint64_t address = base + random_below(&seed, span), expected = 0, found = 0;
        for (size_t i = 0; i < COUNT_OF(ranges); i++)
            expected += address - ranges[i].start < ranges[i].size ? hash_mix(i, 0) : 0;
        for (const struct range *range = NULL; (range = range_index_next(&index, address, range));)
            found += hash_mix(range->value, 0);
        assert_int_equal(found, expected);
    }
}

static int run_out_of_memory(UNUSED void *context)
{
    return error_no_memory();
}

static void test_failed_work_is_discarded(UNUSED void **state)
{
    bool has_faulted;
    assert_int_equal(fault_guard_run(run_out_of_memory, NULL, &has_faulted), -ENOMEM);
    assert_true(has_faulted);
}

static int read_byte(void *byte)
{
    return *(volatile char *)byte;
}

static void test_a_cut_mapping_reads_as_zeros_on_guard(UNUSED void **state)
{
    AUTO_CLOSE int fd = OK(memfd_create("cut", MFD_CLOEXEC));
    OK(write(fd, "x", 1));
    char *bytes = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0);
    struct sigaction before, after;
    sigaction(SIGBUS, NULL, &before);
    fault_guard_retain();
    for (int is_cut = 0; is_cut < 2; is_cut++) {
        OK(ftruncate(fd, !is_cut));
        bool has_faulted;
        assert_int_equal(fault_guard_run(read_byte, bytes, &has_faulted), is_cut ? 0 : 'x');
        assert_int_equal(has_faulted, is_cut);
    }
    fault_guard_release();
    sigaction(SIGBUS, NULL, &after);
    assert_ptr_equal(after.sa_handler, before.sa_handler);
    munmap(bytes, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_readable_names),
        cmocka_unit_test(test_long_names_are_demangled),
        cmocka_unit_test(test_a_name_that_doubles_stays_mangled),
        cmocka_unit_test(test_a_d_name_that_doubles_stays_mangled),
        cmocka_unit_test(test_ranges_match_a_plain_search),
        cmocka_unit_test(test_failed_work_is_discarded),
        cmocka_unit_test(test_a_cut_mapping_reads_as_zeros_on_guard),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
