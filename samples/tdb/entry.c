#include "samples/tdb/entry.h"

#include <ctype.h>
#include <string.h>

int entry_list_add(struct entry_list *list, struct entry entry)
{
    entry.path = arena_strndup(&list->strings, entry.path, strlen(entry.path));
    if (!entry.path)
        return error_no_memory();
    if (entry.digest) {
        char *digest = arena_strndup(&list->strings, entry.digest, strlen(entry.digest));
        if (!digest)
            return error_no_memory();
        for (char *digit = digest; *digit; digit++)
            *digit = (char)tolower((unsigned char)*digit);
        entry.digest = digest;
    }
    return vec_push(list, entry);
}

void entry_list_deinit(struct entry_list *list)
{
    vec_deinit(list);
    arena_deinit(&list->strings);
}

bool is_digest(const char *text)
{
    size_t digits = strspn(text, "0123456789abcdefABCDEF");
    return !text[digits] && (digits == 32 || digits == 40 || digits == 64 || digits == 128);
}
