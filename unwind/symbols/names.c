#include "unwind/symbols/names.h"

#include <ctype.h>
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <string.h>

enum {
    /* The C++ demangler's own limit is 1,024 bytes, which real templates pass. It needs some
     * hundred bytes of stack for each. */
    MAX_MANGLED = 4096,
    /* Back-references let a short name expand without end. */
    MAX_DEMANGLED = 32768,
};

/* What GCC and LLVM append to the pieces and specialised copies of a function. */
static const char *const clone_suffixes[] = {
    "cold", "part",  "isra",   "constprop",   "lto_priv", "localalias",
    "llvm", "clone", "__uniq", "specialized", "__part",
};

static bool is_clone_suffix(const char *word, size_t length)
{
    for (size_t i = 0; i < COUNT_OF(clone_suffixes); i++)
        if (strlen(clone_suffixes[i]) == length && memcmp(word, clone_suffixes[i], length) == 0)
            return true;
    return false;
}

/* Drops each ".WORD" and ".WORD.NUMBER" of a clone from the end. */
static size_t length_without_clones(const char *symbol, size_t length)
{
    for (size_t end = length;;) {
        const char *dot = memrchr(symbol, '.', end);
        if (!dot || dot == symbol)
            return length;
        size_t word_length = symbol + end - (dot + 1);
        bool is_number = end == length && isdigit((unsigned char)dot[1]);
        end = dot - symbol;
        if (is_clone_suffix(dot + 1, word_length))
            length = end;
        else if (!is_number)
            return length;
    }
}

struct demangled {
    jmp_buf too_long;
    size_t length;
    char text[MAX_DEMANGLED];
};

static void append_piece(const char *piece, size_t length, void *context)
{
    struct demangled *demangled = context;
    if (length > MAX_DEMANGLED - demangled->length)
        longjmp(demangled->too_long, 1);
    memcpy(demangled->text + demangled->length, piece, length);
    demangled->length += length;
}

static bool demangle(const char *mangled, struct demangled *demangled)
{
    if (setjmp(demangled->too_long))
        return false;
    /* Rust's older form is also valid C++, which would keep the hash and the escapes. */
    demangled->length = 0;
    if (rust_demangle_callback(mangled, DMGL_NO_OPTS, append_piece, demangled))
        return true;
    demangled->length = 0;
    return cplus_demangle_v3_callback(mangled, DMGL_NO_RECURSE_LIMIT, append_piece, demangled);
}

int name_add_readable(struct interner *names, const char *symbol)
{
    size_t length = *symbol ? 1 + strcspn(symbol + 1, "@") : 0;
    length = length_without_clones(symbol, MIN(length, MAX_DEMANGLED));
    if (length < MAX_MANGLED && symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R')) {
        char mangled[MAX_MANGLED];
        *(char *)mempcpy(mangled, symbol, length) = '\0';
        struct demangled demangled;
        if (demangle(mangled, &demangled) && demangled.length)
            return interner_add(names, demangled.text, demangled.length);
    }
    return interner_add(names, symbol, length);
}

bool alias_is_better(struct alias one, struct alias other)
{
    if (!other.name)
        return true;
    int order = COMPARE(one.binding == BINDING_LOCAL, other.binding == BINDING_LOCAL);
    if (!order)
        order = COMPARE(strspn(one.name, "_"), strspn(other.name, "_"));
    if (!order)
        order = COMPARE(one.binding, other.binding);
    if (!order)
        order = COMPARE(strcspn(one.name, "@"), strcspn(other.name, "@"));
    return (order ? order : strcmp(one.name, other.name)) < 0;
}
