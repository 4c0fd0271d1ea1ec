/* tdb's trust files: what is read must be written so that it reads back the same. */
#include "samples/tdb/trust_file.h"
#include "tests/fuzz/fuzz.h"

void fuzz_trust(struct reader input)
{
    CLEANUP(entry_list_deinit) struct entry_list first = {0};
    CLEANUP(entry_list_deinit) struct entry_list second = {0};
    if (trust_file_read(fuzz_file(input.next, input.left), &first) < 0)
        return;
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    REQUIRE(trust_file_write(out, &first) == 0);
    fclose(out);
    REQUIRE(trust_file_read(fuzz_file(text, size), &second) >= 0 && second.count == first.count);
    for (size_t i = 0; i < first.count; i++) {
        const struct entry *a = &first.items[i], *b = &second.items[i];
        REQUIRE(!strcmp(a->path, b->path) && a->size == b->size && !strcmp(a->digest, b->digest));
        puts(a->path);
    }
}
