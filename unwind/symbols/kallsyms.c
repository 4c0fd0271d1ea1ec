#include "unwind/symbols/kallsyms.h"

#include <fcntl.h>
#include <string.h>

/* Returns the name's place in the text. Half of all symbols may be the padding before a function,
 * such as __pfx_read before read, so a name shares the end of the one before where it can. */
static int add_name(struct kallsyms *list, const char *name, size_t size)
{
    size_t end = list->text.count;
    if (end >= size && memcmp(&list->text.items[end - size], name, size) == 0)
        return (int)(end - size);
    TRY(vec_reserve(&list->text, end + size));
    memcpy(&list->text.items[end], name, size);
    list->text.count += size;
    return (int)end;
}

/* A line is "ADDRESS TYPE NAME". The address is parsed by hand, since strtoull would take most of
 * the time. */
static int parse_line(struct kallsyms *list, const char *line, const char *end)
{
    uint64_t address = 0;
    for (; *line > ' '; line++)
        address = address << 4 | ((*line & 0xf) + (*line >> 6) * 9);
    if (!address || end - line < 3 || line[1] == 'A' || list->text.count >> KERNEL_TEXT_BITS)
        return 0;
    if (!list->symbols.count)
        list->first_address = address;
    else if (address < vec_last(&list->symbols)->offset)
        list->needs_sorting = true;
    const char *name = line + 3;
    int place = TRY(add_name(list, name, end + 1 - name));
    TRY(vec_push(&list->symbols, (struct kernel_symbol){address, place, line[1] & 0x7f}));
    list->has_modules |= end[-1] == ']';
    if (name[0] == '_' && name[1] == 'e' && strcmp(name, "_etext") == 0 && !list->has_modules &&
        !list->needs_sorting)
        list->own_count = list->symbols.count;
    return 0;
}

static int read_more(struct kallsyms *list)
{
    char *line = list->input, *free_part = line + list->unparsed;
    ssize_t size =
        TEMP_FAILURE_RETRY(read(list->fd, free_part, sizeof(list->input) - list->unparsed));
    if (size <= 0) {
        cleanup_close(&list->fd);
        return 0;
    }
    char *limit = free_part + size;
    for (char *end; (end = memchr(line, '\n', limit - line)); line = end + 1) {
        *end = '\0';
        TRY(parse_line(list, line, end));
    }
    list->unparsed = limit - line;
    memmove(list->input, line, list->unparsed);
    return 0;
}

/* The kernel prints hidden addresses as zero, but a few real symbols at the start of the list are
 * at zero too. */
static int check_addresses(struct kallsyms *list)
{
    enum {
        MOST_READS = 4
    };
    for (int i = 0; i < MOST_READS && list->fd >= 0 && !list->symbols.count; i++)
        TRY(read_more(list));
    if (list->symbols.count)
        return 0;
    return error_remedy(error_set(EPERM, "the kernel hides the addresses of its symbols"),
                        "run as root with kernel.kptr_restrict at most 1, or set "
                        "kernel.kptr_restrict=0 and kernel.perf_event_paranoid=1");
}

int kallsyms_init(struct kallsyms *list, const char *path)
{
    *list = (struct kallsyms){.fd = open(path, O_RDONLY | O_CLOEXEC)};
    if (list->fd < 0)
        return error_remedy(error_errno("cannot read %s", path),
                            "kernel functions are named only by a kernel with CONFIG_KALLSYMS");
    return check_addresses(list);
}

void kallsyms_deinit(struct kallsyms *list)
{
    cleanup_close(&list->fd);
    vec_deinit(&list->text);
    vec_deinit(&list->symbols);
}

static bool may_be_out_of_order(const struct kallsyms *list)
{
    return list->needs_sorting || list->has_modules;
}

static int compare_symbols(const void *a, const void *b)
{
    const struct kernel_symbol *one = a, *other = b;
    return COMPARE(one->offset, other->offset);
}

int kallsyms_read_past(struct kallsyms *list, uint64_t address, struct kernel_table *table)
{
    while (list->fd >= 0 && (may_be_out_of_order(list) || address < list->first_address ||
                             address >= vec_last(&list->symbols)->offset))
        TRY(read_more(list));
    if (EXCHANGE(list->needs_sorting, false)) {
        vec_sort(&list->symbols, compare_symbols);
        list->own_count = 0;
    }
    *table = (struct kernel_table){list->symbols.items, list->symbols.count, list->text.items,
                                   list->text.count, 0};
    return 0;
}

int kallsyms_read_own(struct kallsyms *list)
{
    while (list->fd >= 0 && !list->own_count && !may_be_out_of_order(list))
        TRY(read_more(list));
    return 0;
}

int kallsyms_find(struct kallsyms *list, const char *name, uint64_t *address)
{
    *address = 0;
    for (size_t i = 0; !*address && (i < list->symbols.count || list->fd >= 0);) {
        if (i == list->symbols.count)
            TRY(read_more(list));
        else if (strcmp(&list->text.items[list->symbols.items[i++].name], name) == 0)
            *address = list->symbols.items[i - 1].offset;
    }
    return 0;
}
