/* Keeps names text wherever they go. Symbol, thread and file names are arbitrary bytes. */
#pragma once

#include <jansson.h>

#include "base/error.h"

enum text_syntax {
    TEXT_PLAIN,    /* a terminal or a line of a text file */
    TEXT_XML,      /* content or a quoted attribute, in XML, SVG or HTML */
    TEXT_MARKDOWN, /* a paragraph or a table cell */
    TEXT_CSV,      /* one whole field, with its quotes; a spreadsheet sees no formula */
    TEXT_SHELL,    /* one whole word of a command, quoted if it has to be */
};

/* Writes `text` so that it means nothing in `syntax`. In every syntax, bytes that are not UTF-8,
 * control characters and those that reorder text are spelled \xNN. */
void text_write(FILE *out, enum text_syntax syntax, const char *text);
/* The same as a new string, or NULL with the error set. */
char *text_escape(enum text_syntax syntax, const char *text);
/* A JSON string of the TEXT_PLAIN form, or NULL with the error set. */
json_t *text_json(const char *text);

/* For `CLEANUP(cleanup_json) json_t *value`. */
static inline void cleanup_json(json_t **value)
{
    json_decref(*value);
}
