#include "base/error.h"

#include <stdarg.h>
#include <string.h>

enum {
    TEXT_SIZE = 1024
};

static _Thread_local char message[TEXT_SIZE];
static _Thread_local char remedy[TEXT_SIZE];

/* Formats into a copy first: the arguments may point at the current message. */
static void compose(char *target, const char *format, va_list arguments, const char *suffix)
{
    char text[TEXT_SIZE];
    vsnprintf(text, sizeof(text), format, arguments);
    size_t length = strlen(text);
    if (suffix)
        snprintf(text + length, sizeof(text) - length, ": %.*s", TEXT_SIZE - 3, suffix);
    memcpy(target, text, sizeof(text));
}

void error_write(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    compose(message, format, arguments, NULL);
    va_end(arguments);
    remedy[0] = '\0';
}

int error_write_errno(const char *format, ...)
{
    int number = errno;
    va_list arguments;
    va_start(arguments, format);
    compose(message, format, arguments, strerror(number));
    va_end(arguments);
    remedy[0] = '\0';
    return number;
}

void error_write_prefix(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    compose(message, format, arguments, message);
    va_end(arguments);
}

void error_write_remedy(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    compose(remedy, format, arguments, NULL);
    va_end(arguments);
}

const char *error_message(void)
{
    return message;
}

const char *error_remedy_text(void)
{
    return remedy;
}
