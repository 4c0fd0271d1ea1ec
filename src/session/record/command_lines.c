#include "session/record/command_lines.h"

#include "base/files.h"
#include "session/target/procfs.h"

/* The pause between two readings is half of the program's age, within these bounds. A line is empty
 * until the exec is complete, so then the first pause is shorter. */
#define SHORTEST_RETRY_NS (100 * NS_PER_US)
#define SHORTEST_PAUSE_NS (20 * NS_PER_MS)
#define LONGEST_PAUSE_NS (2 * NS_PER_S)
/* The rings must not be kept waiting by a crowd of processes. */
#define SLICE_NS NS_PER_MS

enum {
    LONGEST_LINE = 4096
};

static const char CUT[] = " [cut]";

struct command_line {
    pid_t pid;
    uint32_t thread;     /* a row of its main thread, once a line was read */
    uint64_t started;    /* as in /proc/PID/stat, or 0 before the first reading */
    uint64_t since, due; /* the first reading of this program, and the next */
    uint32_t stored;     /* the string of its last row in the profile */
    char *held;          /* or NULL */
    uint64_t held_at;    /* when the reading of that was over */
};

static struct command_line *find_line(const struct command_lines *lines, pid_t pid)
{
    int index = map_get(&lines->by_pid, pid, 0);
    return index < 0 ? NULL : &lines->processes.items[index];
}

static int store(struct command_lines *lines, struct command_line *line, const char *text)
{
    uint32_t string = TRY(profile_add_string(lines->profile, text));
    if (EXCHANGE(line->stored, string) == string)
        return 0;
    return vec_push(&lines->profile->commands, (struct profile_command){line->thread, string});
}

/* The program is known to have run until `time`, and no longer. */
static int settle(struct command_lines *lines, struct command_line *line, uint64_t time)
{
    AUTO_FREE char *held = TAKE(line->held);
    return held && line->held_at < time ? store(lines, line, held) : 0;
}

static int start_again(struct command_lines *lines, struct command_line *line)
{
    free(TAKE(line->held));
    lines->due = line->due = line->since = 0;
    return store(lines, line, NULL);
}

int command_lines_begin(struct command_lines *lines, pid_t pid)
{
    TRY(command_lines_end(lines, pid, 0));
    lines->due = 0;
    int index = TRY(vec_push(&lines->processes, (struct command_line){.pid = pid}));
    return map_put(&lines->by_pid, pid, 0, index);
}

int command_lines_end(struct command_lines *lines, pid_t pid, uint64_t time)
{
    struct command_line *line = find_line(lines, pid);
    if (!line)
        return 0;
    TRY(settle(lines, line, time));
    *line = lines->processes.items[--lines->processes.count];
    TRY(map_put(&lines->by_pid, line->pid, 0, line - lines->processes.items));
    map_remove(&lines->by_pid, pid, 0);
    return 0;
}

int command_lines_take(struct command_lines *lines, const struct record *record)
{
    /* Any process may have had an exec among the lost records. */
    if (record->kind == RECORD_LOST && record->loss.kind == LOSS_TASKS)
        vec_each(line, &lines->processes)
            TRY(start_again(lines, line));
    if (record->kind != RECORD_NAME || !record->name.is_exec)
        return 0;
    struct command_line *line = find_line(lines, (pid_t)record->name.pid);
    return line ? start_again(lines, line) : 0;
}

/* Joins the arguments by blanks. A program that sets a title pads it with NULs or blanks. Returns
 * whether there was any text. */
static bool read_line(pid_t pid, char text[LONGEST_LINE + sizeof(CUT)])
{
    int length = file_read_text(text, LONGEST_LINE + 2, "/proc/%d/cmdline", pid);
    bool is_cut = length > LONGEST_LINE && (text[LONGEST_LINE] || text[LONGEST_LINE - 1]);
    length = MIN(length, LONGEST_LINE);
    while (length > 0 && (!text[length - 1] || text[length - 1] == ' '))
        length--;
    if (length <= 0)
        return false;
    for (int i = 0; i < length; i++)
        if (!text[i])
            text[i] = ' ';
    snprintf(text + length, sizeof(CUT), "%s", is_cut ? CUT : "");
    return true;
}

/* The start time shows a reused id even if the records of that were lost. */
static bool is_same_process(struct command_line *line)
{
    struct thread_status status;
    if (procfs_thread_status(line->pid, &status) < 0)
        return true; /* It has ended since, and the record of that decides. */
    line->started = line->started ?: status.started;
    return line->started == status.started;
}

static int update(struct command_lines *lines, struct command_line *line, const struct task *leader)
{
    char text[LONGEST_LINE + sizeof(CUT)];
    bool has_text = leader && task_is_live_thread(leader) && read_line(line->pid, text);
    uint64_t now = clock_now_ns();
    line->since = line->since ?: now;
    uint64_t shortest = has_text || line->stored ? SHORTEST_PAUSE_NS : SHORTEST_RETRY_NS;
    line->due = now + MIN(MAX((now - line->since) / 2, shortest), LONGEST_PAUSE_NS);
    if (!has_text || strcmp(text, profile_text(lines->profile, line->stored)) == 0 ||
        !is_same_process(line))
        return 0;
    line->thread = leader->thread;
    line->held_at = now;
    line->held = strdup(text);
    return line->held ? 0 : error_no_memory();
}

int command_lines_step(struct command_lines *lines, uint64_t settled,
                       const struct pipeline *pipeline, uint64_t *next)
{
    uint64_t now = clock_now_ns();
    if (!pipeline || now >= lines->due) {
        lines->due = UINT64_MAX;
        vec_each(line, &lines->processes) {
            if (line->held && line->held_at < settled)
                TRY(settle(lines, line, settled));
            if (pipeline && !line->held && now >= line->due && clock_now_ns() < now + SLICE_NS)
                TRY(update(lines, line, pipeline_find_task(pipeline, line->pid)));
            lines->due = MIN(lines->due, line->due);
        }
    }
    if (pipeline)
        *next = MIN(*next, lines->due);
    return 0;
}

void command_lines_sweep_threads(struct command_lines *lines, struct thread_sweep *sweep)
{
    vec_each(line, &lines->processes)
        thread_sweep_visit(sweep, &line->thread);
}

void command_lines_deinit(struct command_lines *lines)
{
    vec_each(line, &lines->processes)
        free(line->held);
    vec_deinit(&lines->processes);
    map_deinit(&lines->by_pid);
}
