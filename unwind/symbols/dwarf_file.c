#include "unwind/symbols/dwarf_file.h"

#include <dwarf.h>
#include <limits.h>
#include <sys/mman.h>

#include "unwind/symbols/dwarf_spill.h"
#include "unwind/symbols/elf_file.h"
#include "unwind/symbols/fault_guard.h"

enum {
    TRIM_ABOVE = 16 << 20,
};

static bool is_needless(const char *section)
{
    static const char *const needed[] = {"info",        "abbrev", "str",    "line",    "line_str",
                                         "str_offsets", "addr",   "ranges", "rnglists"};
    const char *kind = strstr(section, "debug_");
    for (size_t i = 0; kind && i < COUNT_OF(needed); i++)
        if (strcmp(kind + strlen("debug_"), needed[i]) == 0)
            return false;
    /* libdw would follow this link itself, without checking what it finds. */
    return kind || strcmp(section, ".gnu_debugaltlink") == 0;
}

/* libdw passes over sections without contents. Only libelf's copy of the headers changes. */
static void hide_needless_sections(Elf *elf)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (is_needless(elf_file_describe(elf, section, &header))) {
            header.sh_type = SHT_NOBITS;
            gelf_update_shdr(section, &header);
        }
    }
}

static void unmap_file(struct dwarf_file *file)
{
    elf_end(TAKE(file->elf));
    if (file->owns_fd)
        cleanup_close(&file->fd);
}

static void map_file(struct dwarf_file *file, int fd, bool owns_fd)
{
    file->fd = fd;
    file->owns_fd = owns_fd;
    if (fstat(fd, &file->opened) == 0)
        file->elf = elf_file_open(fd, ELF_C_READ_MMAP);
}

static void begin_dwarf(struct dwarf_file *file)
{
    hide_needless_sections(file->elf);
    int inflated = dwarf_spill(file->elf, file->fd);
    if (inflated >= 0) {
        unmap_file(file);
        map_file(file, inflated, true);
    }
    file->dwarf = dwarf_file_begin(file);
}

int dwarf_file_init(struct dwarf_file *file, int fd, int root, const struct debug_search *search)
{
    *file = (struct dwarf_file){0};
    map_file(file, fd, false);
    AUTO_CLOSE int shared_fd = debug_file_open_shared(file->elf, fd, root, search);
    if (shared_fd >= 0) {
        file->shared = calloc(1, sizeof(*file->shared));
        if (!file->shared)
            return error_no_memory();
        map_file(file->shared, TAKE_FD(shared_fd), true);
        begin_dwarf(file->shared);
    }
    begin_dwarf(file);
    return 0;
}

void dwarf_file_deinit(struct dwarf_file *file)
{
    dwarf_end(TAKE(file->dwarf));
    unmap_file(file);
    if (file->shared)
        dwarf_file_deinit(file->shared);
    free(TAKE(file->shared));
}

Dwarf *dwarf_file_begin(const struct dwarf_file *file)
{
    Dwarf *dwarf = file->elf ? dwarf_begin_elf(file->elf, DWARF_C_READ, NULL) : NULL;
    if (!dwarf)
        return NULL;
    dwarf_new_oom_handler(dwarf, fault_guard_abandon);
    if (file->shared && file->shared->dwarf)
        dwarf_setalt(dwarf, file->shared->dwarf);
    return dwarf;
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
    size_t size = 0;
    char *image = file->opened.st_size > TRIM_ABOVE ? elf_rawfile(file->elf, &size) : NULL;
    if (image)
        madvise(image, size, MADV_DONTNEED);
    if (file->shared)
        dwarf_file_trim(file->shared);
}

static bool is_absent_or_regular(const char *folder, const char *subfolder, const char *name)
{
    char path[3 * PATH_MAX];
    if (name[0] == '/')
        snprintf(path, sizeof(path), "%s", name);
    else
        snprintf(path, sizeof(path), "%s%s/%s", subfolder[0] == '/' ? "" : folder, subfolder, name);
    struct stat status;
    return stat(path, &status) < 0 ? errno != ENAMETOOLONG : S_ISREG(status.st_mode);
}

/* libdw opens the .dwo itself, beside this file or in the build's folder, and would wait for ever
 * on a FIFO. It does compare the unit's id. */
static bool is_split_file_safe(const struct dwarf_file *file, Dwarf_Die *unit)
{
    Dwarf_Attribute attribute;
    const char *name = dwarf_formstring(dwarf_attr(unit, DW_AT_dwo_name, &attribute));
    if (!name)
        name = dwarf_formstring(dwarf_attr(unit, DW_AT_GNU_dwo_name, &attribute));
    const char *build_folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
    char descriptor[40], folder[PATH_MAX] = "";
    snprintf(descriptor, sizeof(descriptor), "/proc/thread-self/fd/%d", file->fd);
    if (!name || readlink(descriptor, folder, sizeof(folder) - 1) < 0)
        return false;
    *basename(folder) = '\0';
    return is_absent_or_regular(folder, "", name) &&
           is_absent_or_regular(folder, build_folder ? build_folder : "", name);
}

Dwarf_Die dwarf_file_unit_tree(const struct dwarf_file *file, Dwarf_Die *unit)
{
    uint8_t type = 0;
    Dwarf_Die split = {0};
    dwarf_cu_info(unit->cu, NULL, &type, NULL, NULL, NULL, NULL, NULL);
    if (type == DW_UT_skeleton && is_split_file_safe(file, unit))
        dwarf_cu_info(unit->cu, NULL, NULL, NULL, &split, NULL, NULL, NULL);
    if (!split.addr)
        return *unit;
    dwarf_new_oom_handler(dwarf_cu_getdwarf(split.cu), fault_guard_abandon);
    return split;
}
