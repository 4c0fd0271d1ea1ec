/* Writes what the viewer's scripts read (data.js), as <data> elements that are valid in both SVG
 * and HTML. Elements of one name continue each other, since XML parsers limit a text's length. */
#pragma once

#include "export/viewer/flame.h"

/* A series of numbers, as text of five bits a character, lowest bits first. */
struct number_stream {
    FILE *out;
    const char *name;
    size_t index, length;
    char text[1 << 14];
};

enum {
    DIGIT_MORE = '?', /* '?' to '^': more digits follow */
    DIGIT_LAST = '_', /* '_' to '~' */
    MAX_DIGITS = 13,
};

/* Must also be called after the last number. */
void number_stream_flush(struct number_stream *stream);

static inline void number_stream_put(struct number_stream *stream, uint64_t number)
{
    if (stream->length + MAX_DIGITS > sizeof(stream->text))
        number_stream_flush(stream);
    char *next = stream->text + stream->length;
    for (; number >= 32; number /= 32)
        *next++ = (char)(DIGIT_MORE + number % 32);
    *next++ = (char)(DIGIT_LAST + number);
    stream->length = next - stream->text;
}

/* Writes "labels-INDEX" and "nodes-INDEX". */
void data_write_flame(FILE *out, size_t index, const struct flame *flame);
/* Writes "about-0". Its strings must come from text_json(). NULL counts as a lack of memory. */
int data_write_about(FILE *out, const json_t *about);
