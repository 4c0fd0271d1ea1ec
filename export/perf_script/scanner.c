#include "export/perf_script/scanner.h"

#include "export/perf_script/columns.h"
#include "export/perf_script/perf_script.h"

#define ALL_FIELDS "print it with 'perf script -F comm,tid,time,period,event,ip,sym,dso'"
#define INLINED_MARK " (" SCRIPT_INLINED ")"

void script_scanner_deinit(struct script_scanner *scanner)
{
    vec_deinit(&scanner->stack);
    vec_deinit(&scanner->frames);
    interner_deinit(&scanner->frame_lines);
    vec_deinit(&scanner->header_line);
    vec_deinit(&scanner->frame_line);
}

static bool is_comment(struct span line)
{
    struct script_header header;
    /* "-F +srccode" adds lines such as "|12  return 0;". */
    if (line.start[0] == '|')
        return span_length(line) > 1 && is_digit(line.start[1]);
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
    return header.has_time || span_length(header.frame) || !script_parse_frame(line, &frame) ||
           !frame.has_module;
}

/* What "-F +srcline" puts under a frame: "  file.c:12" or "  libc.so.6[8a0c1]". */
static bool is_source_line(struct span line)
{
    return span_length(line) > 2 && span_starts_with(line, "  ") && !is_blank(line.start[2]) &&
           (span_contains(line, "]") || span_ends_with(line, INLINED_MARK) ||
            span_contains(line, ":"));
}

/* Some fields come after the frames, in place of the blank line. */
static bool ends_stack(struct span line)
{
    return !span_length(line) ||
           (line.start[0] == ' ' && !span_length(script_without_trailer(line)));
}

static inline int push_frame(struct script_scanner *scanner, int id)
{
    if (scanner->stack.count == PROFILE_MAX_DEPTH)
        return source_too_deep(scanner->source);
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
    }
    return push_frame(scanner, id);
}

/* With source lines, it is they that say that the frame above them was inlined. */
static int mark_inlined(struct script_scanner *scanner)
{
    uint32_t id = *vec_last(&scanner->stack);
    if (scanner->frames.items[id].has_module)
        return 0;
    struct bytes *text = &scanner->frame_line;
    text->count = 0;
    TRY(bytes_add_text(text, interner_text(&scanner->frame_lines, id)));
    TRY(bytes_add_text(text, INLINED_MARK));
    scanner->stack.count--;
    return add_frame(scanner, (struct span){text->items, text->items + text->count});
}

static int add_unfamiliar_line(struct script_scanner *scanner, struct span line)
{
    struct script_frame frame;
    /* A line with no module is a frame only if it is indented, unlike words such as "add a note".
     * At the end of text that names modules, it was cut short. */
    bool is_cut = scanner->source->lacks_newline && scanner->frames.count &&
                  scanner->frames.items[0].has_module;
    bool is_frame = script_parse_frame(line, &frame);
    if (scanner->stack.count && is_source_line(line) && !is_frame)
        return span_ends_with(line, INLINED_MARK) ? mark_inlined(scanner) : 0;
    if (is_frame && (frame.has_module || (!is_cut && is_blank(line.start[0]))))
        return add_frame(scanner, line);
    if (!is_comment(line))
        source_tally(scanner->source, line, &scanner->source->skipped);
    return 0;
}

/* Takes a line that does not end the stack. Returns false if it is the next header instead. */
static int take_stack_line(struct script_scanner *scanner, struct span line)
{
    int id = interner_find(&scanner->frame_lines, line.start, span_length(line));
    if (id < 0 && is_header(line))
        return false;
    TRY(id >= 0 ? push_frame(scanner, id) : add_unfamiliar_line(scanner, line));
    return true;
}

/* The fast way through most of a stack: the lines that are read already are looked up together. */
static int read_indented_lines(struct script_scanner *scanner)
{
    struct source *source = scanner->source;
    for (size_t count = INTERNER_BATCH; count == INTERNER_BATCH;) {
        struct interned texts[INTERNER_BATCH];
        const char *next = source_ahead(source).start, *ends[INTERNER_BATCH];
        struct span line;
        for (count = 0; count < INTERNER_BATCH && source_peek_line(source, &next, &line) &&
                        !ends_stack(line) && is_blank(line.start[0]);
             count++) {
            texts[count] = (struct interned){line.start, span_length(line)};
            ends[count] = next;
        }
        int ids[INTERNER_BATCH];
        interner_find_many(&scanner->frame_lines, texts, count, ids);
        for (size_t i = 0; i < count; i++) {
            line = (struct span){texts[i].text, texts[i].text + texts[i].length};
            source_take_peeked(source, ends[i]);
            if (ids[i] >= 0) {
                TRY(push_frame(scanner, ids[i]));
            } else if (!TRY(take_stack_line(scanner, line))) {
                source_put_back(source, line);
                return 0;
            }
        }
    }
    return 0;
}

/* A blank line or the next header ends a stack, so blank lines may be missing. */
static int read_stack(struct script_scanner *scanner)
{
    bool after_blank = false;
    TRY(read_indented_lines(scanner));
    for (struct span line; TRY(source_line(scanner->source, &line));) {
        if (ends_stack(line)) {
            after_blank = scanner->stack.count || scanner->header.is_bare;
            continue;
        }
        /* A frame here has lost its header, and must not join this sample. */
        if (after_blank || !TRY(take_stack_line(scanner, line))) {
            source_put_back(scanner->source, line);
            break;
        }
    }
    return 0;
}

/* Gives the next line without taking it. At the end, it is empty. */
static int peek_line(struct script_scanner *scanner, struct span *line)
{
    if (TRY(source_line(scanner->source, line)))
        source_put_back(scanner->source, *line);
    return 0;
}

static bool is_call_graph_line(struct span line)
{
    struct script_frame frame;
    return span_starts_with(line, "\t") && script_parse_frame(line, &frame);
}

/* Parses `line`, which must outlive the next one, into the scanner's header if it is one. A bare
 * header needs a frame to prove it, unless others came before. */
static int take_header(struct script_scanner *scanner, struct span line)
{
    struct script_header *header = &scanner->header;
    if (!script_parse_bare_header(line, header))
        return false;
    if (!header->is_bare)
        return header->has_time || is_header(line);
    if (is_call_graph_line(line) || (scanner->has_full_headers && !span_length(header->tid)))
        return false;
    struct span next;
    TRY(peek_line(scanner, &next));
    return span_length(header->frame) || is_call_graph_line(next) ||
           (scanner->has_bare_headers && scanner->frames.count && !is_blank(line.start[0]) &&
            ends_stack(next));
}

/* If no field of the header was chosen, a blank line stands in its place. */
static bool take_empty_header(struct script_scanner *scanner, struct span line)
{
    if ((scanner->samples && !scanner->lacks_headers) || !is_call_graph_line(line))
        return false;
    source_put_back(scanner->source, line);
    script_parse_bare_header(span_of(""), &scanner->header);
    scanner->lacks_headers = true;
    return true;
}

static int read_header(struct script_scanner *scanner)
{
    /* read_stack has taken the blank lines after a sample. */
    bool after_blank = scanner->samples;
    for (struct span line; TRY(source_line(scanner->source, &line));) {
        if (ends_stack(line) || is_comment(line)) {
            after_blank = true;
            continue;
        }
        if (EXCHANGE(after_blank, false) && take_empty_header(scanner, line))
            return 1;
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

/* A sample without a call graph has its one frame on the header's line. */
static int read_frames(struct script_scanner *scanner)
{
    scanner->stack.count = 0;
    if (!span_length(scanner->header.frame))
        return read_stack(scanner);
    struct span next;
    TRY(peek_line(scanner, &next));
    if (is_call_graph_line(next))
        return read_stack(scanner);
    struct script_header header;
    if (is_source_line(next) && !is_header(next) &&
        !(script_parse_bare_header(next, &header) && span_length(header.frame)))
        TRY(source_line(scanner->source, &next));
    else if (!scanner->header.is_bare && !scanner->has_flat_samples)
        TRY(read_stack(scanner)); /* its lines may have lost their tabs */
    scanner->has_flat_samples |= !scanner->stack.count;
    return scanner->stack.count ? 0 : add_frame(scanner, scanner->header.frame);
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
    const struct script_header *header = &scanner->header;
    scanner->has_bare_headers |= header->is_bare;
    scanner->has_full_headers |= !header->is_bare;
    scanner->has_ids |= span_length(header->tid) > 0;
    scanner->has_names_alone |= span_length(header->comm) && !span_length(header->tid);
    TRY(read_frames(scanner));
    scanner->samples++;
    return 1;
}

static const char *missing_field(const struct script_scanner *scanner)
{
    bool has_names = false;
    vec_each(frame, &scanner->frames)
        has_names |= frame->has_name;
    if (!scanner->frames.count)
        return "the field 'ip', so its samples have no stacks";
    if (!has_names)
        return "the field 'sym', so its frames have no names";
    if (scanner->has_ids && scanner->has_names_alone)
        return "the field 'tid', so a number that ends a thread's name was taken for its id";
    return NULL;
}

int script_scanner_finish(const struct script_scanner *scanner, struct profile *profile)
{
    static const char what[] = "the header of a perf script sample";
    const struct source *source = scanner->source;
    /* A few lines of any table may pass for bare headers. */
    bool is_other_text =
        scanner->samples && !scanner->has_full_headers && source->skipped.count > scanner->samples;
    int code = is_other_text ? source_refuse_text(source, what)
                             : source_end_text(source, scanner->samples, what, profile);
    if (code == -EBADMSG || code == -ENODATA)
        return error_remedy(code, SCRIPT_NEEDED_FIELDS "; " ALL_FIELDS);
    TRY(code);
    const char *missing = missing_field(scanner);
    return missing ? source_warn(source, profile, ALL_FIELDS, "it lacks %s", missing) : 0;
}
