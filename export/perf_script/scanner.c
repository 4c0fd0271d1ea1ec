#include "export/perf_script/scanner.h"

void script_scanner_deinit(struct script_scanner *scanner)
{
    vec_deinit(&scanner->stack);
    vec_deinit(&scanner->frames);
    interner_deinit(&scanner->frame_lines);
    vec_deinit(&scanner->last_callers);
    vec_deinit(&scanner->header_line);
}

static bool is_comment(struct span line)
{
    struct script_header header;
    /* A thread's name may begin with '#' too. */
    return line.start[0] == '#' &&
           (span_starts_with(line, "# ") || !script_parse_header(line, &header));
}

static bool is_header(struct span line)
{
    struct script_header header;
    struct script_frame frame;
    if (line.start[0] == '\t' && script_parse_frame(line, &frame))
        return false;
    if (is_comment(line) || !script_parse_header(line, &header))
        return false;
    /* A thread's name, such as "dd", may read as an address. */
    return header.has_time || !script_parse_frame(line, &frame) || !frame.has_module;
}

/* What "-F +srcline" puts under a frame: "  file.c:12" or "  libc.so.6[8a0c1]". */
static bool is_source_line(struct span line)
{
    return span_starts_with(line, "  ") && !is_blank(line.start[2]) &&
           (span_ends_with(line, "]") || span_ends_with(line, " (inlined)") ||
            memchr(line.start, ':', span_length(line)));
}

static int push_frame(struct script_scanner *scanner, int id)
{
    if (scanner->stack.count == PROFILE_MAX_DEPTH)
        return source_too_deep(scanner->source);
    if (scanner->stack.count)
        scanner->last_callers.items[*vec_last(&scanner->stack)] = id;
    return vec_push(&scanner->stack, id);
}

/* `line` must parse as a frame. */
static int add_frame(struct script_scanner *scanner, struct span line)
{
    int id = TRY(interner_add(&scanner->frame_lines, line.start, span_length(line)));
    if ((size_t)id == scanner->frames.count) {
        TRY(source_check_name(scanner->source, line));
        const char *copy = interner_text(&scanner->frame_lines, id);
        struct script_frame frame;
        script_parse_frame((struct span){copy, copy + span_length(line)}, &frame);
        TRY(vec_push(&scanner->frames, frame));
        TRY(vec_push(&scanner->last_callers, id));
    }
    return push_frame(scanner, id);
}

static int add_unfamiliar_line(struct script_scanner *scanner, struct span line)
{
    struct script_frame frame;
    /* A line with no module is a frame only if the text names no modules at all, and it is
     * indented, unlike words such as "add a note". Otherwise it may have been cut short. */
    bool needs_module = scanner->frames.count && scanner->frames.items[0].has_module;
    if (script_parse_frame(line, &frame) &&
        (frame.has_module || (!needs_module && is_blank(line.start[0]))))
        return add_frame(scanner, line);
    if (!is_comment(line) && !(scanner->stack.count && is_source_line(line)))
        source_tally(scanner->source, line, &scanner->source->skipped);
    return 0;
}

/* A function mostly has the same caller as last time, which saves hashing the line. */
static int find_frame(const struct script_scanner *scanner, struct span line)
{
    size_t length = span_length(line);
    if (scanner->stack.count) {
        uint32_t guess = scanner->last_callers.items[*vec_last(&scanner->stack)];
        const struct interned *text = &scanner->frame_lines.strings.items[guess];
        if (text->length == length && memcmp(text->text, line.start, length) == 0)
            return (int)guess;
    }
    return interner_find(&scanner->frame_lines, line.start, length);
}

/* A blank line or the next header ends a stack, so blank lines may be missing. */
static int read_stack(struct script_scanner *scanner)
{
    bool after_blank = false;
    scanner->stack.count = 0;
    for (struct span line; TRY(source_line(scanner->source, &line));) {
        if (!span_length(line)) {
            after_blank = scanner->stack.count;
            continue;
        }
        /* A frame here has lost its header, and must not join this sample. */
        int id = after_blank ? -1 : find_frame(scanner, line);
        if (id >= 0) {
            TRY(push_frame(scanner, id));
        } else if (after_blank || is_header(line)) {
            source_put_back(scanner->source, line);
            break;
        } else {
            TRY(add_unfamiliar_line(scanner, line));
        }
    }
    return 0;
}

static int frame_follows(struct script_scanner *scanner)
{
    struct span line;
    struct script_frame frame;
    if (!TRY(source_line(scanner->source, &line)))
        return 0;
    source_put_back(scanner->source, line);
    return span_starts_with(line, "\t") && script_parse_frame(line, &frame);
}

/* Parses `line`, which must outlive the next one, into the scanner's header if it is one. */
static int take_header(struct script_scanner *scanner, struct span line)
{
    if (script_parse_header(line, &scanner->header))
        return scanner->header.has_time || is_header(line);
    return script_parse_bare_header(line, &scanner->header) ? frame_follows(scanner) : 0;
}

static int read_header(struct script_scanner *scanner)
{
    for (struct span line; TRY(source_line(scanner->source, &line));) {
        if (!span_length(line) || is_comment(line))
            continue;
        struct bytes *copy = &scanner->header_line;
        copy->count = 0;
        TRY(bytes_add(copy, line.start, span_length(line)));
        line = (struct span){copy->items, copy->items + copy->count};
        if (TRY(take_header(scanner, line))) {
            TRY(source_check_name(scanner->source, line));
            return 1;
        }
        source_tally(scanner->source, line, &scanner->source->skipped);
    }
    return 0;
}

/* The --show-...-events options print the kernel's other records in the form of samples. */
static bool take_other_record(struct script_scanner *scanner)
{
    static const char lost[] = "PERF_RECORD_LOST lost ";
    struct span rest = scanner->header.rest;
    uint64_t count;
    if (span_starts_with(rest, lost) &&
        span_number((struct span){rest.start + strlen(lost), rest.end}, &count))
        scanner->lost += count;
    return span_starts_with(rest, "PERF_RECORD_") ||
           span_starts_with(scanner->header.event, "PERF_RECORD_");
}

int script_scanner_next(struct script_scanner *scanner)
{
    do {
        if (!TRY(read_header(scanner)))
            return 0;
    } while (take_other_record(scanner));
    TRY(read_stack(scanner));
    /* A recording without call graphs has its one frame on the header's line. */
    struct script_frame frame;
    if (!scanner->stack.count && script_parse_frame(scanner->header.rest, &frame) &&
        frame.has_module)
        TRY(add_frame(scanner, scanner->header.rest));
    scanner->samples++;
    return 1;
}
