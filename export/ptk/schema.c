#include "export/ptk/schema.h"

#include <string.h>
#include <zlib.h>

#define TABLE(chunk, vector, first)                                                                \
    .type = (chunk), .name = #vector, .offset = offsetof(struct profile, vector),                  \
    .row_size = sizeof(*((struct profile *)0)->vector.items), .first_row = (first)
#define FIELD(row, field)                                                                          \
    .name = #field, .offset = offsetof(struct profile_##row, field),                               \
    .size = sizeof(((struct profile_##row *)0)->field)
#define DELTA .coding = CODING_DELTA
#define STRING .refers_to = CHUNK_STRINGS

/* To store a new field, add a line with a new number. Older files give it zero. */
const struct table ptk_tables[TABLE_COUNT] = {
    {TABLE(CHUNK_STRINGS, strings.strings, 1), .columns = {{1, "text", .coding = CODING_TEXT}}},
    {TABLE(CHUNK_MODULES, modules, 1),
     .columns =
         {
             {1, FIELD(module, path), STRING},
             {2, FIELD(module, build_id), STRING},
             {3, FIELD(module, kind), .enum_count = MODULE_MARKER + 1},
         }},
    {TABLE(CHUNK_THREADS, threads, 0),
     .columns =
         {
             {1, FIELD(thread, pid), DELTA},
             {2, FIELD(thread, tid), DELTA},
             {3, FIELD(thread, name), STRING},
             {4, FIELD(thread, first), .coding = CODING_OWN_ID, .refers_to = CHUNK_THREADS},
         }},
    {TABLE(CHUNK_EVENTS, events, 0),
     .columns =
         {
             {1, FIELD(event, name), STRING},
             {2, FIELD(event, unit), .enum_count = UNIT_UNKNOWN + 1},
             {3, FIELD(event, role), .enum_count = EVENT_WAIT + 1},
             {4, FIELD(event, frequency)},
             {5, FIELD(event, period)},
         }},
    {TABLE(CHUNK_FIELDS, fields, 0),
     .columns =
         {
             {1, FIELD(field, event), .refers_to = CHUNK_EVENTS},
             {2, FIELD(field, name), STRING},
             {3, FIELD(field, kind), .enum_count = FIELD_OTHER + 1},
             {4, FIELD(field, unit), .enum_count = UNIT_UNKNOWN + 1},
         }},
    {TABLE(CHUNK_FRAMES, frames, 1), .columns =
                                         {
                                             {1, FIELD(frame, address), DELTA},
                                             {2, FIELD(frame, module), .refers_to = CHUNK_MODULES},
                                         }},
    {TABLE(CHUNK_SYMBOLS, symbols, 0),
     .columns =
         {
             {1, FIELD(symbol, frame), DELTA, .refers_to = CHUNK_FRAMES},
             {2, FIELD(symbol, depth)},
             {3, FIELD(symbol, function), STRING},
             {4, FIELD(symbol, file), STRING},
             {5, FIELD(symbol, line)},
         }},
    {TABLE(CHUNK_STACKS, stacks, 1),
     .columns =
         {
             {1, FIELD(stack, parent), .coding = CODING_OWN_ID, .refers_to = CHUNK_STACKS},
             {2, FIELD(stack, frame), DELTA, .refers_to = CHUNK_FRAMES},
         }},
    {TABLE(CHUNK_SAMPLES, samples, 0),
     .columns =
         {
             {1, FIELD(sample, time), DELTA},
             {2, FIELD(sample, weight)},
             {3, FIELD(sample, thread), .refers_to = CHUNK_THREADS},
             {4, FIELD(sample, stack), .refers_to = CHUNK_STACKS},
             {5, FIELD(sample, count)},
             {6, FIELD(sample, event), .refers_to = CHUNK_EVENTS},
             {7, FIELD(sample, cpu)},
             {8, FIELD(sample, end), .enum_count = END_COUNT},
             {9, FIELD(sample, state), .enum_count = STATE_COUNT},
             {10, FIELD(sample, stalled)},
             {11, FIELD(sample, details), .coding = CODING_SIZED},
         }},
    {TABLE(CHUNK_LIVES, lives, 0),
     .columns =
         {
             {1, FIELD(life, thread), DELTA, .refers_to = CHUNK_THREADS},
             {2, FIELD(life, start), DELTA},
             {3, FIELD(life, end), DELTA},
             {4, FIELD(life, kernel)},
             {5, FIELD(life, in_state[STATE_RUNNING])},
             {6, FIELD(life, in_state[STATE_WAIT_DISK])},
             {7, FIELD(life, in_state[STATE_WAIT_OTHER])},
             {8, FIELD(life, in_state[STATE_WAIT_UNKNOWN])},
             {9, FIELD(life, in_state[STATE_RUNQUEUE])},
         }},
    {TABLE(CHUNK_FACTS, facts, 0), .columns =
                                       {
                                           {1, FIELD(fact, name), STRING},
                                           {2, FIELD(fact, subject), STRING},
                                           {3, FIELD(fact, text), STRING},
                                           {4, FIELD(fact, number)},
                                       }},
    {TABLE(CHUNK_READINGS, readings, 0), .columns =
                                             {
                                                 {1, FIELD(reading, time), DELTA},
                                                 {2, FIELD(reading, name), STRING},
                                                 {3, FIELD(reading, subject), STRING},
                                                 {4, FIELD(reading, value)},
                                             }},
    {TABLE(CHUNK_NOTICES, notices, 0),
     .columns =
         {
             {1, FIELD(notice, kind), .enum_count = NOTICE_INPUT + 1},
             {2, FIELD(notice, message), STRING},
             {3, FIELD(notice, remedy), STRING},
         }},
};

uint32_t chunk_checksum(const struct chunk_header *header, const void *stored)
{
    uint32_t sum = crc32(0, (const Bytef *)header, offsetof(struct chunk_header, checksum));
    return header->stored_size ? crc32(sum, stored, header->stored_size) : sum;
}

const struct table *table_by_type(uint32_t type)
{
    for (size_t i = 0; i < TABLE_COUNT; i++)
        if (ptk_tables[i].type == type)
            return &ptk_tables[i];
    return NULL;
}

struct rows table_rows(const struct table *table, const struct profile *profile)
{
    struct rows rows;
    memcpy(&rows, (const char *)profile + table->offset, sizeof(rows));
    return rows;
}

int table_grow(const struct table *table, struct profile *profile, size_t count)
{
    struct rows rows = table_rows(table, profile);
    TRY(vec_grow_zeroed(&rows.items, &rows.count, &rows.capacity, rows.count + count,
                        table->row_size));
    memcpy((char *)profile + table->offset, &rows, sizeof(rows));
    return 0;
}
