#include <string.h>

#include "base/interner.h"
#include "base/reader.h"
#include "base/text.h"
#include "base/units.h"
#include "tests/unit/unit.h"

static void map_agrees_with_an_array(UNUSED void **state)
{
    enum {
        KEYS = 500
    };
    int expected[KEYS];
    memset(expected, -1, sizeof(expected));
    CLEANUP(map_deinit) struct map map = {0};
    uint64_t seed = 1;
    for (int step = 0; step < 50000; step++) {
        uint64_t key = random_below(&seed, KEYS);
        assert_int_equal(map_get(&map, key / 2, key % 2), expected[key]);
        if (random_below(&seed, 2)) {
            expected[key] = OK(map_put(&map, key / 2, key % 2, step));
        } else {
            map_remove(&map, key / 2, key % 2);
            expected[key] = -1;
        }
    }
}

static void equal_strings_share_an_id(UNUSED void **state)
{
    CLEANUP(interner_deinit) struct interner interner = {0};
    for (int i = 0; i < 2000; i++) {
        char text[32];
        int length = snprintf(text, sizeof(text), "%0*d", i % 1000 % 20, i % 1000);
        assert_int_equal(interner_add(&interner, text, length), i % 1000);
        assert_string_equal(interner_text(&interner, i % 1000), text);
    }
    assert_int_equal(interner_find(&interner, "absent", 6), -1);
}

static void reader_stops_at_its_end(UNUSED void **state)
{
    struct reader reader = reader_over("\xac\x02xy", 4);
    assert_int_equal(reader_varint(&reader), 300);
    assert_false(reader.failed);
    assert_string_equal(reader_string(&reader), "");
    assert_true(reader.failed);
}

static void names_stay_text(UNUSED void **state)
{
    static const struct {
        enum text_syntax syntax;
        const char *raw, *escaped;
    } cases[] = {
        {TEXT_PLAIN, "a\033[2J\n\xff\xc3\xa9", "a\\x1b[2J\\x0a\\xff\xc3\xa9"},
        {TEXT_PLAIN, "\xc2\x9b\xed\xa0\x80\xc3", "\\xc2\\x9b\\xed\\xa0\\x80\\xc3"},
        {TEXT_XML, "<a b='&\"'>", "&#60;a b=&#39;&#38;&#34;&#39;&#62;"},
        {TEXT_MARKDOWN, "a|*b*<i>", "a\\|\\*b\\*&#60;i&#62;"},
        {TEXT_CSV, "=1,\"2\"", "\"'=1,\"\"2\"\"\""},
        {TEXT_SHELL, "it's $x", "'it'\\''s $x'"},
        {TEXT_SHELL, "./a.ptk", "./a.ptk"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *escaped = text_escape(cases[i].syntax, cases[i].raw);
        assert_string_equal(escaped, cases[i].escaped);
    }
}

static void numbers_read_and_print(UNUSED void **state)
{
    uint64_t ns;
    OK(parse_duration("1.5m", &ns));
    assert_int_equal(ns, 90000000000);
    OK(parse_duration("250ms", &ns));
    assert_string_equal(format_duration(ns).text, "250 ms");
    assert_true(parse_duration("nan", &ns) < 0 && parse_duration("-1", &ns) < 0);
    assert_true(parse_unsigned("-1", &ns) < 0 && parse_unsigned("99999999999999999999", &ns) < 0);
    assert_string_equal(format_duration(999999999).text, "1.00 s");
    assert_string_equal(format_count(1234567).text, "1,234,567");
    assert_string_equal(format_bytes(1536).text, "1.5 KiB");
    assert_string_equal(format_share(99999, 100000).text, "99.9%");
    assert_string_equal(format_share(1, 100000).text, "<0.1%");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(map_agrees_with_an_array), cmocka_unit_test(equal_strings_share_an_id),
        cmocka_unit_test(reader_stops_at_its_end),  cmocka_unit_test(names_stay_text),
        cmocka_unit_test(numbers_read_and_print),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
