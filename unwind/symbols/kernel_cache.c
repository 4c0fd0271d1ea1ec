/* An entry is the number of symbols, the symbols and their text. */
#include "unwind/symbols/kernel_cache.h"

#include "base/files.h"
#include "base/reader.h"

static bool find_key(const struct kallsyms *list, struct cache_key *key)
{
    char boot[64];
    if (file_read_text(boot, sizeof(boot), "/proc/sys/kernel/random/boot_id") <= 0)
        return false;
    *key = cache_key_of("kernel of boot %s, from %s", boot, list->text.items);
    return true;
}

bool kernel_cache_load(const struct kallsyms *list, struct cache_entry *entry,
                       struct kernel_table *table)
{
    struct cache_key key;
    if (!find_key(list, &key) || !cache_load(&key, entry))
        return false;
    struct reader contents = reader_over(entry->bytes, entry->size);
    size_t count = reader_u32(&contents);
    const void *symbols = reader_take(&contents, count * sizeof(struct kernel_symbol));
    if (!count || !contents.left || contents.next[contents.left - 1])
        return false;
    *table = (struct kernel_table){symbols, count, (const char *)contents.next, contents.left,
                                   list->first_address};
    return true;
}

static void add_to_offsets(struct kallsyms *list, uint64_t distance)
{
    for (size_t i = 0; i < list->own_count; i++)
        list->symbols.items[i].offset += distance;
}

int kernel_cache_store(struct kallsyms *list)
{
    struct cache_key key;
    if (!find_key(list, &key) || !cache_is_writable())
        return 0;
    TRY(kallsyms_read_own(list));
    uint32_t count = list->own_count;
    if (!count)
        return 0;
    size_t last_text = list->symbols.items[count - 1].name;
    size_t text_size = last_text + strlen(&list->text.items[last_text]) + 1;
    size_t symbols_size = count * sizeof(struct kernel_symbol);
    CLEANUP(cache_writer_deinit) struct cache_writer writer;
    if (!cache_writer_init(&writer, &key, sizeof(count) + symbols_size + text_size))
        return 0;
    cache_writer_add(&writer, &count, sizeof(count));
    add_to_offsets(list, -list->first_address);
    cache_writer_add(&writer, list->symbols.items, symbols_size);
    add_to_offsets(list, list->first_address);
    cache_writer_add(&writer, list->text.items, text_size);
    cache_writer_commit(&writer);
    return 0;
}
