#include "cli/record/then_commands.h"

#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/units.h"
#include "cli/messages.h"

#define VARIABLE "PTK_FILE="
#define PATIENCE (10 * NS_PER_S)

enum {
    MOST_RUNNING = 16,
    MOST_QUEUED = 10000,
};

void then_commands_deinit(struct then_commands *commands)
{
    vec_each(command, &commands->queue)
        free(command->path);
    vec_deinit(&commands->queue);
}

int then_commands_add(struct then_commands *commands, const char *path)
{
    if (!commands->script)
        return 0;
    if (commands->queue.count >= MOST_RUNNING && !EXCHANGE(commands->has_told_of_backlog, true))
        say("--then is slower than the recording, so files wait their turn");
    if (commands->queue.count >= MOST_QUEUED) {
        say("--then is too far behind, and is not run for %s", path);
        return 0;
    }
    AUTO_FREE char *copy = strdup(path);
    if (!copy)
        return error_no_memory();
    TRY(vec_push(&commands->queue, (struct then_command){.path = copy}));
    copy = NULL;
    return 0;
}

/* It gets a process group of its own, so that the Ctrl-C which ends a run does not end it too. */
static int spawn(const struct then_commands *commands, char **environment, pid_t *pid)
{
    CLEANUP(posix_spawnattr_destroy) posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);
    posix_spawnattr_setsigmask(&attributes, &commands->supervisor->original_mask);
    CLEANUP(posix_spawn_file_actions_destroy) posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    char *arguments[] = {"sh", "-c", (char *)commands->script, NULL};
    return posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0)
               ?: posix_spawn(pid, "/bin/sh", &actions, &attributes, arguments, environment);
}

/* Returns whether it runs. */
static int start(const struct then_commands *commands, struct then_command *command)
{
    AUTO_FREE char *setting = malloc(sizeof(VARIABLE) + strlen(command->path));
    if (!setting)
        return error_no_memory();
    stpcpy(stpcpy(setting, VARIABLE), command->path);
    AUTO_VEC VEC(char *) environment = {0};
    for (char **variable = environ; *variable; variable++)
        if (strncmp(*variable, VARIABLE, strlen(VARIABLE)) != 0)
            TRY(vec_push(&environment, *variable));
    TRY(vec_push(&environment, setting));
    TRY(vec_push(&environment, NULL));
    int number = spawn(commands, environment.items, &command->pid);
    if (number)
        say("cannot run --then for %s: %s", command->path, strerror(number));
    return !number;
}

static bool has_ended(const struct then_command *command)
{
    int status = 0;
    if (!waitpid(command->pid, &status, WNOHANG))
        return false;
    if (WIFSIGNALED(status))
        say("--then was killed by signal %d for %s", WTERMSIG(status), command->path);
    else if (WEXITSTATUS(status))
        say("--then failed with status %d for %s", WEXITSTATUS(status), command->path);
    return true;
}

static void drop(struct then_commands *commands, size_t index)
{
    struct then_command *command = &commands->queue.items[index];
    free(command->path);
    memmove(command, command + 1, (--commands->queue.count - index) * sizeof(*command));
}

int then_commands_step(struct then_commands *commands)
{
    for (size_t i = commands->running; i--;) {
        if (has_ended(&commands->queue.items[i])) {
            drop(commands, i);
            commands->running--;
        }
    }
    while (commands->running < MIN(commands->queue.count, MOST_RUNNING)) {
        if (TRY(start(commands, &commands->queue.items[commands->running])))
            commands->running++;
        else
            drop(commands, commands->running);
    }
    commands->has_told_of_backlog &= commands->queue.count > 0;
    return 0;
}

int then_commands_finish(struct then_commands *commands)
{
    uint64_t deadline = clock_now_ns() + PATIENCE;
    TRY(then_commands_step(commands));
    while (commands->queue.count && clock_now_ns() < deadline) {
        size_t before = commands->queue.count;
        progress_show("waiting for --then on %s more file%s; Ctrl-C leaves it",
                      format_count(before).text, before == 1 ? "" : "s");
        if (supervisor_sleep(commands->supervisor, deadline))
            break;
        TRY(then_commands_step(commands));
        if (commands->queue.count < before)
            deadline = clock_now_ns() + PATIENCE;
    }
    progress_clear();
    vec_each(command, &commands->queue)
        if (command->pid)
            say("--then has not ended for %s, and is left running (pid %d)", command->path,
                command->pid);
        else
            say("--then was not run for %s", command->path);
    return 0;
}
