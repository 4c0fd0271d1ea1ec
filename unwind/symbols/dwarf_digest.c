/* An entry is a series of parts. A part is a header, ranges, and the items that the values of those
 * ranges stand for. */
#include "unwind/symbols/dwarf_digest.h"

#include "unwind/symbols/elf_file.h"

enum {
    /* Reading less DWARF than this is quicker than writing the entry. */
    LEAST_WORK = 256 << 10,
    WORK_PER_UNIT = 256,
    MOST_BYTES = 16 << 20, /* the digest is held in memory */
};

enum part_kind {
    PART_UNITS,
    PART_LINES,
    PART_FUNCTIONS,
};

struct part_header {
    uint64_t unit; /* its offset in .debug_info */
    uint32_t kind, range_count;
    uint64_t items_size;
};

struct part {
    struct part_header header;
    const void *ranges, *items;
};

static bool take_part(struct reader *bytes, struct part *part)
{
    const void *header = reader_take(bytes, sizeof(part->header));
    if (!header)
        return false;
    memcpy(&part->header, header, sizeof(part->header));
    part->ranges = reader_take(bytes, part->header.range_count * sizeof(struct range));
    part->items = reader_take(bytes, part->header.items_size);
    return !bytes->failed;
}

static int append(struct dwarf_digest *digest, const void *bytes, size_t size)
{
    TRY(vec_reserve(&digest->bytes, digest->bytes.count + size));
    if (size)
        memcpy(digest->bytes.items + digest->bytes.count, bytes, size);
    digest->bytes.count += size;
    return 0;
}

static int load(struct dwarf_digest *digest)
{
    CLEANUP(cache_entry_deinit) struct cache_entry entry;
    if (!cache_load(&digest->key, &entry))
        return 0;
    TRY(append(digest, entry.bytes, entry.size));
    struct reader bytes = reader_over(digest->bytes.items, digest->bytes.count);
    struct part part;
    for (size_t place = 0; take_part(&bytes, &part); place = digest->bytes.count - bytes.left)
        TRY(map_put(&digest->places, part.header.unit, part.header.kind, place));
    return 0;
}

int dwarf_digest_init(struct dwarf_digest *digest, const struct dwarf_file *file)
{
    *digest = (struct dwarf_digest){0};
    /* A section is missing if there was no room for it, and what is found then must not last. */
    uint64_t sizes = 0;
    for (int kind = 0; kind < DEBUG_SECTION_COUNT; kind++)
        sizes = hash_mix(sizes, file->sections.contents.sections[kind].left);
    CLEANUP(cleanup_elf) Elf *elf = elf_file_open(file->fd, ELF_C_READ);
    digest->is_kept =
        file->units.list.count && cache_key_of_file(elf_file_build_id(elf).text, &file->opened,
                                                    "digest", sizes, &digest->key);
    return digest->is_kept ? load(digest) : 0;
}

void dwarf_digest_store(const struct dwarf_digest *digest)
{
    if (digest->new_work < LEAST_WORK)
        return;
    CLEANUP(cache_writer_deinit) struct cache_writer writer;
    if (cache_writer_init(&writer, &digest->key, digest->bytes.count) &&
        cache_writer_add(&writer, digest->bytes.items, digest->bytes.count))
        cache_writer_commit(&writer);
}

void dwarf_digest_deinit(struct dwarf_digest *digest)
{
    vec_deinit(&digest->bytes);
    map_deinit(&digest->places);
}

static uint64_t offset_of(const struct dwarf_unit *unit)
{
    return unit->start - unit_section(unit, DEBUG_INFO).next;
}

static bool find_part(const struct dwarf_digest *digest, uint64_t unit, enum part_kind kind,
                      struct part *part)
{
    int place = map_get(&digest->places, unit, kind);
    if (place < 0)
        return false;
    struct reader bytes = reader_over(digest->bytes.items + place, digest->bytes.count - place);
    return take_part(&bytes, part);
}

/* Leaves out a range that stands for none of the `count` items. Returns true or an error. */
static int copy_ranges(const struct part *part, size_t count, struct range_index *index)
{
    TRY(vec_reserve(&index->ranges, part->header.range_count));
    for (size_t i = 0; i < part->header.range_count; i++) {
        struct range range;
        memcpy(&range, (const char *)part->ranges + i * sizeof(range), sizeof(range));
        if (range.value < count)
            TRY(vec_push(&index->ranges, range));
    }
    TRY(range_index_sort(index));
    return true;
}

int dwarf_digest_get_units(const struct dwarf_digest *digest, const struct dwarf_units *units,
                           struct range_index *ranges)
{
    struct part part;
    return find_part(digest, 0, PART_UNITS, &part) ? copy_ranges(&part, units->list.count, ranges)
                                                   : false;
}

int dwarf_digest_get_lines(const struct dwarf_digest *digest, const struct dwarf_unit *unit,
                           struct line_table *lines)
{
    struct part part;
    if (!find_part(digest, offset_of(unit), PART_LINES, &part))
        return false;
    size_t count = part.header.items_size / sizeof(struct line_checkpoint);
    TRY(vec_extend(&lines->checkpoints, count));
    if (count)
        memcpy(lines->checkpoints.items, part.items, count * sizeof(struct line_checkpoint));
    return copy_ranges(&part, count, &lines->index);
}

int dwarf_digest_get_functions(const struct dwarf_digest *digest, struct dwarf_unit *unit,
                               struct scope_list *functions)
{
    struct part part;
    if (!find_part(digest, offset_of(unit), PART_FUNCTIONS, &part))
        return false;
    size_t count = part.header.items_size / sizeof(struct scope);
    functions->unit = unit;
    TRY(vec_extend(&functions->scopes, count));
    if (count)
        memcpy(functions->scopes.items, part.items, count * sizeof(struct scope));
    return copy_ranges(&part, count, &functions->index);
}

/* The part is not looked for again in this run, so it gets no place in the map. */
static int put_part(struct dwarf_digest *digest, struct part_header header,
                    const struct range_index *index, const void *items, size_t work)
{
    size_t ranges_size = index->ranges.count * sizeof(struct range);
    size_t size = digest->bytes.count + sizeof(header) + ranges_size + header.items_size;
    if (!digest->is_kept || size > MOST_BYTES)
        return 0;
    header.range_count = index->ranges.count;
    digest->new_work += work;
    TRY(append(digest, &header, sizeof(header)));
    TRY(append(digest, index->ranges.items, ranges_size));
    return append(digest, items, header.items_size);
}

int dwarf_digest_put_units(struct dwarf_digest *digest, const struct dwarf_units *units,
                           const struct range_index *ranges)
{
    return put_part(digest, (struct part_header){.kind = PART_UNITS}, ranges, NULL,
                    units->list.count * WORK_PER_UNIT);
}

int dwarf_digest_put_lines(struct dwarf_digest *digest, const struct dwarf_unit *unit,
                           const struct line_table *lines)
{
    struct part_header header = {offset_of(unit), PART_LINES,
                                 .items_size =
                                     lines->checkpoints.count * sizeof(struct line_checkpoint)};
    return put_part(digest, header, &lines->index, lines->checkpoints.items, lines->program.left);
}

int dwarf_digest_put_functions(struct dwarf_digest *digest, const struct scope_list *functions)
{
    const struct dwarf_unit *unit = functions->unit;
    struct part_header header = {offset_of(unit), PART_FUNCTIONS,
                                 .items_size = functions->scopes.count * sizeof(struct scope)};
    /* The search for functions skips most of a unit. */
    return put_part(digest, header, &functions->index, functions->scopes.items,
                    (unit->end - unit->start) / 8);
}
