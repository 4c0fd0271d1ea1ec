/* Runs the command of --then for each file, beside the recording, which never waits for one. */
#pragma once

#include "base/vec.h"
#include "session/run/supervisor.h"

struct then_command {
    char *path;
    pid_t pid; /* 0 until it is started */
};

/* A zeroed one runs nothing. Both pointers are borrowed. */
struct then_commands {
    const char *script;
    struct supervisor *supervisor;
    VEC(struct then_command) queue; /* those that run come first */
    size_t running;
    bool has_told_of_backlog;
};

void then_commands_deinit(struct then_commands *commands);
int then_commands_add(struct then_commands *commands, const char *path);
/* Reports the commands that have failed, and starts those for which there is room. */
int then_commands_step(struct then_commands *commands);
/* Waits for the rest, until none has ended for a while or an interrupt comes. Those that still run
 * are then left running. */
int then_commands_finish(struct then_commands *commands);
