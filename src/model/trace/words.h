/* Short lists of names, written as one string. */
#pragma once

#include <stdbool.h>
#include <string.h>

/* Whether `word` is among `words`, which are separated by spaces. */
static inline bool words_have(const char *words, const char *word)
{
    for (size_t length; *words; words += length + (words[length] == ' ')) {
        length = strcspn(words, " ");
        if (length == strlen(word) && memcmp(words, word, length) == 0)
            return true;
    }
    return false;
}
