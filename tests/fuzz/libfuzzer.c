/* libFuzzer's way in. FUZZ_TARGET names the target. */
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static fuzz_target *target;
    if (!target)
        target = fuzz_target_by_name(getenv("FUZZ_TARGET") ?: "");
    target(reader_over(bytes, size));
    return 0;
}
