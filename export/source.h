/* An input file, plain or gzipped, read once from front to back. */
#pragma once

#include <string.h>

#include "model/profile.h"

enum {
    SOURCE_MAX_LINE = 32 << 20
};

/* A piece of a line. It has no terminator. */
struct span {
    const char *start, *end;
};

static inline bool is_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\r';
}

static inline struct span span_trim_line(struct span line)
{
    while (line.end > line.start && (line.end[-1] == '\n' || is_blank(line.end[-1])))
        line.end--;
    return line;
}

/* Lines of one kind that a reader wants to warn of. A zeroed one is empty. */
struct line_tally {
    uint64_t count, first_number, last_number;
    char first_text[100];
};

/* The code for an input that was cut or damaged too early to hold a sample. */
enum {
    ECUT_EARLY = 4001
};

struct source {
    const char *name; /* for messages */
    struct gzFile_s *file;
    VEC(char) buffer; /* what was read; from `next` on, it has not been taken */
    size_t next;
    uint64_t position;    /* bytes taken */
    uint64_t line_number; /* of the last line taken */
    char newline;
    bool ended;
    bool cut;           /* its gzip stream stops too soon */
    bool lacks_newline; /* the last line taken ends the input without one */
    struct line_tally skipped;
};

/* Opens `path`, which it borrows ("-" is standard input), and reads ahead. Deinit is safe after a
 * failure. */
int source_init(struct source *source, const char *path);
void source_deinit(struct source *source);

/* What has been read ahead: after source_init, the whole input or at least its first 64 KiB. */
static inline struct span source_ahead(const struct source *source)
{
    const char *bytes = source->buffer.items;
    return (struct span){bytes + source->next, bytes + source->buffer.count};
}

bool source_starts_with(const struct source *source, const char *bytes, size_t size);

/* Reads until `size` bytes are ahead, and returns 1; or to the end, and returns 0. */
int source_fill(struct source *source, size_t size);
/* These two return 1 and what they took, which is valid until the next call, or 0 at the end. */
int source_take(struct source *source, size_t size, const char **bytes);
/* The line comes without its newline and the blanks before that. */
int source_line(struct source *source, struct span *line);

/* Has the next source_line give `line`, the last one taken, again. */
static inline void source_put_back(struct source *source, struct span line)
{
    source->next = line.start - source->buffer.items;
    source->line_number--;
}

/* For looking ahead: the line that begins at `*next`, as source_line would give it, if all of it
 * has been read. Moves `*next` past it. */
static inline bool source_peek_line(const struct source *source, const char **next,
                                    struct span *line)
{
    const char *end = memchr(*next, source->newline, source_ahead(source).end - *next);
    if (!end)
        return false;
    *line = span_trim_line((struct span){*next, end + 1});
    *next = end + 1;
    return true;
}

/* Takes the next line, for which source_peek_line has given `next`. */
static inline void source_take_peeked(struct source *source, const char *next)
{
    source->next = next - source->buffer.items;
    source->line_number++;
    source->lacks_newline = false;
}

/* Prepares for source_line. Fails, naming the cause, if the input is not text. */
int source_begin_text(struct source *source);
/* Counts `line`, the last one taken. */
void source_tally(const struct source *source, struct span line, struct line_tally *tally);
/* The error for text in which the skipped lines outweigh those that read as `what`. */
int source_refuse_text(const struct source *source, const char *what);
/* Fails if `used` is false; otherwise adds notices of skipped lines and of a cut. `what` is what
 * the lines should have been. */
int source_end_text(const struct source *source, bool used, const char *what,
                    struct profile *profile);

/* Adds a notice of kind NOTICE_INPUT that begins with the source's name. `remedy` may be NULL. */
int source_warn(const struct source *source, struct profile *profile, const char *remedy,
                const char *format, ...) PRINTF_LIKE(4);
/* As source_warn, for a problem that cost samples: it also marks the profile as partial. */
int source_warn_partial(const struct source *source, struct profile *profile, const char *remedy,
                        const char *format, ...) PRINTF_LIKE(4);
/* As source_warn, for the lines of a tally, if it has any: "3 lines PROBLEM; the first is ...". */
int source_warn_lines(const struct source *source, struct profile *profile, const char *remedy,
                      const struct line_tally *tally, const char *problem);

static inline size_t span_length(struct span span)
{
    return span.end - span.start;
}

static inline struct span span_of(const char *text)
{
    return (struct span){text, text + strlen(text)};
}

static inline bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline struct span span_trim(struct span span)
{
    while (span.start < span.end && is_blank(*span.start))
        span.start++;
    while (span.start < span.end && is_blank(span.end[-1]))
        span.end--;
    return span;
}

static inline bool span_starts_with(struct span span, const char *text)
{
    return span_length(span) >= strlen(text) && memcmp(span.start, text, strlen(text)) == 0;
}

static inline bool span_ends_with(struct span span, const char *text)
{
    size_t length = strlen(text);
    return span_length(span) >= length && memcmp(span.end - length, text, length) == 0;
}

static inline bool span_contains(struct span span, const char *text)
{
    return span_length(span) && memmem(span.start, span_length(span), text, strlen(text));
}

static inline bool span_is(struct span span, const char *text)
{
    return span_length(span) == strlen(text) && span_starts_with(span, text);
}

/* Whether the span is all digits, and their number fits 63 bits. */
static inline bool span_number(struct span span, uint64_t *number)
{
    int64_t value = 0;
    for (const char *c = span.start; c < span.end; c++)
        if (!is_digit(*c) || __builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, *c - '0', &value))
            return false;
    *number = value;
    return span.start < span.end;
}

/* Fails if the span, from the current line, cannot be one of a profile's strings. */
int source_check_name(const struct source *source, struct span name);
/* The error for a stack of more than PROFILE_MAX_DEPTH frames at the current line. */
int source_too_deep(const struct source *source);
