#include "base/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

int parse_unsigned(const char *text, uint64_t *number)
{
    char *end;
    errno = 0;
    *number = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)text[0]) || *end)
        return error_set(EINVAL, "'%s' is not a whole number", text);
    return errno ? error_set(ERANGE, "%s is too large", text) : 0;
}

static const struct {
    const char *name;
    double ns;
} time_units[] = {{"s", 1e9}, {"ms", 1e6}, {"us", 1e3},   {"ns", 1},
                  {"", 1e9},  {"m", 6e10}, {"min", 6e10}, {"h", 3.6e12}};

int parse_duration(const char *text, uint64_t *ns)
{
    char *unit;
    double amount = strtod(text, &unit);
    bool is_number = unit != text && amount >= 0;
    unit += strspn(unit, " ");
    for (size_t i = 0; is_number && i < COUNT_OF(time_units); i++) {
        if (strcasecmp(unit, time_units[i].name) != 0)
            continue;
        if (amount * time_units[i].ns > 1e18)
            return error_set(ERANGE, "%s is too long", text);
        *ns = (uint64_t)(amount * time_units[i].ns + 0.25);
        return 0;
    }
    return error_set(EINVAL, "'%s' is not a time such as 5s, 250ms or 2m", text);
}

struct short_text format_count(uint64_t number)
{
    char digits[24];
    int count = snprintf(digits, sizeof(digits), "%" PRIu64, number);
    struct short_text result = {0};
    for (int i = 0, length = 0; i < count; i++) {
        if (i && (count - i) % 3 == 0)
            result.text[length++] = ',';
        result.text[length++] = digits[i];
    }
    return result;
}

struct short_text format_duration(uint64_t ns)
{
    size_t unit = 0;
    while (time_units[unit].ns > 1 && (double)ns < time_units[unit].ns * 0.9995)
        unit++;
    double amount = (double)ns / time_units[unit].ns;
    int decimals = amount >= 99.95 || ns < 1000 ? 0 : amount >= 9.995 ? 1 : 2;
    struct short_text result;
    snprintf(result.text, sizeof(result.text), "%.*f %s", decimals, amount,
             ns ? time_units[unit].name : "s");
    return result;
}

struct short_text format_bytes(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    size_t unit = 0;
    double amount = (double)bytes;
    for (; amount >= 1024 && unit + 1 < COUNT_OF(units); unit++)
        amount /= 1024;
    bool whole = amount >= 100 || amount == (double)(uint64_t)amount;
    struct short_text result;
    snprintf(result.text, sizeof(result.text), "%.*f %s", !whole, amount, units[unit]);
    return result;
}

struct short_text format_share(uint64_t part, uint64_t whole)
{
    double percent = whole ? 100.0 * (double)part / (double)whole : 0;
    if (part && percent < 0.05)
        return (struct short_text){"<0.1%"};
    struct short_text result;
    snprintf(result.text, sizeof(result.text), "%.1f%%",
             part < whole ? MIN(percent, 99.9) : percent);
    return result;
}
