/* Prints a symbolizer's chain for each "ADDRESS [TIME]" on stdin, as tab-separated FUNCTION, FILE
 * and LINE, and at the end the problem and the remedy. A line is answered before the next is read.
 *
 * usage: name_addresses elf|symbols|jit|kallsyms|vdso FILE [ROOT] */
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "unwind/symbols/symbolizer.h"

static int open_symbolizer(const char *kind, const char *path, const char *root,
                           struct symbolizer **out)
{
    static struct symbolizer_options options = {.debug.uses_cache = true};
    options.inlines = strcmp(kind, "elf") == 0;
    if (strcmp(kind, "vdso") == 0)
        return symbolizer_open_vdso(&options, out);
    if (strcmp(kind, "kallsyms") == 0)
        return symbolizer_open_kallsyms(path, true, out);
    int fd = open(path, O_RDONLY);
    if (strcmp(kind, "jit") == 0)
        return symbolizer_open_jit(fd, out);
    return symbolizer_open_elf(fd, path, root ? open(root, O_PATH) : -1, &options, out);
}

static int run(char **argv)
{
    CLEANUP(cleanup_symbolizer) struct symbolizer *symbolizer = NULL;
    TRY(open_symbolizer(argv[1], argv[2], argv[3], &symbolizer));
    AUTO_VEC struct symbol_chain chain = {0};
    for (char line[64], *rest; fgets(line, sizeof(line), stdin);) {
        uint64_t address = strtoull(line, &rest, 16);
        TRY(symbolizer_lookup(symbolizer, address, strtoull(rest, NULL, 10), &chain));
        vec_each(place, &chain)
            printf("%s\t%s\t%" PRIu32 "\t", place->function, place->file ? place->file : "",
                   place->line);
        putchar('\n');
        fflush(stdout);
    }
    const char *problem, *remedy;
    symbolizer_explain(symbolizer, &problem, &remedy);
    if (problem)
        fprintf(stderr, "%s\n%s\n", problem, remedy);
    return 0;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    if (run(argv) == 0)
        return 0;
    fprintf(stderr, "%s\n%s\n", error_message(), error_remedy_text());
    return 1;
}
