/* Names kernel addresses from /proc/kallsyms, or from what the disk cache kept of it. */
#include <string.h>

#include "unwind/symbols/backend.h"
#include "unwind/symbols/fault_guard.h"
#include "unwind/symbols/kernel_cache.h"
#include "unwind/symbols/names.h"

enum {
    /* The list has no sizes. A function ends at the next symbol, or at the latest after this. */
    MAX_FUNCTION = 256 << 10,
    /* A module's last symbol may be followed by code that was loaded later or is not listed. */
    MAX_LAST_FUNCTION = 4 << 10,
};

struct kernel_symbolizer {
    struct symbolizer base;
    struct kallsyms list;
    bool uses_cache, has_tried_cache;
    struct cache_entry entry;
    struct kernel_table cached; /* empty unless it is in `entry` */
    /* For a recording from another boot: how far the kernel has moved since. Modules move too, each
     * by a distance of its own. */
    uint64_t shift;
    bool ignores_modules;
};

static const char *module_of(const struct kernel_table *table, size_t index)
{
    return strchrnul(kernel_table_name(table, index), '\t');
}

static size_t count_up_to(const struct kernel_table *table, uint64_t offset)
{
    size_t low = 0, high = table->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (table->symbols[middle].offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Symbols such as _etext and __sched_text_start mark the edges of sections. */
static bool is_function(char type, const char *name)
{
    static const char *const marks[] = {"_text", "_stext", "_etext", "_sinittext", "_einittext"};
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (strcmp(name, marks[i]) == 0)
            return false;
    if (strncmp(name, "__", 2) == 0 && (strstr(name, "_text_start") || strstr(name, "_text_end")))
        return false;
    return strchr("TtWw", type) && name[0] != '$';
}

/* The best name of the last of the first `count` symbols, or NULL. */
static const char *best_name(const struct kernel_table *table, size_t count)
{
    const struct kernel_symbol *symbols = table->symbols;
    struct alias best = {0};
    for (size_t i = count; i-- && symbols[i].offset == symbols[count - 1].offset;) {
        char type = (char)symbols[i].type;
        struct alias alias = {kernel_table_name(table, i), type == 'T'   ? BINDING_GLOBAL
                                                           : type == 'W' ? BINDING_WEAK
                                                                         : BINDING_LOCAL};
        if (is_function(type, alias.name) && alias_is_better(alias, best))
            best = alias;
    }
    return best.name;
}

struct lookup {
    struct kernel_symbolizer *self;
    uint64_t address;
    struct symbol_chain *chain;
};

static int name_from(const struct kernel_table *table, const struct lookup *lookup)
{
    struct symbolizer *base = &lookup->self->base;
    size_t count = count_up_to(table, lookup->address - table->origin);
    const char *symbol = best_name(table, count);
    if (!symbol || (lookup->self->ignores_modules && *module_of(table, count - 1)))
        return 0;
    bool is_last =
        count == table->count || strcmp(module_of(table, count - 1), module_of(table, count)) != 0;
    uint64_t offset = lookup->address - table->origin - table->symbols[count - 1].offset;
    if (offset >= (is_last ? MAX_LAST_FUNCTION : MAX_FUNCTION))
        return 0;
    char bare[1024];
    snprintf(bare, sizeof(bare), "%.*s", (int)strcspn(symbol, "\t"), symbol);
    int name = TRY(name_add_readable(&base->strings, bare));
    return symbolizer_push(base, name, lookup->chain);
}

/* Returns whether the cache covers the address. */
static int name_from_cache(void *context)
{
    const struct lookup *lookup = context;
    struct kernel_symbolizer *self = lookup->self;
    const struct kernel_table *table = &self->cached;
    if (!EXCHANGE(self->has_tried_cache, true) &&
        !kernel_cache_load(&self->list, &self->entry, &self->cached))
        TRY(kernel_cache_store(&self->list));
    if (!table->count || lookup->address - table->origin >= table->symbols[table->count - 1].offset)
        return false;
    TRY(name_from(table, lookup));
    return true;
}

static int kernel_lookup(struct symbolizer *base, uint64_t address, UNUSED uint64_t time,
                         struct symbol_chain *chain)
{
    struct kernel_symbolizer *self = (struct kernel_symbolizer *)base;
    struct lookup lookup = {self, address + self->shift, chain};
    if (self->uses_cache && (self->cached.count || !self->has_tried_cache)) {
        bool was_cut;
        bool is_covered = TRY(fault_guard_run(name_from_cache, &lookup, &was_cut));
        if (was_cut)
            self->cached.count = chain->count = 0;
        else if (is_covered)
            return 0;
    }
    struct kernel_table table;
    TRY(kallsyms_read_past(&self->list, lookup.address, &table));
    return name_from(&table, &lookup);
}

static void kernel_deinit(struct symbolizer *base)
{
    struct kernel_symbolizer *self = (struct kernel_symbolizer *)base;
    kallsyms_deinit(&self->list);
    cache_entry_deinit(&self->entry);
    if (self->uses_cache)
        fault_guard_release();
}

int symbolizer_open_kallsyms(const char *path, bool uses_cache, struct symbolizer **out)
{
    static const struct symbolizer_kind kind = {sizeof(struct kernel_symbolizer), kernel_lookup,
                                                kernel_deinit};
    CLEANUP(cleanup_symbolizer) struct symbolizer *base = NULL;
    TRY(symbolizer_create(&kind, &base));
    struct kernel_symbolizer *self = (struct kernel_symbolizer *)base;
    TRY(kallsyms_init(&self->list, path));
    self->uses_cache = uses_cache;
    if (uses_cache)
        fault_guard_retain();
    base->problem = "/proc/kallsyms does not list some of the code that ran";
    base->remedy = "load modules before recording; for BPF, set net.core.bpf_jit_kallsyms=1";
    *out = TAKE(base);
    return 0;
}

int symbolizer_open_kernel(bool uses_cache, struct symbolizer **out)
{
    return symbolizer_open_kallsyms("/proc/kallsyms", uses_cache, out);
}

int symbolizer_open_recorded_kernel(const char *path, bool uses_cache,
                                    const struct kernel_placement *placement,
                                    struct symbolizer **out)
{
    CLEANUP(cleanup_symbolizer) struct symbolizer *base = NULL;
    TRY(symbolizer_open_kallsyms(path, uses_cache, &base));
    struct kernel_symbolizer *self = (struct kernel_symbolizer *)base;
    uint64_t address;
    TRY(kallsyms_find(&self->list, placement->symbol, &address));
    self->shift = address - placement->address;
    if (!address || (self->shift && !placement->may_have_moved))
        return error_remedy(
            error_set(ESTALE,
                      "the recording is from another boot, and has no build id for its kernel"),
            "record with 'perf record --buildid-mmap'");
    self->ignores_modules = self->shift || !placement->has_same_modules;
    if (self->ignores_modules) {
        base->problem =
            "the code of modules and BPF programs is named only in the boot that was recorded";
        base->remedy =
            "convert the recording before a restart, with 'ptk export perf.data -o FILE.ptk'";
    }
    *out = TAKE(base);
    return 0;
}
