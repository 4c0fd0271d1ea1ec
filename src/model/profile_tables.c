#include "model/profile_tables.h"

#define TABLE(table, vector, first)                                                                \
    .id = (table), .name = #vector, .offset = offsetof(struct profile, vector),                    \
    .row_size = sizeof(*((struct profile *)0)->vector.items), .first_row = (first)
#define FIELD(row, field)                                                                          \
    .name = #field, .offset = offsetof(struct profile_##row, field),                               \
    .size = sizeof(((struct profile_##row *)0)->field)
#define INDEX(map) .index_offset = offsetof(struct profile, map)
#define COLUMNS(...) .columns = {__VA_ARGS__}
#define DELTA .coding = CODING_DELTA
#define STRING .refers_to = TABLE_STRINGS

/* For a new field, add a line with a new number. Older files give it zero. */
const struct profile_table profile_tables[] = {
    {TABLE(TABLE_STRINGS, strings.strings, 1), COLUMNS({1, "text", .coding = CODING_TEXT})},
    {TABLE(TABLE_MODULES, modules, 1), INDEX(module_index),
     COLUMNS({1, FIELD(module, path), STRING}, {2, FIELD(module, build_id), STRING},
             {3, FIELD(module, kind), .enum_count = MODULE_MARKER + 1})},
    {TABLE(TABLE_THREADS, threads, 0),
     COLUMNS({1, FIELD(thread, pid), DELTA}, {2, FIELD(thread, tid), DELTA},
             {3, FIELD(thread, name), STRING},
             {4, FIELD(thread, first), .coding = CODING_OWN_ID, .refers_to = TABLE_THREADS},
             {5, FIELD(thread, creator), .coding = CODING_OWN_ID, .refers_to = TABLE_THREADS})},
    {TABLE(TABLE_COMMANDS, commands, 0),
     COLUMNS({1, FIELD(command, thread), DELTA, .refers_to = TABLE_THREADS},
             {2, FIELD(command, text), STRING})},
    {TABLE(TABLE_EVENTS, events, 0),
     COLUMNS({1, FIELD(event, name), STRING},
             {2, FIELD(event, unit), .enum_count = UNIT_UNKNOWN + 1},
             {3, FIELD(event, role), .enum_count = EVENT_WAIT + 1}, {4, FIELD(event, frequency)},
             {5, FIELD(event, period)})},
    {TABLE(TABLE_FIELDS, fields, 0),
     COLUMNS({1, FIELD(field, event), .refers_to = TABLE_EVENTS}, {2, FIELD(field, name), STRING},
             {3, FIELD(field, kind), .enum_count = FIELD_OTHER + 1},
             {4, FIELD(field, unit), .enum_count = UNIT_UNKNOWN + 1})},
    {TABLE(TABLE_FRAMES, frames, 1), INDEX(frame_index),
     COLUMNS({1, FIELD(frame, address), DELTA},
             {2, FIELD(frame, module), .refers_to = TABLE_MODULES})},
    {TABLE(TABLE_SYMBOLS, symbols, 0),
     COLUMNS({1, FIELD(symbol, frame), DELTA, .refers_to = TABLE_FRAMES}, {2, FIELD(symbol, depth)},
             {3, FIELD(symbol, function), STRING}, {4, FIELD(symbol, file), STRING},
             {5, FIELD(symbol, line)}, {6, FIELD(symbol, start_line)})},
    {TABLE(TABLE_STACKS, stacks, 1), INDEX(stack_index),
     COLUMNS({1, FIELD(stack, parent), .coding = CODING_OWN_ID, .refers_to = TABLE_STACKS},
             {2, FIELD(stack, frame), DELTA, .refers_to = TABLE_FRAMES})},
    {TABLE(TABLE_SAMPLES, samples, 0), INDEX(sum_index),
     COLUMNS({1, FIELD(sample, time), DELTA}, {2, FIELD(sample, weight)},
             {3, FIELD(sample, thread), .refers_to = TABLE_THREADS},
             {4, FIELD(sample, stack), .refers_to = TABLE_STACKS}, {5, FIELD(sample, count)},
             {6, FIELD(sample, event), .refers_to = TABLE_EVENTS}, {7, FIELD(sample, cpu)},
             {8, FIELD(sample, end), .enum_count = END_COUNT},
             {9, FIELD(sample, state), .enum_count = STATE_COUNT}, {10, FIELD(sample, stalled)},
             {11, FIELD(sample, details), .coding = CODING_SIZED},
             {12, FIELD(sample, wake), .enum_count = WAKE_COUNT},
             {13, FIELD(sample, wait_flags), .enum_count = WAIT_FLAGS_LIMIT},
             {14, FIELD(sample, waker), .refers_to = TABLE_THREADS}, {15, FIELD(sample, pooled)},
             {16, FIELD(sample, span)})},
    {TABLE(TABLE_LIVES, lives, 0),
     COLUMNS({1, FIELD(life, thread), DELTA, .refers_to = TABLE_THREADS},
             {2, FIELD(life, start), DELTA}, {3, FIELD(life, end), DELTA}, {4, FIELD(life, kernel)},
             {5, FIELD(life, in_state[STATE_RUNNING])}, {6, FIELD(life, in_state[STATE_WAIT_DISK])},
             {7, FIELD(life, in_state[STATE_WAIT_OTHER])},
             {8, FIELD(life, in_state[STATE_WAIT_UNKNOWN])},
             {9, FIELD(life, in_state[STATE_RUNQUEUE])})},
    {TABLE(TABLE_TRIGGERS, triggers, 0),
     COLUMNS({1, FIELD(trigger, start), DELTA}, {2, FIELD(trigger, end), DELTA},
             {3, FIELD(trigger, tid)}, {4, FIELD(trigger, condition), STRING},
             {5, FIELD(trigger, flags)})},
    {TABLE(TABLE_FACTS, facts, 0),
     COLUMNS({1, FIELD(fact, name), STRING}, {2, FIELD(fact, subject), STRING},
             {3, FIELD(fact, text), STRING}, {4, FIELD(fact, number)})},
    {TABLE(TABLE_READINGS, readings, 0),
     COLUMNS({1, FIELD(reading, time), DELTA}, {2, FIELD(reading, name), STRING},
             {3, FIELD(reading, subject), STRING}, {4, FIELD(reading, value)})},
    {TABLE(TABLE_NOTICES, notices, 0),
     COLUMNS({1, FIELD(notice, kind), .enum_count = NOTICE_INPUT + 1},
             {2, FIELD(notice, message), STRING}, {3, FIELD(notice, remedy), STRING})},
    {0},
};

const struct profile_table *table_by_id(uint32_t id)
{
    table_each(table)
        if (table->id == id)
            return table;
    return NULL;
}

struct rows table_rows(const struct profile_table *table, const struct profile *profile)
{
    struct rows rows;
    memcpy(&rows, (const char *)profile + table->offset, sizeof(rows));
    return rows;
}

int table_resize(const struct profile_table *table, struct profile *profile, size_t count)
{
    struct rows rows = table_rows(table, profile);
    if (count > rows.count)
        TRY(vec_grow_zeroed(&rows.items, &rows.count, &rows.capacity, count, table->row_size));
    rows.count = count;
    memcpy((char *)profile + table->offset, &rows, sizeof(rows));
    return 0;
}

int table_append(const struct profile_table *table, struct profile *profile, const void *rows,
                 size_t count)
{
    size_t first = table_rows(table, profile).count;
    TRY(table_resize(table, profile, first + count));
    memcpy(table_row(table, profile, first), rows, count * table->row_size);
    return (int)first;
}
