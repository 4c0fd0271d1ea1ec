#include "export/source.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <zlib.h>

#include "base/units.h"
#include "export/foreign.h"
#include "model/facts.h"

enum {
    READ_SIZE = 128 << 10 /* small enough to stay in the cache until it is parsed */
};

static int read_error(const struct source *source)
{
    int number = errno, code;
    gzerror(source->file, &code);
    if (code == Z_ERRNO)
        return error_set(number, "%s", strerror(number));
    return code == Z_MEM_ERROR ? error_no_memory() : error_set(EBADMSG, "its gzip data is damaged");
}

/* Drops what was taken and reads more. Returns 0 at the end. */
static int read_more(struct source *source)
{
    if (source->ended)
        return 0;
    size_t kept = source->buffer.count - source->next;
    if (source->next)
        memmove(source->buffer.items, source->buffer.items + source->next, kept);
    source->next = 0;
    source->buffer.count = kept;
    TRY(vec_reserve(&source->buffer, kept + READ_SIZE));
    int size = gzread(source->file, source->buffer.items + kept, READ_SIZE), code;
    gzerror(source->file, &code);
    if (code != Z_OK && code != Z_BUF_ERROR)
        return read_error(source);
    source->cut = code == Z_BUF_ERROR;
    source->ended = size < READ_SIZE;
    source->buffer.count += MAX(size, 0);
    return size > 0;
}

int source_init(struct source *source, const char *path)
{
    bool is_stdin = strcmp(path, "-") == 0;
    *source = (struct source){.name = is_stdin ? "standard input" : path, .newline = '\n'};
    int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3) : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        int number = errno;
        return error_set(number, "%s", strerror(number));
    }
    source->file = gzdopen(fd, "r");
    if (!source->file) {
        close(fd);
        return error_no_memory();
    }
    return read_more(source);
}

void source_deinit(struct source *source)
{
    if (source->file)
        gzclose(TAKE(source->file));
    vec_deinit(&source->buffer);
}

bool source_starts_with(const struct source *source, const char *bytes, size_t size)
{
    struct span ahead = source_ahead(source);
    return span_length(ahead) >= size && memcmp(ahead.start, bytes, size) == 0;
}

int source_fill(struct source *source, size_t size)
{
    while (span_length(source_ahead(source)) < size)
        if (!TRY(read_more(source)))
            return 0;
    return 1;
}

int source_take(struct source *source, size_t size, const char **bytes)
{
    if (!TRY(source_fill(source, size)))
        return 0;
    *bytes = source_ahead(source).start;
    source->next += size;
    source->position += size;
    return 1;
}

/* Returns the length of the next line with its newline, having read all of it. */
static int find_line(struct source *source)
{
    for (size_t searched = 0;;) {
        struct span ahead = source_ahead(source);
        size_t length = span_length(ahead);
        const char *end = memchr(ahead.start + searched, source->newline, length - searched);
        if ((end ? (size_t)(end - ahead.start) : length) > SOURCE_MAX_LINE)
            return error_set(E2BIG, "line %" PRIu64 " is longer than %s", source->line_number + 1,
                             format_bytes(SOURCE_MAX_LINE).text);
        if (end)
            return (int)(end + 1 - ahead.start);
        /* The last line of a cut stream may have lost digits of its weight. */
        if (!TRY(read_more(source)))
            return source->cut ? 0 : (int)length;
        searched = length;
    }
}

int source_line(struct source *source, struct span *line)
{
    size_t length = TRY(find_line(source));
    const char *start = source_ahead(source).start, *end = start + length;
    source->next += length;
    source->line_number += length > 0;
    if (length)
        source->lacks_newline = end[-1] != source->newline;
    *line = span_trim_line((struct span){start, end});
    return length > 0;
}

int source_begin_text(struct source *source)
{
    TRY(foreign_refuse(source));
    if (source_starts_with(source, "\xef\xbb\xbf", 3))
        source->next += 3;
    struct span ahead = source_ahead(source);
    size_t length = span_length(ahead);
    if (!length)
        return error_set(ENODATA, "it is %s", source->cut ? "cut short" : "empty");
    if (memchr(ahead.start, '\0', MIN(length, 256)))
        return error_remedy(
            error_set(
                EBADMSG,
                "it is neither text nor a ptk profile, nor another binary format that ptk knows"),
            READABLE_FORMATS);
    if (!memchr(ahead.start, '\n', length) && memchr(ahead.start, '\r', length))
        source->newline = '\r';
    return 0;
}

void source_tally(const struct source *source, struct span line, struct line_tally *tally)
{
    tally->last_number = source->line_number;
    if (tally->count++)
        return;
    tally->first_number = source->line_number;
    size_t shown = MIN(span_length(line), sizeof(tally->first_text) - sizeof("..."));
    snprintf(tally->first_text, sizeof(tally->first_text), "%.*s%s", (int)shown, line.start,
             shown < span_length(line) ? "..." : "");
}

int source_refuse_text(const struct source *source, const char *what)
{
    const struct line_tally *skipped = &source->skipped;
    return error_set(
        EBADMSG, "it is some other text: too many of its lines are not %s; line %" PRIu64 " is: %s",
        what, skipped->first_number, skipped->first_text);
}

int source_end_text(const struct source *source, bool used, const char *what,
                    struct profile *profile)
{
    const struct line_tally *skipped = &source->skipped;
    if (!used && !skipped->count)
        return error_set(ENODATA, "it holds no samples");
    if (!used)
        return error_set(EBADMSG, "no line of it is %s; line %" PRIu64 " is: %s", what,
                         skipped->first_number, skipped->first_text);
    if (source->cut)
        TRY(source_warn_partial(source, profile, "copy it again",
                                "its gzip data is cut short after line %" PRIu64,
                                source->line_number));
    else if (source->lacks_newline && skipped->last_number == source->line_number)
        TRY(source_warn_partial(source, profile, "copy it again",
                                "it is cut short in the middle of line %" PRIu64,
                                source->line_number));
    return source_warn_lines(source, profile, NULL, skipped, "that could not be read");
}

struct message {
    char text[1024];
};

static struct message format_message(const struct source *source, const char *format,
                                     va_list arguments)
{
    struct message message;
    int length = snprintf(message.text, sizeof(message.text), "%.500s: ", source->name);
    vsnprintf(message.text + length, sizeof(message.text) - length, format, arguments);
    return message;
}

int source_warn(const struct source *source, struct profile *profile, const char *remedy,
                const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct message message = format_message(source, format, arguments);
    va_end(arguments);
    TRY(profile_add_notice(profile, NOTICE_INPUT, message.text, remedy));
    return 0;
}

int source_warn_partial(const struct source *source, struct profile *profile, const char *remedy,
                        const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct message message = format_message(source, format, arguments);
    va_end(arguments);
    return profile_mark_partial(profile, message.text, remedy);
}

int source_warn_lines(const struct source *source, struct profile *profile, const char *remedy,
                      const struct line_tally *tally, const char *problem)
{
    if (!tally->count)
        return 0;
    return source_warn(source, profile, remedy, "%s line%s %s; %s line %" PRIu64 ": %s",
                       format_count(tally->count).text, tally->count == 1 ? "" : "s", problem,
                       tally->count == 1 ? "it is" : "the first is", tally->first_number,
                       tally->first_text);
}

int source_check_name(const struct source *source, struct span name)
{
    if (span_length(name) > PROFILE_MAX_NAME)
        return error_set(E2BIG, "line %" PRIu64 " has a name longer than %s", source->line_number,
                         format_bytes(PROFILE_MAX_NAME).text);
    if (memchr(name.start, '\0', span_length(name)))
        return error_set(EBADMSG, "line %" PRIu64 " holds a zero byte, so the file is damaged",
                         source->line_number);
    return 0;
}

int source_too_deep(const struct source *source)
{
    return error_set(E2BIG, "the stack at line %" PRIu64 " has more than %d frames",
                     source->line_number, PROFILE_MAX_DEPTH);
}
