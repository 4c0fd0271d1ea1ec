#include "base/text.h"

#include <ctype.h>
#include <string.h>

/* The length of the printable UTF-8 character at `bytes`, or 0. The C library's decoders depend on
 * a locale, which belongs to the host program. */
static size_t printable_length(const unsigned char *bytes)
{
    if (bytes[0] < 0x80)
        return bytes[0] >= ' ' && bytes[0] != 0x7f;
    size_t length = (size_t)__builtin_clz(~((unsigned)bytes[0] << 24));
    if (length < 2 || length > 4)
        return 0;
    uint32_t code = bytes[0] & (0x7f >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    static const uint32_t smallest[] = {[2] = 0xa0, [3] = 0x800, [4] = 0x10000};
    bool invalid = code < smallest[length] || code > 0x10ffff || (code & ~0x7ffU) == 0xd800 ||
                   (code & ~1U) == 0xfffe;
    bool reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return invalid || reorders ? 0 : length;
}

static void write_ascii(FILE *out, enum text_syntax syntax, char c)
{
    if ((syntax == TEXT_XML && strchr("<>&\"'", c)) ||
        (syntax == TEXT_MARKDOWN && strchr("<>&@", c)))
        fprintf(out, "&#%d;", c);
    else if (syntax == TEXT_MARKDOWN && strchr("\\`*_[]|#~!$", c))
        fprintf(out, "\\%c", c);
    else if (syntax == TEXT_CSV && c == '"')
        fputs("\"\"", out);
    else if (syntax == TEXT_SHELL && c == '\'')
        fputs("'\\''", out);
    else
        putc_unlocked(c, out);
}

/* The length of the start of `text` that is sure to need no escape. */
static size_t plain_length(const unsigned char *text, enum text_syntax syntax)
{
    size_t length = 0;
    while ((text[length] | 0x20U) - 'a' < 26 ||
           (text[length] >= '(' && text[length] <= ';' && text[length] != '*') ||
           text[length] == ' ' || (text[length] == '_' && syntax != TEXT_MARKDOWN))
        length++;
    return length;
}

static bool is_shell_word(const char *text)
{
    for (const char *c = text; *c; c++)
        if (!isalnum((unsigned char)*c) && !strchr("_-./:,+=@%", *c))
            return false;
    return text[0];
}

void text_write(FILE *out, enum text_syntax syntax, const char *text)
{
    const char *quote = syntax == TEXT_CSV                             ? "\""
                        : syntax == TEXT_SHELL && !is_shell_word(text) ? "'"
                                                                       : "";
    fputs(quote, out);
    if (syntax == TEXT_CSV && text[0] && strchr("=+-@", text[0]))
        putc('\'', out);
    for (const unsigned char *next = (const unsigned char *)text; *next;) {
        size_t plain = plain_length(next, syntax), length = plain ?: printable_length(next);
        if (length == 0)
            fprintf(out, "\\x%02x", *next);
        else if (length == 1 && !plain)
            write_ascii(out, syntax, (char)*next);
        else
            fwrite_unlocked(next, 1, length, out);
        next += MAX(length, 1);
    }
    fputs(quote, out);
}

static bool is_printable(const char *text)
{
    const unsigned char *next = (const unsigned char *)text;
    for (size_t length; (length = printable_length(next));)
        next += length;
    return !*next;
}

char *text_escape(enum text_syntax syntax, const char *text)
{
    char *escaped = syntax == TEXT_PLAIN && is_printable(text) ? strdup(text) : NULL;
    if (escaped)
        return escaped;
    size_t size;
    FILE *out = open_memstream(&escaped, &size);
    if (out) {
        text_write(out, syntax, text);
        bool failed = ferror(out);
        if (fclose(out) == 0 && !failed && escaped)
            return escaped;
    }
    free(escaped);
    (void)error_no_memory();
    return NULL;
}

json_t *text_json(const char *text)
{
    AUTO_FREE char *escaped = text_escape(TEXT_PLAIN, text);
    json_t *string = json_string(escaped);
    if (!string)
        (void)error_no_memory();
    return string;
}
