/* Folded stacks: "outermost;...;leaf WEIGHT" on each line. */
#pragma once

#include "export/format.h"
#include "export/source.h"

/* How a name's semicolon is spelled, and a '#' that would turn the line into a comment. */
#define FOLDED_SEMICOLON "\\x3b"
#define FOLDED_HASH "\\x23"

/* Writes each stack once, in the byte order of the lines. */
format_writer folded_write;

bool folded_is_line(struct span line);
/* Fills a new profile from a source that was begun as text. */
int folded_read(struct source *source, struct profile *profile);
