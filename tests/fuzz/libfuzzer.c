/* libFuzzer's way in. FUZZ_TARGET names the target. */
#include "tests/fuzz/fuzz.h"

/* With ASan's 256 MB of freed memory, page faults take half of the time. */
const char *__asan_default_options(void) __attribute__((visibility("default")));
const char *__asan_default_options(void)
{
    return "quarantine_size_mb=16:allocator_release_to_os_interval_ms=-1";
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static fuzz_target *target;
    if (!target)
        target = fuzz_target_by_name(getenv("FUZZ_TARGET") ?: "");
    target(reader_over(bytes, size));
    return 0;
}
