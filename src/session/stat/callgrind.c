#include "session/stat/callgrind.h"

#include <string.h>

#include "base/files.h"

const char *const callgrind_dump_options[] = {
    "--dump-before=fork",     "--dump-before=_Fork",   "--dump-before=vfork",
    "--dump-before=clone",    "--dump-before=__clone", "--dump-before=execve",
    "--dump-before=execveat", "--dump-before=fexecve", NULL,
};

static const char *const cost_names[COST_COUNT] = {
    "Ir", "Dr", "Dw", "I1mr", "D1mr", "D1mw", "ILmr", "DLmr", "DLmw", "Bc", "Bcm", "Bi", "Bim",
};

enum dump_cause {
    DUMP_OTHER,
    DUMP_FORK,
    DUMP_EXEC,
    DUMP_EXIT
};

struct dump {
    bool is_whole;
    enum dump_cause cause;
    uint64_t part;
    uint64_t from, to;       /* in basic blocks since the exec */
    int columns[COST_COUNT]; /* the cost in each column of the totals, or -1 */
    size_t column_count;
    uint64_t costs[COST_COUNT];
};

struct callgrind_process {
    pid_t pid;
    bool is_forked; /* it has made no exec since */
    uint64_t parts;
    enum dump_cause last_cause;
};

static char *after(char *line, const char *prefix)
{
    return strncmp(line, prefix, strlen(prefix)) == 0 ? line + strlen(prefix) : NULL;
}

static void read_columns(char *names, struct dump *dump)
{
    dump->column_count = 0;
    for (char *name; dump->column_count < COST_COUNT && (name = strtok_r(names, " \n", &names));) {
        int cost = COST_COUNT - 1;
        while (cost >= 0 && strcmp(name, cost_names[cost]) != 0)
            cost--;
        dump->columns[dump->column_count++] = cost;
    }
}

/* Zeros at the end of the line are left out. */
static void read_totals(char *numbers, struct dump *dump)
{
    dump->is_whole = dump->column_count && strchr(numbers, '\n');
    for (size_t i = 0; i < dump->column_count; i++) {
        uint64_t number = strtoull(numbers, &numbers, 10);
        if (dump->columns[i] >= 0)
            dump->costs[dump->columns[i]] = number;
    }
}

static enum dump_cause read_cause(char *trigger)
{
    if (after(trigger, "--dump-before="))
        return strstr(trigger, "exec") ? DUMP_EXEC : DUMP_FORK;
    return after(trigger, "Program termination") ? DUMP_EXIT : DUMP_OTHER;
}

static void read_dump(struct callgrind_ledger *ledger, FILE *file, struct dump *dump)
{
    AUTO_FREE char *line = NULL;
    char *rest;
    for (size_t size = 0; getline(&line, &size, file) > 0;) {
        if ((rest = after(line, "totals:"))) {
            read_totals(rest, dump);
        } else if ((rest = after(line, "events:"))) {
            read_columns(rest, dump);
        } else if ((rest = after(line, "part:"))) {
            dump->part = strtoull(rest, NULL, 10);
        } else if ((rest = after(line, "desc: Trigger: "))) {
            dump->cause = read_cause(rest);
        } else if ((rest = after(line, "desc: Timerange: Basic block "))) {
            dump->from = strtoull(rest, &rest, 10);
            dump->to = strtoull(rest + strspn(rest, " -"), NULL, 10);
        } else if ((rest = after(line, "creator: ")) && !ledger->creator[0]) {
            snprintf(ledger->creator, sizeof(ledger->creator), "%.*s", (int)strcspn(rest, "\n"),
                     rest);
        }
    }
}

static int note_flaw(struct callgrind_ledger *ledger, const char *flaw)
{
    ledger->flaw = ledger->flaw ?: flaw;
    return 0;
}

int callgrind_ledger_begin(struct callgrind_ledger *ledger, pid_t pid)
{
    int index = map_get(&ledger->by_pid, (uint64_t)pid, 0);
    if (index < 0) {
        struct callgrind_process born = {.pid = pid, .is_forked = ledger->processes.count > 0};
        index = TRY(vec_push(&ledger->processes, born));
        return map_put(&ledger->by_pid, (uint64_t)pid, 0, (uint32_t)index);
    }
    struct callgrind_process *process = &ledger->processes.items[index];
    if (process->last_cause != DUMP_EXEC)
        note_flaw(ledger, "a process made an exec where Valgrind could not see it coming (in a "
                          "stripped static program, or by a direct system call), which lost its "
                          "counts");
    *process = (struct callgrind_process){.pid = pid};
    return 0;
}

static int enter(struct callgrind_ledger *ledger, struct callgrind_process *process,
                 const struct dump *dump)
{
    if (!dump->is_whole || dump->part != ++process->parts)
        return note_flaw(ledger, "some of Valgrind's output was lost or cut short");
    if (process->is_forked && dump->part == 1 && map_get(&ledger->fork_points, dump->from, 0) < 0)
        note_flaw(ledger, "a process forked where Valgrind could not see it coming (in a stripped "
                          "static program, or by a direct system call), which copied its counts");
    process->last_cause = dump->cause;
    for (int cost = 0; cost < COST_COUNT; cost++)
        ledger->costs[cost] += dump->costs[cost];
    return dump->cause == DUMP_FORK ? map_put(&ledger->fork_points, dump->to, 0, 0) : 0;
}

int callgrind_ledger_add(struct callgrind_ledger *ledger, pid_t pid, FILE *file)
{
    int index = map_get(&ledger->by_pid, (uint64_t)pid, 0);
    if (index < 0)
        return note_flaw(ledger, "Valgrind wrote counts for a process that it never announced");
    struct dump dump = {0};
    if (file)
        read_dump(ledger, file, &dump);
    return enter(ledger, &ledger->processes.items[index], &dump);
}

int callgrind_ledger_close(struct callgrind_ledger *ledger, const char *prefix)
{
    if (ledger->processes.count == 0)
        note_flaw(ledger, "Valgrind did not start the command");
    vec_each(process, &ledger->processes) {
        AUTO_FCLOSE FILE *file = NULL;
        struct dump dump = {0};
        if (file_open_text(&file, "%s.%d", prefix, process->pid) == 0)
            read_dump(ledger, file, &dump);
        if (dump.cause == DUMP_EXIT)
            TRY(enter(ledger, process, &dump));
        else
            note_flaw(ledger, "a process left no counts: it outlived the command, or got SIGKILL, "
                              "or Valgrind could not run it");
    }
    return 0;
}

void callgrind_ledger_deinit(struct callgrind_ledger *ledger)
{
    vec_deinit(&ledger->processes);
    map_deinit(&ledger->by_pid);
    map_deinit(&ledger->fork_points);
}
