#include "session/runtimes/python/code.h"

#include <string.h>

#include "base/interner.h"
#include "base/reader.h"

enum {
    LONGEST_STRING = 1024, /* characters; the rest is cut off */
    USUAL_STRING = 64,
    LARGEST_LINE_TABLE = 1 << 20,
    MOST_BYTES = 64 << 20,
    MOST_NAME_KEYS = 1 << 16,
};

struct utf8 {
    size_t size;
    char text[4 * LONGEST_STRING + 1];
};

void python_code_want_header(struct memory_view *view, const struct python_layout *layout,
                             uint64_t address)
{
    memory_view_want(view, address + layout->code_first_line, sizeof(uint32_t));
    memory_view_want(view, address + layout->code_lines, sizeof(uint64_t));
}

void python_code_want_names(struct memory_view *view, const struct python_layout *layout,
                            uint64_t address)
{
    size_t size = layout->string_ascii_size + USUAL_STRING;
    memory_view_want(view, memory_view_word(view, address + layout->code_name), size);
    memory_view_want(view, memory_view_word(view, address + layout->code_file), size);
}

/* A byte of a file name that is not valid UTF-8 is kept by Python as a lone surrogate. */
static void append_character(struct utf8 *string, uint32_t character)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    bool is_escaped_byte = character >= 0xdc80 && character <= 0xdcff;
    if (!character || character > 0x10ffff)
        character = 0xfffd;
    int more =
        is_escaped_byte ? 0 : (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    string->text[string->size++] = (char)(leads[more] | character >> 6 * more);
    while (more--)
        string->text[string->size++] = (char)(0x80 | (character >> 6 * more & 0x3f));
}

static bool read_string(struct memory_view *view, const struct python_layout *layout,
                        uint64_t address, struct utf8 *string)
{
    uint64_t state = memory_view_number(view, address + layout->string_state, sizeof(uint32_t)) >>
                     layout->string_kind_shift;
    size_t width = state & 7;
    bool is_compact = state & 8, is_ascii = state & 16;
    uint64_t length = memory_view_word(view, address + layout->string_length);
    if ((width != 1 && width != 2 && width != 4) || length > INT32_MAX)
        return false;
    uint64_t data = address + layout->string_compact_size;
    if (!is_compact)
        data = memory_view_word(view, data);
    else if (is_ascii)
        data = address + layout->string_ascii_size;
    uint8_t bytes[4 * LONGEST_STRING];
    struct reader characters = reader_over(bytes, MIN(length, LONGEST_STRING) * width);
    if (!memory_view_read(view, data, characters.left, bytes))
        return false;
    string->size = 0;
    for (; width == 1 && characters.left && (int8_t)*characters.next > 0; characters.left--)
        string->text[string->size++] = (char)*characters.next++;
    while (characters.left)
        append_character(string, reader_unsigned(&characters, width));
    string->text[string->size++] = '\0';
    return true;
}

/* A line table that is too large is left out. */
static struct python_code *copy_code(struct memory_view *view, const struct python_layout *layout,
                                     uint64_t lines, const struct utf8 *name,
                                     const struct utf8 *file, size_t *size)
{
    uint64_t lines_size = memory_view_word(view, lines + layout->bytes_size);
    if (lines_size > LARGEST_LINE_TABLE)
        lines_size = 0;
    *size = sizeof(struct python_code) + lines_size + name->size + file->size;
    AUTO_FREE struct python_code *code = calloc(1, *size);
    if (!code || !memory_view_read(view, lines + layout->bytes_data, lines_size, code->lines))
        return NULL;
    code->lines_size = lines_size;
    code->name = memcpy(code->lines + lines_size, name->text, name->size);
    code->file = memcpy(code->lines + lines_size + name->size, file->text, file->size);
    return TAKE(code);
}

const struct python_code *python_codes_read(struct python_codes *codes, struct memory_view *view,
                                            const struct python_layout *layout, uint64_t address)
{
    struct utf8 name, file;
    uint64_t lines = memory_view_word(view, address + layout->code_lines);
    uint32_t first_line =
        memory_view_number(view, address + layout->code_first_line, sizeof(first_line));
    if (!lines ||
        !read_string(view, layout, memory_view_word(view, address + layout->code_name), &name) ||
        !read_string(view, layout, memory_view_word(view, address + layout->code_file), &file))
        return NULL;
    uint64_t names = hash_mix(hash_bytes(name.text, name.size), hash_bytes(file.text, file.size));
    int index = map_get(&codes->by_names, hash_mix(names, lines), first_line);
    if (index >= 0)
        return codes->all.items[index];

    size_t size;
    AUTO_FREE struct python_code *code = copy_code(view, layout, lines, &name, &file, &size);
    if (!code)
        return NULL;
    code->first_line = first_line;
    code->is_internal = strcmp(name.text, "__init__") == 0 && strcmp(file.text, "__init__") == 0;
    uint64_t contents = hash_mix(names, hash_bytes(code->lines, code->lines_size));
    if ((index = map_get(&codes->by_contents, contents, first_line)) < 0) {
        if (codes->bytes + size > MOST_BYTES || (index = vec_push(&codes->all, code)) < 0)
            return NULL;
        code = NULL;
        codes->bytes += size;
        map_put(&codes->by_contents, contents, first_line, index);
    }
    if (codes->by_names.count == MOST_NAME_KEYS)
        map_deinit(&codes->by_names);
    map_put(&codes->by_names, hash_mix(names, lines), first_line, index);
    return codes->all.items[index];
}

void python_codes_deinit(struct python_codes *codes)
{
    vec_each(code, &codes->all)
        free(*code);
    vec_deinit(&codes->all);
    map_deinit(&codes->by_contents);
    map_deinit(&codes->by_names);
}

/* Up to 3.9, each pair of bytes steps the address and then the line. */
static uint32_t line_from_steps(struct reader table, uint32_t line, int32_t offset)
{
    for (int64_t address = 0; table.left >= 2;) {
        if ((address += (int64_t)reader_unsigned(&table, 1)) > offset)
            break;
        line += (int8_t)reader_unsigned(&table, 1);
    }
    return line;
}

/* In 3.10, each pair gives the length of a range and the step to its line. */
static uint32_t line_from_ranges(struct reader table, uint32_t line, int32_t offset)
{
    for (int64_t end = 0; table.left >= 2;) {
        end += (int64_t)reader_unsigned(&table, 1);
        int8_t step = (int8_t)reader_unsigned(&table, 1);
        line += step == INT8_MIN ? 0 : step;
        if (end > offset)
            return step == INT8_MIN ? 0 : line;
    }
    return 0;
}

/* Six bits a byte, lowest first; the lowest bit of the whole is the sign. */
static uint32_t read_line_step(struct reader *table)
{
    uint32_t value = 0, byte = 64;
    for (int shift = 0; byte & 64 && shift < 32; shift += 6)
        value |= ((byte = reader_unsigned(table, 1)) & 63) << shift;
    return value & 1 ? -(value >> 1) : value >> 1;
}

/* From 3.11, only the first byte of an entry has its top bit set. It holds the entry's form and how
 * many two-byte code units the entry covers. */
static uint32_t line_from_locations(struct reader table, uint32_t line, int32_t offset)
{
    enum {
        SAME_LINE = 10, /* and the next two forms step by one and two lines */
        NO_COLUMNS = 13,
        LONG_FORM = 14,
        NO_LOCATION = 15,
    };
    for (int64_t end = 0; table.left;) {
        unsigned first = reader_unsigned(&table, 1), form = first >> 3 & 15;
        if (!(first & 0x80))
            continue;
        if (form == NO_COLUMNS || form == LONG_FORM)
            line += read_line_step(&table);
        else if (form > SAME_LINE && form < NO_COLUMNS)
            line += form - SAME_LINE;
        if ((end += 2LL * ((first & 7) + 1)) > offset)
            return form == NO_LOCATION ? 0 : line;
    }
    return 0;
}

uint32_t python_code_line(const struct python_code *code, unsigned minor, int32_t offset)
{
    struct reader table = reader_over(code->lines, code->lines_size);
    uint32_t line = offset < 0    ? code->first_line
                    : minor < 10  ? line_from_steps(table, code->first_line, offset)
                    : minor == 10 ? line_from_ranges(table, code->first_line, offset)
                                  : line_from_locations(table, code->first_line, offset);
    return line > INT32_MAX ? 0 : line;
}
