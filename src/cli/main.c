#include <string.h>

#include "cli/messages.h"
#include "cli/options/completions.h"
#include "cli/options/manual.h"
#include "cli/options/options.h"
#include "unwind/guarded_map.h"

/* The makefile defines EACH_COMMAND from the files in commands/. */
#define DECLARE_COMMAND(name) extern const struct command name##_command;
#define LIST_COMMAND(name) &name##_command,
EACH_COMMAND(DECLARE_COMMAND)
static const struct command *const commands[] = {EACH_COMMAND(LIST_COMMAND) NULL};

static void print_overview(FILE *out)
{
    fputs("Usage: ptk COMMAND [OPTIONS]\n\nCommands:\n", out);
    for (const struct command *const *command = commands; *command; command++)
        fprintf(out, "  %-10s %s\n", (*command)->name, (*command)->summary);
    fputs("\nStart with 'ptk record -- PROGRAM'. 'ptk COMMAND --help' gives the options.\n"
          "Names are cached in $XDG_CACHE_HOME/ptk or ~/.cache/ptk, unless PTK_NO_CACHE=1.\n",
          out);
}

static int flush_output(void)
{
    if (fflush(stdout) != 0 || ferror(stdout))
        return error_errno("cannot write to standard output");
    return 0;
}

static int run(const struct command *command, int argc, char **argv)
{
    int status = command_run(command, argc, argv);
    if (status >= 0)
        status = flush_output() ?: status;
    if (status >= 0)
        return status;
    say_error();
    if (status == -EUSAGE && !error_remedy_text()[0])
        say("see 'ptk %s --help'", command->name);
    if (command->runs_command)
        return EXIT_PTK_FAILED;
    return status == -EUSAGE ? EXIT_MISUSE : EXIT_FAILURE;
}

static bool is_help(const char *word)
{
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0;
}

/* Handles --version, --help, --manual and --complete. Returns false if `words` ask for none of
 * them. */
static bool describe(char **words)
{
    bool wants_manual = strcmp(words[0], "--manual") == 0;
    const struct command *topic = words[1] ? command_find(commands, words[1]) : NULL;
    if (strcmp(words[0], "--version") == 0)
        puts("ptk " PTK_VERSION);
    else if (strcmp(words[0], "--complete") == 0)
        completions_print(commands, words + 1);
    else if (is_help(words[0]) && (!words[1] || is_help(words[1])))
        print_overview(stdout);
    else if (wants_manual && !words[1])
        manual_print_overview(commands);
    else if (wants_manual && topic)
        manual_print_command(topic);
    else
        return false;
    return true;
}

int main(int argc, char **argv)
{
    setvbuf(stderr, NULL, _IOLBF, 0);
    guarded_maps_allow();
    if (argc < 2) {
        print_overview(stderr);
        return EXIT_MISUSE;
    }
    if (describe(argv + 1)) {
        if (flush_output() >= 0)
            return 0;
        say_error();
        return EXIT_FAILURE;
    }
    if (is_help(argv[1]) || strcmp(argv[1], "--manual") == 0) {
        argv[1] = argv[2];
        argv[2] = "--help";
    }
    const struct command *command = command_find(commands, argv[1]);
    if (command)
        return run(command, argc - 1, argv + 1);
    say("unknown command '%s'", argv[1]);
    say("see 'ptk --help'");
    return EXIT_MISUSE;
}
