#include "export/ptk/writer.h"

#include <libdeflate.h>

#include "export/bytes.h"
#include "export/ptk/predictor.h"
#include "export/ptk/schema.h"
#include "model/fields.h"

/* Predicting a row takes longer than packing it, and a reader pays as much again. So a table is
 * predicted only if it has no more new rows than this, during a run and after it. */
enum {
    PREDICTED_DURING_RUN = 1 << 13,
    PREDICTED_AFTER_RUN = 1 << 18,
};

struct profile_writer {
    FILE *out;
    size_t written[TABLE_ID_LIMIT];         /* rows of each table */
    int failure;                            /* the code of an append that failed */
    struct libdeflate_compressor *deflater; /* setting one up costs more than a small chunk */
    struct bytes column, plain, stored;
    struct predictor *predictor;
    size_t most_predicted;
};

static int flush(struct profile_writer *writer)
{
    if (fflush(writer->out) != 0 || ferror(writer->out))
        return error_errno("cannot write the profile");
    return 0;
}

static int compress_chunk(struct profile_writer *writer)
{
    struct bytes *plain = &writer->plain, *stored = &writer->stored;
    TRY(vec_reserve(stored, libdeflate_zlib_compress_bound(writer->deflater, plain->count)));
    stored->count = libdeflate_zlib_compress(writer->deflater, plain->items, plain->count,
                                             stored->items, stored->capacity);
    return stored->count ? 0 : error_set(EIO, "cannot compress the profile");
}

/* Writes what is in `plain`, and empties it. */
static int write_chunk(struct profile_writer *writer, uint32_t type)
{
    TRY(compress_chunk(writer));
    struct chunk_header header = {type, writer->stored.count, writer->plain.count, 0};
    header.checksum = chunk_checksum(&header, writer->stored.items);
    writer->plain.count = 0;
    if (fwrite(&header, sizeof(header), 1, writer->out) != 1 ||
        fwrite(writer->stored.items, writer->stored.count, 1, writer->out) != 1)
        return error_errno("cannot write the profile");
    return 0;
}

static uint64_t zigzag(uint64_t difference)
{
    return difference << 1 ^ -(difference >> 63);
}

static int encode_numbers(const struct profile_table *table, const struct profile_column *column,
                          struct rows rows, size_t first, struct bytes *encoded)
{
    uint64_t previous = 0;
    for (size_t id = first; id < rows.count; id++) {
        uint64_t value = column_get(column, rows.items + id * table->row_size);
        uint64_t base = column->coding == CODING_DELTA ? previous : id;
        TRY(bytes_add_varint(encoded,
                             column->coding == CODING_PLAIN ? value : zigzag(value - base)));
        previous = value;
    }
    return 0;
}

static int encode_texts(struct rows rows, size_t first, struct bytes *encoded)
{
    const struct interned *strings = (const struct interned *)rows.items;
    for (size_t id = first; id < rows.count; id++)
        TRY(bytes_add(encoded, strings[id].text, strings[id].length + 1));
    return 0;
}

static int encode_details(const struct profile *profile, size_t first, size_t end,
                          struct bytes *encoded)
{
    for (size_t id = first; id < end; id++) {
        struct details details = details_of(profile, &profile->samples.items[id]);
        TRY(bytes_add_varint(encoded, details.size));
        TRY(bytes_add(encoded, details.bytes, details.size));
    }
    return 0;
}

static int add_column(struct profile_writer *writer, const struct profile_column *column,
                      enum coding coding)
{
    TRY(bytes_add_varint(&writer->plain, column->number));
    TRY(bytes_add_varint(&writer->plain, coding));
    return bytes_add_sized(&writer->plain, &writer->column);
}

static bool is_all_zero(const struct row_range *rows, const struct profile_column *column)
{
    const char *row = table_row(rows->table, rows->profile, rows->first);
    for (size_t id = rows->first; id < rows->end; id++, row += rows->table->row_size)
        if (column_get(column, row))
            return false;
    return true;
}

static int add_predicted_columns(struct profile_writer *writer, const struct row_range *rows)
{
    for (const uint8_t *number = predictor_columns(rows->table->id); *number; number++) {
        column_each(column, rows->table) {
            if (column->number != *number || is_all_zero(rows, column))
                continue;
            writer->column.count = 0;
            struct arithmetic coder = arithmetic_encoder(&writer->column);
            TRY(predictor_code(writer->predictor, rows, column, &coder));
            TRY(arithmetic_finish_encoding(&coder));
            TRY(add_column(writer, column, CODING_PREDICTED));
        }
    }
    return 0;
}

static int write_rows(struct profile_writer *writer, const struct profile *profile,
                      const struct profile_table *table, struct rows rows, size_t first,
                      bool predicts)
{
    TRY(bytes_add_varint(&writer->plain, rows.count - first));
    if (predicts)
        TRY(add_predicted_columns(writer, &(struct row_range){table, profile, first, rows.count}));
    column_each(column, table) {
        if (predicts && strchr((const char *)predictor_columns(table->id), column->number))
            continue;
        if (column->coding == CODING_SIZED && !profile->details.count)
            continue;
        writer->column.count = 0;
        TRY(column->coding == CODING_TEXT ? encode_texts(rows, first, &writer->column)
            : column->coding == CODING_SIZED
                ? encode_details(profile, first, rows.count, &writer->column)
                : encode_numbers(table, column, rows, first, &writer->column));
        TRY(add_column(writer, column, column->coding));
    }
    return write_chunk(writer, table->id);
}

/* The id at which a chunk that starts at `first` ends. Only strings and details can outgrow its
 * size. */
static size_t chunk_end(const struct profile *profile, const struct profile_table *table,
                        struct rows rows, size_t first)
{
    size_t end = MIN(rows.count, first + CHUNK_MAX_ROWS), id = first;
    for (size_t size = 0; id < end && size < CHUNK_MAX_SIZE / 2; id++) {
        if (table->id == TABLE_STRINGS)
            size += profile->strings.strings.items[id].length + 1;
        if (table->id == TABLE_SAMPLES)
            size += details_of(profile, &profile->samples.items[id]).size;
    }
    return id;
}

static int write_new_rows(struct profile_writer *writer, const struct profile *profile,
                          size_t first_sample)
{
    /* Lives come when the run is over, and then no ring is filling up. */
    bool is_over = profile->lives.count > writer->written[TABLE_LIVES];
    size_t most_predicted = is_over ? PREDICTED_AFTER_RUN : writer->most_predicted;
    table_each(table) {
        struct rows rows = table_rows(table, profile), part = rows;
        size_t first = table->id == TABLE_SAMPLES ? first_sample : writer->written[table->id];
        bool predicts = rows.count <= first + most_predicted;
        for (first = MAX(first, table->first_row); first < rows.count; first = part.count) {
            part.count = chunk_end(profile, table, rows, first);
            TRY(write_rows(writer, profile, table, part, first, predicts));
        }
        writer->written[table->id] = rows.count;
    }
    return flush(writer);
}

int profile_writer_create(FILE *out, struct profile_writer **writer)
{
    CLEANUP(cleanup_profile_writer) struct profile_writer *created = calloc(1, sizeof(*created));
    /* The fastest level, since the recorder's rings fill up while it appends. */
    if (!created || !(created->deflater = libdeflate_alloc_compressor(1)))
        return error_no_memory();
    TRY(predictor_create(&created->predictor));
    created->out = out;
    created->most_predicted = PREDICTED_DURING_RUN;
    const uint32_t version = PTK_FORMAT_VERSION;
    fwrite(PTK_MAGIC, PTK_MAGIC_SIZE, 1, out);
    fwrite(&version, sizeof(version), 1, out);
    TRY(flush(created));
    *writer = TAKE(created);
    return 0;
}

static int check_usable(const struct profile_writer *writer)
{
    return writer->failure
               ? error_set(writer->failure, "cannot write the profile: an earlier write failed")
               : 0;
}

int profile_writer_append(struct profile_writer *writer, const struct profile *profile,
                          size_t first_sample)
{
    TRY(check_usable(writer));
    int code = write_new_rows(writer, profile, first_sample);
    writer->failure = MIN(code, 0);
    return code;
}

int profile_writer_finish(struct profile_writer *writer)
{
    TRY(check_usable(writer));
    TRY(write_chunk(writer, CHUNK_END));
    return flush(writer);
}

void profile_writer_destroy(struct profile_writer *writer)
{
    if (!writer)
        return;
    predictor_destroy(writer->predictor);
    libdeflate_free_compressor(writer->deflater);
    vec_deinit(&writer->column);
    vec_deinit(&writer->plain);
    vec_deinit(&writer->stored);
    free(writer);
}

int ptk_write(FILE *out, const struct profile *profile, UNUSED const struct export_options *options)
{
    CLEANUP(cleanup_profile_writer) struct profile_writer *writer = NULL;
    TRY(profile_writer_create(out, &writer));
    writer->most_predicted = PREDICTED_AFTER_RUN;
    if (profile->untimed)
        TRY(write_chunk(writer, CHUNK_UNTIMED));
    TRY(profile_writer_append(writer, profile, 0));
    return profile_writer_finish(writer);
}
