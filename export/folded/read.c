#include "export/bytes.h"
#include "export/folded/folded.h"
#include "export/foreign.h"
#include "export/fractions.h"
#include "export/imported.h"
#include "export/perf_script/perf_script.h"

#define FOLDED_LINES "a folded stack or perf script text"

enum {
    MANY_SKIPPED_LINES = 5
};

struct folded_line {
    struct span stack;
    bool is_whole;
    uint64_t whole;
    raw_weight weight; /* if it is not whole */
};

/* A frame of the previous line. */
struct known_frame {
    size_t end; /* the offset of its semicolon, or of the end of the stack */
    uint32_t stack;
};

struct folded_reader {
    struct source *source;
    struct profile *profile;
    VEC(uint32_t) frames; /* by string; 0 until it is used as a name */
    struct bytes unescaped;
    /* Sorted lines share most of their frames with the line before, and those are not looked up. */
    struct bytes previous;
    VEC(struct known_frame) known;
    struct fractions fractions;
    struct line_tally two_weights;
    uint64_t lines, call_paths; /* the lines that were used, and those with several frames */
    bool begins_unreadably;
};

static void folded_reader_deinit(struct folded_reader *reader)
{
    vec_deinit(&reader->frames);
    vec_deinit(&reader->unescaped);
    vec_deinit(&reader->previous);
    vec_deinit(&reader->known);
}

static bool parse_line(struct span line, struct folded_line *parsed)
{
    const char *word = line.end;
    while (word > line.start && !is_blank(word[-1]))
        word--;
    parsed->stack = span_trim((struct span){line.start, word});
    struct span weight = {word, line.end};
    parsed->is_whole = span_number(weight, &parsed->whole);
    return span_length(parsed->stack) &&
           (parsed->is_whole || fractions_parse(weight, &parsed->weight));
}

bool folded_is_line(struct span line)
{
    struct folded_line parsed;
    return parse_line(line, &parsed);
}

static int intern_name(struct folded_reader *reader, struct span name)
{
    if (!memchr(name.start, '\\', span_length(name)))
        return interner_add(&reader->profile->strings, name.start, span_length(name));
    struct bytes *plain = &reader->unescaped;
    plain->count = 0;
    while (name.start < name.end) {
        const char *meant = span_starts_with(name, FOLDED_SEMICOLON)               ? ";"
                            : !plain->count && span_starts_with(name, FOLDED_HASH) ? "#"
                                                                                   : NULL;
        TRY(bytes_add(plain, meant ? meant : name.start, 1));
        name.start += meant ? strlen(FOLDED_SEMICOLON) : 1;
    }
    name = (struct span){plain->items, plain->items + plain->count};
    return interner_add(&reader->profile->strings, name.start, span_length(name));
}

static int add_frame(struct folded_reader *reader, struct span name)
{
    int string = TRY(intern_name(reader, name));
    TRY(vec_extend(&reader->frames, (size_t)string + 1));
    uint32_t *frame = &reader->frames.items[string];
    if (*frame || !string)
        return (int)*frame;
    TRY(source_check_name(reader->source, name));
    int module = TRY(profile_add_module(reader->profile, NULL, NULL, imported_kind_by_name(name)));
    *frame = TRY(profile_add_named_frame(reader->profile, module, string));
    return (int)*frame;
}

/* Other tools leave the semicolon of a Rust array type, "[u8; 32]", as it is. */
static const char *frame_end(struct span rest)
{
    long open_brackets = 0;
    for (const char *counted = rest.start, *from = rest.start;;) {
        const char *end = memchr(from, ';', rest.end - from);
        if (!end || end + 1 == rest.end || end[1] != ' ')
            return end ? end : rest.end;
        for (; counted < end; counted++)
            open_brackets += (*counted == '[') - (*counted == ']');
        if (open_brackets <= 0)
            return end;
        from = end + 1;
    }
}

static size_t shared_length(const char *a, const char *b, size_t limit)
{
    size_t length = 0;
    while (length + 16 <= limit && memcmp(a + length, b + length, 16) == 0)
        length += 16;
    while (length < limit && a[length] == b[length])
        length++;
    return length;
}

static int add_stack(struct folded_reader *reader, struct span text)
{
    size_t shared = shared_length(reader->previous.items, text.start,
                                  MIN(reader->previous.count, span_length(text)));
    /* Where a frame ends depends on the byte after its semicolon too. */
    while (reader->known.count && vec_last(&reader->known)->end + 1 >= shared)
        reader->known.count--;
    reader->previous.count = shared;
    TRY(bytes_add(&reader->previous, text.start + shared, span_length(text) - shared));

    int stack = reader->known.count ? (int)vec_last(&reader->known)->stack : 0;
    size_t next = reader->known.count ? vec_last(&reader->known)->end + 1 : 0;
    while (next < span_length(text)) {
        if (reader->known.count == PROFILE_MAX_DEPTH)
            return source_too_deep(reader->source);
        struct span name = {text.start + next, text.end};
        name.end = frame_end(name);
        int frame = TRY(add_frame(reader, span_trim(name)));
        stack = TRY(profile_add_stack(reader->profile, stack, frame));
        next = name.end - text.start + 1;
        TRY(vec_push(&reader->known, (struct known_frame){next - 1, stack}));
    }
    return stack;
}

static int add_line(struct folded_reader *reader, struct span line)
{
    struct source *source = reader->source;
    struct profile *profile = reader->profile;
    struct folded_line parsed, before_weight;
    bool is_stack = parse_line(line, &parsed);
    if (!span_length(line) || line.start[0] == '#' || span_starts_with(line, "// ")) {
        /* Other tools would take this comment for a stack, so it does not go unmentioned. */
        if (is_stack && memchr(line.start, ';', span_length(line)))
            source_tally(source, line, &source->skipped);
        return 0;
    }
    if (!is_stack) {
        reader->begins_unreadably |= !reader->lines;
        source_tally(source, line, &source->skipped);
        return 0;
    }
    if (reader->two_weights.count == reader->lines++ && parse_line(parsed.stack, &before_weight))
        source_tally(source, line, &reader->two_weights);
    struct profile_sample sample = {.count = 1, .end = END_NOT_KNOWN};
    sample.weight = parsed.is_whole
                        ? fractions_scale_whole(&reader->fractions, profile, parsed.whole)
                        : fractions_scale(&reader->fractions, profile, parsed.weight);
    sample.stack = TRY(add_stack(reader, parsed.stack));
    reader->call_paths += reader->known.count > 1;
    return imported_add_untimed(profile, sample);
}

/* Lines of a log or a table may end in a number too, but they hold no call paths, and other lines
 * stand between them. */
static bool is_other_text(const struct folded_reader *reader)
{
    const struct line_tally *skipped = &reader->source->skipped;
    return reader->call_paths * 2 < reader->lines && skipped->count * 4 > reader->lines &&
           (skipped->count >= MANY_SKIPPED_LINES || reader->begins_unreadably);
}

int folded_read(struct source *source, struct profile *profile)
{
    CLEANUP(folded_reader_deinit) struct folded_reader reader = {source, .profile = profile};
    profile->untimed = true;
    TRY(profile_add_thread(profile, 0, 0, NULL, -1));
    TRY(profile_add_event(profile, "folded", UNIT_UNKNOWN, EVENT_SAMPLED));
    for (struct span line; TRY(source_line(source, &line));)
        TRY(add_line(&reader, span_trim(line)));
    int code = is_other_text(&reader)
                   ? source_refuse_text(source, FOLDED_LINES)
                   : source_end_text(source, reader.lines, FOLDED_LINES, profile);
    if (code == -EBADMSG)
        return error_remedy(code, READABLE_FORMATS "; " SCRIPT_NEEDED_FIELDS);
    TRY(code);
    if (reader.two_weights.count == reader.lines)
        TRY(source_warn_lines(source, profile,
                              "if this is difffolded.pl's output, give its inputs to 'ptk diff'",
                              &reader.two_weights,
                              "ending in two numbers, of which only the last was taken as weight"));
    return fractions_finish(&reader.fractions, source, profile);
}
