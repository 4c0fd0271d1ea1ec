#include "cli/options/manual.h"

#include <ctype.h>
#include <string.h>
#include <time.h>

#include "base/units.h"

struct entry {
    const char *term, *text;
};

static const struct entry running_statuses[] = {
    {"125, 126, 127", "ptk failed or was misused; the command cannot be run; it was not found"},
    {"the command's own, or 128+signal", "the command failed; results are still written"},
    {0},
};
static const struct entry reading_statuses[] = {{"1", "failure"}, {"2", "misuse"}, {0}};
static const struct entry gate_statuses[] = {
    {"121", "a --fail-if condition holds"},
    {"122", "a --fail-if condition could not be judged"},
    {0},
};
static const struct entry variables[] = {
    {"NO_COLOR", "if set and not empty, a terminal gets no colour"},
    {"XDG_CACHE_HOME", "names are cached in its folder ptk/names; the default is ~/.cache"},
    {"PTK_NO_CACHE", "if set and not empty, that cache is neither read nor written"},
    {"DEBUGINFOD_URLS", "the servers that --debuginfod asks; without that option, none is asked"},
    {"TMPDIR", "where temporary files go"},
    {0},
};

/* Prints text with escapes for the characters that roff would interpret, or would typeset in a form
 * that cannot be pasted into a shell. */
static void print_span(const char *text, size_t length)
{
    static const char *const spellings[UINT8_MAX + 1] = {
        ['\\'] = "\\e",  ['-'] = "\\-",   ['\''] = "\\(aq", ['`'] = "\\(ga",
        ['"'] = "\\(dq", ['~'] = "\\(ti", ['^'] = "\\(ha"};
    if (text[0] == '.')
        fputs("\\&", stdout);
    for (size_t i = 0; i < length; i++) {
        const char *spelling = spellings[(uint8_t)text[i]];
        if (spelling)
            fputs(spelling, stdout);
        else
            putchar(text[i]);
    }
}

static void print_text(const char *before, const char *text, const char *after)
{
    fputs(before, stdout);
    print_span(text, strlen(text));
    fputs(after, stdout);
}

static void print_entries(const struct entry *entries)
{
    for (const struct entry *entry = entries; entry->term; entry++) {
        print_text(".TP\n\\fB", entry->term, "\\fR\n");
        print_text("", entry->text, "\n");
    }
}

static void print_heading(const char *name, const char *summary)
{
    const char *epoch = getenv("SOURCE_DATE_EPOCH");
    uint64_t seconds;
    time_t made = epoch && parse_unsigned(epoch, &seconds) >= 0 ? (time_t)seconds : time(NULL);
    struct tm day = {0};
    gmtime_r(&made, &day);
    fputs(".TH ", stdout);
    for (const char *letter = name; *letter; letter++)
        putchar(toupper(*letter));
    printf(" 1 %d-%02d-%02d \"ptk " PTK_VERSION "\" \"ptk manual\"\n.nh\n.ad l\n",
           day.tm_year + 1900, day.tm_mon + 1, day.tm_mday);
    print_text(".SH NAME\n", name, " \\- ");
    print_text("", summary, "\n");
}

void manual_print_overview(const struct command *const *commands)
{
    print_heading("ptk", "Profiling toolkit for Linux");
    puts(".SH SYNOPSIS\n\\fBptk\\fR COMMAND [OPTIONS]\n.br\n"
         "\\fBptk\\fR \\-\\-help | \\-\\-version | \\-\\-manual [COMMAND]\n"
         ".SH DESCRIPTION\n"
         "ptk shows where a program spends its time, on the CPU and off it.\n"
         "What was lost, cut, scaled or not measurable is said, never shown as zero.\n"
         ".PP\nStart with \\fBptk record \\-\\- PROGRAM\\fR, and open profile.svg in a browser.\n"
         ".SH COMMANDS");
    for (const struct command *const *command = commands; *command; command++) {
        print_text(".TP\n\\fBptk\\-", (*command)->name, "\\fR(1)\n");
        print_text("", (*command)->summary, "\n");
    }
    puts(".SH ENVIRONMENT");
    print_entries(variables);
    puts(".SH SEE ALSO\n\\fBtdb\\fR(1), \\fBperf_event_open\\fR(2)\n"
         ".PP\nThe guides are installed in share/doc/ptk.");
}

/* As in --help, a blank line ends a paragraph and indented lines keep their layout. */
static void print_details(const char *details)
{
    bool in_example = false, starts_paragraph = true;
    for (const char *line = details; *line;) {
        size_t length = strcspn(line, "\n");
        bool is_example = line[0] == ' ';
        if (in_example && !is_example)
            puts(".EE");
        if (length && (starts_paragraph || is_example != in_example))
            puts(is_example ? ".PP\n.EX" : ".PP");
        print_span(line, length);
        if (length)
            putchar('\n');
        in_example = is_example;
        starts_paragraph = !length;
        line += length + (line[length] != 0);
    }
    if (in_example)
        puts(".EE");
}

static void print_option(const struct option_spec *option)
{
    puts(".TP");
    if (option->letter)
        printf("\\fB\\-%c\\fR%s", option->letter, option->name ? ", " : "");
    if (option->name)
        print_text("\\fB\\-\\-", option->name, "\\fR");
    if (option->value)
        print_text(" \\fI", option->value, "\\fR");
    print_text("\n", option->help, "\n");
}

void manual_print_command(const struct command *command)
{
    char name[64];
    snprintf(name, sizeof(name), "ptk-%s", command->name);
    print_heading(name, command->summary);
    print_text(".SH SYNOPSIS\n\\fBptk ", command->name, "\\fR ");
    print_text("", command->usage, "\n");
    print_text(".SH DESCRIPTION\n", command->summary, ".\n");
    if (command->details)
        print_details(command->details);
    puts(".SH OPTIONS");
    print_option(&(struct option_spec){.letter = 'h', .name = "help", .help = "list the options"});
    bool has_gate = false;
    for (const struct option_group *group = command->groups; group->options; group++) {
        if (group->title && strcmp(group->title, "Options") != 0)
            print_text(".SS ", group->title, "\n");
        for (const struct option_spec *option = group->options; option->parse; option++) {
            print_option(option);
            has_gate |= option->name && strcmp(option->name, "fail-if") == 0;
        }
    }
    puts(".SH EXIT STATUS\nThe first that applies:");
    print_entries(command->runs_command ? running_statuses : reading_statuses);
    if (has_gate)
        print_entries(gate_statuses);
    print_entries((const struct entry[]){{"0", "success"}, {0}});
    puts(".SH SEE ALSO\n\\fBptk\\fR(1)");
}
