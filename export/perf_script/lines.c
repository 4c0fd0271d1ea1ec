#include "export/perf_script/lines.h"

#include <ctype.h>

#include "base/clock.h"

enum {
    PERIOD_WIDTH = 10 /* perf pads a period to this, and a thread id to less */
};

static struct span take_first_word(struct span *text)
{
    while (text->start < text->end && is_blank(*text->start))
        text->start++;
    const char *start = text->start;
    while (text->start < text->end && !is_blank(*text->start))
        text->start++;
    return (struct span){start, text->start};
}

static struct span take_last_word(struct span *text)
{
    const char *end = text->end;
    while (text->end > text->start && !is_blank(text->end[-1]))
        text->end--;
    struct span word = {text->end, end};
    *text = span_trim(*text);
    return word;
}

static bool parse_time(struct span word, uint64_t *time)
{
    const char *point = memchr(word.start, '.', span_length(word));
    uint64_t seconds, fraction;
    if (!point || !span_number((struct span){word.start, point}, &seconds) ||
        !span_number((struct span){point + 1, MIN(word.end, point + 10)}, &fraction) ||
        seconds >= UINT64_MAX / NS_PER_S)
        return false;
    for (size_t digits = word.end - point - 1; digits < 9; digits++)
        fraction *= 10;
    *time = seconds * NS_PER_S + fraction;
    return true;
}

static bool is_id(struct span word)
{
    uint64_t id;
    return span_is(word, "-1") || (span_number(word, &id) && id <= UINT32_MAX);
}

/* Takes "COMM [PID/]TID [[CPU]]" from its end, since a name may hold blanks and digits. Returns
 * whether there was an id. */
static bool parse_thread(struct span text, struct script_header *header)
{
    header->comm = text = span_trim(text);
    header->pid = header->tid = (struct span){text.end, text.end};
    header->cpu = NO_CPU;
    struct span word = take_last_word(&text);
    uint64_t cpu;
    if (span_starts_with(word, "[") && span_ends_with(word, "]") &&
        span_number((struct span){word.start + 1, word.end - 1}, &cpu)) {
        header->cpu = MIN(cpu, NO_CPU);
        header->comm = text;
        word = take_last_word(&text);
    }
    const char *slash = memchr(word.start, '/', span_length(word));
    struct span pid = {word.start, slash ? slash : word.start};
    struct span tid = {slash ? slash + 1 : word.start, word.end};
    if (!is_id(tid) || (slash && !is_id(pid)))
        return false;
    header->comm = text;
    header->pid = pid;
    header->tid = tid;
    return true;
}

static void parse_after_time(struct span text, struct script_header *header)
{
    struct span rest = text, word = take_first_word(&rest);
    uint64_t number;
    bool is_number = span_number(word, &number);
    struct span after_number = rest;
    if (is_number)
        word = take_first_word(&rest);
    bool has_event = span_ends_with(word, ":");
    /* Without an event, a number that is followed by a name is an address. */
    header->has_period = is_number && (has_event || !span_length(word));
    header->period = header->has_period ? number : 1;
    header->event = (struct span){word.start, has_event ? word.end - 1 : word.start};
    header->rest = span_trim(has_event ? rest : header->has_period ? after_number : text);
}

/* With no time between them, "COMM TID PERIOD" looks like a name that ends in a number. */
static bool parse_before_event(struct span text, struct script_header *header)
{
    struct span before = span_trim(text), last = take_last_word(&before);
    header->has_period =
        span_number(last, &header->period) && parse_thread(before, header) &&
        (span_length(header->pid) || header->cpu != NO_CPU || last.end - before.end > PERIOD_WIDTH);
    if (header->has_period)
        return true;
    header->period = 1;
    return parse_thread(text, header);
}

/* Finds the next word that ends in a colon, and gives it without that. */
static bool next_label(struct span line, struct span *rest, struct span *label)
{
    for (const char *colon; (colon = memchr(rest->start, ':', span_length(*rest)));) {
        rest->start = colon + 1;
        if (rest->start < rest->end && !is_blank(*rest->start))
            continue;
        *label = (struct span){colon, colon};
        while (label->start > line.start && !is_blank(label->start[-1]))
            label->start--;
        return true;
    }
    return false;
}

bool script_parse_header(struct span line, struct script_header *header)
{
    struct span none = {line.end, line.end}, label;
    *header = (struct script_header){.event = none, .rest = none, .period = 1};
    for (struct span rest = line; next_label(line, &rest, &label);) {
        header->has_time = parse_time(label, &header->time);
        if (header->has_time) {
            parse_thread((struct span){line.start, label.start}, header);
            parse_after_time(rest, header);
            return true;
        }
    }
    for (struct span rest = line; next_label(line, &rest, &label);) {
        if (parse_before_event((struct span){line.start, label.start}, header)) {
            header->event = label;
            header->rest = span_trim(rest);
            return true;
        }
    }
    return parse_thread(line, header) && (span_length(header->pid) || header->cpu != NO_CPU);
}

bool script_parse_bare_header(struct span line, struct script_header *header)
{
    return script_parse_header(line, header) || parse_thread(line, header);
}

/* Both the name and the module's path may hold parentheses. */
static const char *module_start(struct span text)
{
    long depth = 0;
    if (!span_ends_with(text, ")"))
        return NULL;
    for (const char *c = text.end; c-- > text.start;) {
        depth += (*c == ')') - (*c == '(');
        if (!depth)
            return c == text.start || is_blank(c[-1]) ? c : NULL;
    }
    return NULL;
}

static struct span without_offset(struct span name)
{
    struct span stem = name;
    while (stem.end > stem.start && isxdigit((unsigned char)stem.end[-1]))
        stem.end--;
    if (stem.end == name.end || !span_ends_with(stem, "+0x"))
        return name;
    return (struct span){name.start, stem.end - strlen("+0x")};
}

static struct span or_unknown(struct span text)
{
    static const char unknown[] = SCRIPT_UNKNOWN;
    return span_length(text) ? text : (struct span){unknown, unknown + strlen(unknown)};
}

bool script_parse_frame(struct span line, struct script_frame *frame)
{
    frame->address = take_first_word(&line);
    const char *digit = frame->address.start + (span_starts_with(frame->address, "0x") ? 2 : 0);
    if (digit == frame->address.end || frame->address.end - digit > 16)
        return false;
    for (; digit < frame->address.end; digit++)
        if (!isxdigit((unsigned char)*digit))
            return false;
    line = span_trim(line);
    const char *open = module_start(line);
    frame->has_module = open;
    frame->module = or_unknown(open ? (struct span){open + 1, line.end - 1} : (struct span){0});
    line.end = open ? open : line.end;
    frame->name = or_unknown(without_offset(span_trim(line)));
    return true;
}

bool script_is_perf_map(struct span module)
{
    const char *name = memmem(module.start, span_length(module), "/perf-", strlen("/perf-"));
    return name && span_ends_with(module, ".map") && is_digit(name[strlen("/perf-")]);
}

struct span script_event_stem(struct span event)
{
    const char *c = event.end;
    while (c > event.start && strchr("ukhpPGHSDIWe", c[-1]))
        c--;
    return c > event.start && c[-1] == ':' ? (struct span){event.start, c - 1} : event;
}
