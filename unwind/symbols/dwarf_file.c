#include "unwind/symbols/dwarf_file.h"

#include "unwind/symbols/elf_file.h"

static int load(struct dwarf_file *file, const struct debug_search *search)
{
    if (fstat(file->fd, &file->opened) < 0)
        return 0;
    TRY(dwarf_sections_init(&file->sections, file->fd, search->uses_cache ? SECTIONS_CACHED : 0));
    return dwarf_units_init(&file->units, &file->sections.contents,
                            file->shared ? &file->shared->units : NULL);
}

int dwarf_file_init(struct dwarf_file *file, int fd, int root, const struct debug_search *search)
{
    *file = (struct dwarf_file){.fd = fd};
    CLEANUP(cleanup_elf) Elf *elf = elf_file_open(fd, ELF_C_READ);
    AUTO_CLOSE int shared_fd = debug_file_open_shared(elf, fd, root, search);
    if (shared_fd >= 0) {
        file->shared = malloc(sizeof(*file->shared));
        if (!file->shared)
            return error_no_memory();
        *file->shared = (struct dwarf_file){.fd = TAKE_FD(shared_fd), .owns_fd = true};
        TRY(load(file->shared, search));
    }
    return load(file, search);
}

void dwarf_file_deinit(struct dwarf_file *file)
{
    dwarf_units_deinit(&file->units);
    dwarf_sections_deinit(&file->sections);
    if (file->owns_fd)
        cleanup_close(&file->fd);
    if (file->shared)
        dwarf_file_deinit(file->shared);
    free(TAKE(file->shared));
}

bool dwarf_file_has_changed(const struct dwarf_file *file)
{
    struct stat now;
    return fstat(file->fd, &now) < 0 || now.st_size != file->opened.st_size ||
           memcmp(&now.st_mtim, &file->opened.st_mtim, sizeof(now.st_mtim)) != 0 ||
           (file->shared && dwarf_file_has_changed(file->shared));
}

void dwarf_file_trim(const struct dwarf_file *file)
{
    dwarf_sections_trim(&file->sections);
    if (file->shared)
        dwarf_file_trim(file->shared);
}
