#include "unwind/symbols/backend.h"

int symbolizer_create(const struct symbolizer_kind *kind, struct symbolizer **out)
{
    *out = calloc(1, kind->size);
    if (!*out)
        return error_no_memory();
    (*out)->kind = kind;
    return 0;
}

int symbolizer_push(struct symbolizer *symbolizer, uint32_t name, struct symbol_chain *chain)
{
    return vec_push(
        chain, (struct source_location){.function = interner_text(&symbolizer->strings, name)});
}

int symbolizer_lookup(struct symbolizer *symbolizer, uint64_t address, uint64_t time,
                      struct symbol_chain *chain)
{
    chain->count = 0;
    TRY(symbolizer->kind->lookup(symbolizer, address, time, chain));
    symbolizer->has_missed |= !chain->count;
    return 0;
}

void symbolizer_explain(const struct symbolizer *symbolizer, const char **problem,
                        const char **remedy)
{
    *problem = symbolizer->has_missed ? symbolizer->problem : NULL;
    *remedy = symbolizer->has_missed ? symbolizer->remedy : NULL;
}

void symbolizer_destroy(struct symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    symbolizer->kind->deinit(symbolizer);
    interner_deinit(&symbolizer->strings);
    free(symbolizer);
}
