/* replay TARGET FILE...: runs a target on stored inputs, without libFuzzer. */
#include <sys/stat.h>

#include "tests/fuzz/fuzz.h"

static void replay(fuzz_target *target, const char *path)
{
    fprintf(stderr, "replaying %s\n", path);
    AUTO_FCLOSE FILE *file = fopen(path, "re");
    struct stat status;
    REQUIRE(file && fstat(fileno(file), &status) == 0);
    size_t size = status.st_size;
    AUTO_FREE void *bytes = malloc(MAX(size, 1));
    REQUIRE(bytes && fread(bytes, 1, size, file) == size);
    target(reader_over(bytes, size));
}

int main(int argc, char **argv)
{
    fuzz_target *target = fuzz_target_by_name(argc > 1 ? argv[1] : "");
    fuzz_tries_all = true;
    for (int i = 2; i < argc; i++)
        replay(target, argv[i]);
    return 0;
}
