#include "unwind/symbols/range_index.h"

#include <string.h>

enum {
    RANGES_PER_BLOCK = 4,
    DIGIT_BITS = 9,
    DIGIT_MASK = (1 << DIGIT_BITS) - 1,
};

int range_index_add(struct range_index *index, uint64_t start, uint64_t end, uint32_t value)
{
    if (end <= start || end - start > UINT32_MAX)
        return 0;
    return vec_push(&index->ranges, (struct range){start, end - start, value});
}

static void sort_by_digit(const struct range *from, size_t count, unsigned shift, struct range *to)
{
    uint32_t places[DIGIT_MASK + 2] = {0};
    for (size_t i = 0; i < count; i++)
        places[(from[i].start >> shift & DIGIT_MASK) + 1]++;
    for (size_t digit = 1; digit <= DIGIT_MASK; digit++)
        places[digit] += places[digit - 1];
    for (size_t i = 0; i < count; i++)
        to[places[from[i].start >> shift & DIGIT_MASK]++] = from[i];
}

/* This is a radix sort. With qsort, sorting would be most of the cost of loading a symbol table. */
static int sort_by_start(struct range *ranges, size_t count)
{
    uint64_t varying_bits = 0;
    bool is_sorted = true;
    for (size_t i = 1; i < count; i++) {
        varying_bits |= ranges[i].start ^ ranges[0].start;
        is_sorted &= ranges[i - 1].start <= ranges[i].start;
    }
    if (is_sorted)
        return 0;
    AUTO_FREE struct range *spare = calloc(count, sizeof(*spare));
    if (!spare)
        return error_no_memory();
    struct range *from = ranges;
    for (unsigned shift = 0; shift < 64 && varying_bits >> shift; shift += DIGIT_BITS) {
        struct range *to = from == ranges ? spare : ranges;
        sort_by_digit(from, count, shift, to);
        from = to;
    }
    if (from != ranges)
        memcpy(ranges, from, count * sizeof(*ranges));
    return 0;
}

static int fill_blocks(struct range_index *index)
{
    const struct range *ranges = index->ranges.items;
    size_t count = index->ranges.count;
    uint64_t span = ranges[count - 1].start - ranges[0].start;
    for (index->block_bits = 0; span >> index->block_bits > count / RANGES_PER_BLOCK + 1;)
        index->block_bits++;
    index->blocks.count = 0;
    TRY(vec_reserve(&index->blocks, (span >> index->block_bits) + 2));
    for (size_t i = 0; i < count; i++)
        while (index->blocks.count <= (ranges[i].start - ranges[0].start) >> index->block_bits)
            index->blocks.items[index->blocks.count++] = i;
    return vec_push(&index->blocks, count);
}

int range_index_sort(struct range_index *index)
{
    struct range *ranges = index->ranges.items;
    size_t count = index->ranges.count;
    free(TAKE(index->reach));
    if (!count)
        return 0;
    TRY(sort_by_start(ranges, count));
    TRY(fill_blocks(index));
    index->reach = malloc(count * sizeof(*index->reach));
    if (!index->reach)
        return error_no_memory();
    uint64_t reach = 0;
    for (size_t i = 0; i < count; i++)
        index->reach[i] = reach = MAX(reach, ranges[i].start + ranges[i].size);
    return 0;
}

void range_index_deinit(struct range_index *index)
{
    vec_deinit(&index->ranges);
    vec_deinit(&index->blocks);
    free(TAKE(index->reach));
}

static size_t count_up_to(const struct range_index *index, uint64_t address)
{
    if (!index->reach || address < index->ranges.items[0].start)
        return 0;
    uint64_t block = (address - index->ranges.items[0].start) >> index->block_bits;
    if (block >= index->blocks.count - 1)
        return index->ranges.count;
    size_t low = index->blocks.items[block], high = index->blocks.items[block + 1];
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (index->ranges.items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct range *range_index_floor(const struct range_index *index, uint64_t address)
{
    size_t count = count_up_to(index, address);
    return count ? &index->ranges.items[count - 1] : NULL;
}

const struct range *range_index_next(const struct range_index *index, uint64_t address,
                                     const struct range *previous)
{
    const struct range *ranges = index->ranges.items;
    size_t i = previous ? (size_t)(previous - ranges) : count_up_to(index, address);
    while (i-- && index->reach[i] > address)
        if (address - ranges[i].start < ranges[i].size)
            return &ranges[i];
    return NULL;
}

int range_index_greatest(const struct range_index *index, uint64_t address)
{
    int greatest = -1;
    for (const struct range *range = NULL; (range = range_index_next(index, address, range));)
        greatest = MAX(greatest, (int)range->value);
    return greatest;
}
