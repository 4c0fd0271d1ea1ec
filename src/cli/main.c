#include <string.h>

#include "cli/messages.h"
#include "cli/options.h"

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
    fputs("\nStart with 'ptk record -- PROGRAM'. 'ptk COMMAND --help' gives the options.\n", out);
}

static int run(const struct command *command, int argc, char **argv)
{
    int status = command_run(command, argc, argv);
    if (status >= 0 && (fflush(stdout) != 0 || ferror(stdout)))
        status = error_errno("cannot write to standard output");
    if (status >= 0)
        return status;
    say_error();
    if (status == -EUSAGE && !error_remedy_text()[0])
        say("see 'ptk %s --help'", command->name);
    if (command->runs_command)
        return EXIT_PTK_FAILED;
    return status == -EUSAGE ? EXIT_MISUSE : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    setvbuf(stderr, NULL, _IOLBF, 0);
    if (argc < 2) {
        print_overview(stderr);
        return EXIT_MISUSE;
    }
    if (strcmp(argv[1], "--version") == 0) {
        puts("ptk " PTK_VERSION);
        return 0;
    }
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 ||
        strcmp(argv[1], "help") == 0) {
        if (argc == 2) {
            print_overview(stdout);
            return 0;
        }
        argv[1] = argv[2];
        argv[2] = "--help";
    }
    for (const struct command *const *command = commands; *command; command++)
        if (strcmp(argv[1], (*command)->name) == 0)
            return run(*command, argc - 1, argv + 1);
    say("unknown command '%s'", argv[1]);
    say("see 'ptk --help'");
    return EXIT_MISUSE;
}
