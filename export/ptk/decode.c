#include "export/ptk/decode.h"

#include "model/fields.h"
#include "model/stack_walk.h"

enum {
    MAX_DEPTH_WITH_INLINES = 10 * PROFILE_MAX_DEPTH
};

/* The rows that one chunk adds. */
struct batch {
    const struct profile_table *table;
    struct profile *profile;
    size_t first, end;
    struct predictor *predictor;
    const uint8_t *predictable; /* the columns that may still come in that coding, ended by 0 */
};

static int bad_row(const struct batch *batch, size_t id, const char *field)
{
    return error_set(EBADMSG, "row %zu of its %s has an invalid %s", id,
                     batch->table->id == TABLE_STRINGS ? "strings" : batch->table->name, field);
}

static int decode_texts(const struct batch *batch, uint64_t coding, struct reader *data)
{
    for (size_t id = batch->first; id < batch->end; id++) {
        const char *text = reader_string(data);
        size_t length = strlen(text);
        if (coding != CODING_TEXT || length > PROFILE_MAX_NAME ||
            (size_t)TRY(interner_add(&batch->profile->strings, text, length)) != id)
            return bad_row(batch, id, "text");
    }
    return 0;
}

static int decode_details(const struct batch *batch, uint64_t coding, struct reader *data)
{
    struct profile_sample *samples = batch->profile->samples.items;
    for (size_t id = batch->first; id < batch->end; id++) {
        size_t size = reader_varint(data);
        struct details details = {reader_take(data, size), size};
        if (coding != CODING_SIZED || data->failed || size > PROFILE_MAX_DETAILS)
            return bad_row(batch, id, "details");
        samples[id].details = TRY(details_add(batch->profile, details));
    }
    return 0;
}

static uint64_t unzigzag(uint64_t value)
{
    return value >> 1 ^ -(value & 1);
}

static int decode_numbers(const struct batch *batch, const struct profile_column *column,
                          uint64_t coding, struct reader *data)
{
    char *rows = table_rows(batch->table, batch->profile).items;
    uint64_t largest = column_largest(column), value = 0;
    for (size_t id = batch->first; id < batch->end; id++) {
        uint64_t stored = reader_varint(data), base = coding == CODING_DELTA ? value : id;
        value = coding == CODING_PLAIN ? stored : base + unzigzag(stored);
        if (coding > CODING_OWN_ID || data->failed || value > largest)
            return bad_row(batch, id, column->name);
        column_set(column, rows + id * batch->table->row_size, value);
    }
    return 0;
}

static int decode_predicted(struct batch *batch, const struct profile_column *column,
                            struct reader data)
{
    const char *place = strchr((const char *)batch->predictable, column->number);
    if (!batch->predictor || !place)
        return bad_row(batch, batch->first, column->name);
    batch->predictable = (const uint8_t *)place + 1;
    struct arithmetic coder = arithmetic_decoder(data);
    struct row_range rows = {batch->table, batch->profile, batch->first, batch->end};
    int code = predictor_code(batch->predictor, &rows, column, &coder);
    if (code == -ERANGE || (code >= 0 && !arithmetic_is_at_end(&coder)))
        return bad_row(batch, batch->first, column->name);
    return code;
}

static int decode_column(struct batch *batch, struct reader *content)
{
    uint64_t number = reader_varint(content), coding = reader_varint(content);
    size_t size = reader_varint(content);
    struct reader data = reader_over(reader_take(content, size), size);
    if (content->failed)
        return bad_row(batch, batch->first, "column");
    column_each(column, batch->table) {
        if (column->number != number)
            continue;
        if (coding == CODING_PREDICTED)
            return decode_predicted(batch, column, data);
        TRY(column->coding == CODING_TEXT    ? decode_texts(batch, coding, &data)
            : column->coding == CODING_SIZED ? decode_details(batch, coding, &data)
                                             : decode_numbers(batch, column, coding, &data));
        return data.left || data.failed ? bad_row(batch, batch->end - 1, column->name) : 0;
    }
    return 0;
}

/* Runs on missing columns too: their zeroes may point into an empty table. */
static int check_range(const struct batch *batch, const struct profile_column *column)
{
    uint64_t limit = column->enum_count;
    if (column->refers_to)
        limit = table_rows(table_by_id(column->refers_to), batch->profile).count;
    else if (!limit)
        return 0;
    const char *rows = table_rows(batch->table, batch->profile).items;
    for (size_t id = batch->first; id < batch->end; id++)
        if (column_get(column, rows + id * batch->table->row_size) >= limit)
            return bad_row(batch, id, column->name);
    return 0;
}

/* A frame's place in the symbols is not stored; it follows from the chains. */
static int link_symbol(const struct batch *batch, size_t id)
{
    const struct profile_symbol *symbol = &batch->profile->symbols.items[id];
    if (symbol->depth &&
        (!id || symbol[-1].frame != symbol->frame || symbol[-1].depth != symbol->depth - 1))
        return bad_row(batch, id, "depth");
    profile_link_symbol(batch->profile, id);
    return 0;
}

static int link_row(const struct batch *batch, size_t id)
{
    const struct profile *profile = batch->profile;
    switch (batch->table->id) {
    case TABLE_THREADS:
        return profile->threads.items[id].first <= id ? 0 : bad_row(batch, id, "first");
    case TABLE_STACKS:
        return profile->stacks.items[id].parent < id ? 0 : bad_row(batch, id, "parent");
    case TABLE_SYMBOLS:
        return link_symbol(batch, id);
    default:
        return 0;
    }
}

int table_decode(const struct profile_table *table, struct reader content,
                 struct predictor *predictor, struct profile *profile)
{
    size_t first = table_rows(table, profile).count, count = reader_varint(&content);
    struct batch batch = {table,         profile,   first,
                          first + count, predictor, predictor_columns(table->id)};
    if (!count || count > CHUNK_MAX_ROWS || (!predictor && count > content.left))
        return bad_row(&batch, first, "number of rows");
    if (table->id != TABLE_STRINGS)
        TRY(table_resize(table, profile, batch.end));
    while (content.left)
        TRY(decode_column(&batch, &content));
    if (table_rows(table, profile).count != batch.end)
        return bad_row(&batch, first, "text");
    column_each(column, table)
        TRY(check_range(&batch, column));
    for (size_t id = first; id < batch.end; id++)
        TRY(link_row(&batch, id));
    return 0;
}

int tables_check_limits(const struct profile *profile)
{
    if (profile->events.count > PROFILE_MAX_EVENTS)
        return error_set(E2BIG, "it has more than %d events", PROFILE_MAX_EVENTS);
    struct depth {
        uint32_t frames, functions;
    };
    CLEANUP(id_set_deinit) struct id_set junctions = {0};
    TRY(stack_junctions_find(profile, &junctions));
    id_set_rank_all(&junctions);
    struct depth depth = {0};
    AUTO_VEC VEC(struct depth) depths = {0}; /* by junction */
    TRY(vec_push(&depths, depth));
    for (size_t id = 1; id < profile->stacks.count; id++) {
        const struct profile_stack *stack = &profile->stacks.items[id];
        if (!stack_follows_parent(profile, id))
            depth = depths.items[id_set_rank(&junctions, stack->parent)];
        depth.functions += profile->frames.items[stack->frame].symbol_count;
        if (++depth.frames > PROFILE_MAX_DEPTH || depth.functions > MAX_DEPTH_WITH_INLINES)
            return error_set(E2BIG, "a stack has more than %d frames, or %d with inlined ones",
                             PROFILE_MAX_DEPTH, MAX_DEPTH_WITH_INLINES);
        if (id_set_has(&junctions, id))
            TRY(vec_push(&depths, depth));
    }
    return 0;
}
