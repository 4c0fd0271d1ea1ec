#include "unwind/module.h"

#include <elfutils/libdwelf.h>
#include <string.h>

#include "unwind/module_rules.h"

static void finish_opening(struct module *module, const struct debug_search *debug)
{
    module->lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
    module->cfi = (struct cfi){.image = &module->image, .path = module->path, .debug = debug};
    const void *id;
    ssize_t length = dwelf_elf_gnu_build_id(module->image.elf, &id);
    for (ssize_t i = 0; i < length && length <= MAX_BUILD_ID_BYTES; i++)
        sprintf(module->build_id + 2 * i, "%02x", ((const uint8_t *)id)[i]);
}

int module_open(int fd, const char *path, const struct debug_search *debug, struct module **module)
{
    CLEANUP(cleanup_module) struct module *opened = calloc(1, sizeof(*opened));
    if (!opened)
        return error_no_memory();
    opened->path = strdup(path);
    if (!opened->path)
        return error_no_memory();
    TRY(elf_image_init_file(&opened->image, fd, path));
    finish_opening(opened, debug);
    *module = TAKE(opened);
    return 0;
}

int module_open_vdso(struct module **module)
{
    CLEANUP(cleanup_module) struct module *opened = calloc(1, sizeof(*opened));
    if (!opened)
        return error_no_memory();
    TRY(elf_image_init_vdso(&opened->image));
    finish_opening(opened, NULL);
    *module = TAKE(opened);
    return 0;
}

void module_destroy(struct module *module)
{
    if (!module)
        return;
    vec_each(bytes, &module->rules.strings)
        free(((const struct rule *)bytes->text)->frame);
    interner_deinit(&module->rules);
    rule_cache_deinit(&module->cache);
    go_table_deinit(&module->go);
    cfi_deinit(&module->cfi);
    elf_image_deinit(&module->image);
    free(module->path);
    free(module);
}

const char *module_build_id(const struct module *module)
{
    return module->build_id;
}

const struct isa *module_isa(const struct module *module)
{
    return module->image.isa;
}

enum go_support module_go_support(struct module *module)
{
    AUTO_LOCK(&module->lock);
    go_table_open(&module->go, &module->image);
    return module->go.function_count ? GO_KNOWN : module->go.is_present ? GO_UNKNOWN : GO_ABSENT;
}

bool module_bias(const struct module *module, uint64_t start, uint64_t length, uint64_t file_offset,
                 uint64_t *bias)
{
    /* lld and mold let segments share a page of the file, so several may lie in the mapping. */
    uint64_t best = 0;
    vec_each(segment, &module->image.segments) {
        uint64_t from = MAX(segment->p_offset, file_offset);
        uint64_t to = MIN(segment->p_offset + segment->p_filesz, file_offset + length);
        uint64_t score = (to - from) | (segment->p_flags & PF_X ? 1ULL << 63 : 0);
        if (from < to && score > best) {
            best = score;
            *bias = start - file_offset - (segment->p_vaddr - segment->p_offset);
        }
    }
    return best > 0;
}
