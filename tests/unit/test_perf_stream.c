/* The records of a perf.data file that is mapped. */
#include <sys/mman.h>

#include "session/perf_data/stream.h"
#include "tests/unit/unit.h"
#include "unwind/guarded_map.h"

static void a_file_may_be_cut_short_while_it_is_read(UNUSED void **state)
{
    enum {
        RECORDS = 40,
        RECORD_BYTES = 16 << 10,
    };
    guarded_maps_allow();
    AUTO_CLOSE int fd = OK(memfd_create("perf.data", 0));
    static struct perf_event_header words[RECORD_BYTES / sizeof(struct perf_event_header)];
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = (struct perf_event_header){PERF_RECORD_SAMPLE, 0, RECORD_BYTES};
    for (int i = 0; i < RECORDS; i++)
        assert_int_equal(write(fd, words, sizeof(words)), sizeof(words));

    struct perf_stream *stream;
    struct raw_record record, next;
    OK(perf_stream_from_file(fd, 0, RECORDS * sizeof(words), &stream));
    assert_int_equal(perf_stream_next(stream, &record), 1);
    assert_true(record.is_lasting && record.body[0] == PERF_RECORD_SAMPLE);
    assert_null(perf_stream_defect(stream));
    OK(ftruncate(fd, 0));
    assert_int_equal(perf_stream_next(stream, &next), 0);
    assert_int_equal(record.body[0], 0);
    assert_string_equal(perf_stream_defect(stream), "cut short");
    perf_stream_destroy(stream);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_file_may_be_cut_short_while_it_is_read)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
