/* Feeds arbitrary bytes to each of our parsers. A fault is a crash, a sanitizer's report, a leak, a
 * hang or a failed REQUIRE; refusing the input is none. Runs from the project's root. */
#pragma once

#include "base/reader.h"
#include "base/vec.h"

#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(#condition, __FILE__, __LINE__))
_Noreturn void fuzz_fail(const char *condition, const char *file, int line);

/* The seeds of fuzz_NAME are in seeds/NAME. */
#define EACH_TARGET(X)                                                                             \
    X(profile)                                                                                     \
    X(chunks)                                                                                      \
    X(perf_data)                                                                                   \
    X(perf_text)                                                                                   \
    X(folded)                                                                                      \
    X(pprof)                                                                                       \
    X(speedscope)                                                                                  \
    X(cpuprofile)                                                                                  \
    X(events)                                                                                      \
    X(gate)                                                                                        \
    X(ring)                                                                                        \
    X(expression)                                                                                  \
    X(code)                                                                                        \
    X(python)                                                                                      \
    X(dwarf)                                                                                       \
    X(jit)                                                                                         \
    X(trust)

typedef void fuzz_target(struct reader input);
#define DECLARE_TARGET(name) fuzz_target fuzz_##name;
EACH_TARGET(DECLARE_TARGET)

/* Exits if there is no such target. */
fuzz_target *fuzz_target_by_name(const char *name);

/* Set when replaying: a target that lets its input pick one use of what it parsed tries all. */
extern bool fuzz_tries_all;

/* Makes these bytes the content of one file in memory, and returns its path. */
const char *fuzz_file(const void *bytes, size_t size);
/* Takes the bytes before the next `separator`, or all that are left, as a string to be freed. */
char *fuzz_take_text(struct reader *input, char separator);
