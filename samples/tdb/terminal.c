#include "samples/tdb/terminal.h"

#include <limits.h>
#include <stdarg.h>

#include "base/text.h"
#include "base/units.h"

#define ERASE_LINE "\r\033[K"

static bool progress_is_shown;

void tell(const char *format, ...)
{
    char message[PATH_MAX + 256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    progress_end();
    fputs("tdb: ", stderr);
    text_write(stderr, TEXT_PLAIN, message);
    fputc('\n', stderr);
}

void tell_error(void)
{
    tell("%s", error_message());
    if (error_remedy_text()[0])
        tell("%s", error_remedy_text());
}

void progress_update(const char *activity, size_t done, size_t total)
{
    if (!isatty(STDERR_FILENO))
        return;
    fprintf(stderr, ERASE_LINE "%s: %s of %s", activity, format_count(done).text,
            format_count(total).text);
    fflush(stderr);
    progress_is_shown = true;
}

void progress_end(void)
{
    if (progress_is_shown) {
        fputs(ERASE_LINE, stderr);
        fflush(stderr);
    }
    progress_is_shown = false;
}
