/* Decides when a run is over (the command or the target ended, --for ran out, a signal came) and
 * with what status. The command keeps the signals and limits that ptk was started with.
 *
 *     supervisor_init            once, before any thread is created
 *     supervisor_prepare         for each run; then open events on the target
 *     supervisor_start
 *     supervisor_wait            until it returns true; then read the results
 *     supervisor_finish
 */
#pragma once

#include <signal.h>

#include "session/system/memory.h"
#include "session/target/launch.h"
#include "session/target/target.h"

struct supervisor {
    /* Runs in the child before its exec, if set; must be async-signal-safe. */
    void (*before_exec)(void *context);
    void *context;
    uint64_t target_check_interval; /* ns; how soon the end of an attached target is seen */

    struct launch launch;    /* its status and usage hold once launch.ended is set */
    uint64_t started, ended; /* clock_now_ns() of the latest run */
    int interrupted_by;      /* the signal, or 0; stays set across runs */
    int key_signal;          /* the latest one from the keyboard that was left to a command, or 0 */
    bool timed_out;          /* --for ended the latest run */
    bool has_request;        /* SIGUSR1 has come; the caller clears it */

    void (*report_error)(void);
    struct target *target;
    bool has_command, terminated;
    uint64_t deadline, next_target_check;
    uint64_t key_time, seen_running;
    bool has_terminal, ended_unseen, has_told_of_kills;
    struct oom_kills kills_at_start;
    int signal_fd;
    sigset_t watched, original_mask;
    struct sigaction original_child_action;
    struct rlimit original_file_limit;
};

/* Takes over SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGCHLD and SIGCONT for the rest of the process,
 * turns SIGPIPE and SIGXFSZ into write errors, and raises the soft limit on descriptors.
 * `report_error` tells the user of an error that does not end ptk. */
int supervisor_init(struct supervisor *supervisor, void (*report_error)(void));
void supervisor_deinit(struct supervisor *supervisor);
/* For a ptk that reads the keyboard itself: Ctrl-C is then meant for it, and not only for the
 * command. SIGCONT is left to the caller. */
void supervisor_take_terminal(struct supervisor *supervisor);

/* Also takes over SIGUSR1. Like supervisor_init, it must come before any thread is created. */
void supervisor_take_requests(struct supervisor *supervisor);

/* Forks and holds `command` unless it is empty, and tells the target. Borrows both. */
int supervisor_prepare(struct supervisor *supervisor, struct target *target, char *const *command);
/* Lets the command run; `duration` is in ns, or 0. If the exec fails, reports why and returns the
 * exit status for it, 126 or 127. Otherwise returns 0. */
int supervisor_start(struct supervisor *supervisor, uint64_t duration);
/* Sleeps until `fd` (or -1) is readable, the clock reaches `until` (0 for never) or the run is
 * over, and returns whether it is over. May return early. */
bool supervisor_wait(struct supervisor *supervisor, int fd, uint64_t until);
/* Whether another interrupt has come since the run ended. */
bool supervisor_take_interrupt(struct supervisor *supervisor);
/* Once the run has ended: sleeps until any signal comes, a child's end included, or the clock
 * reaches `until`. Returns whether it was an interrupt. */
bool supervisor_sleep(struct supervisor *supervisor, uint64_t until);
/* Sends SIGTERM to a command that still runs. */
void supervisor_terminate(struct supervisor *supervisor);
/* The run's exit status: the command's, or 0 if there was none or --for ended it. */
int supervisor_status(const struct supervisor *supervisor);
/* If the kernel has killed the command or others for lack of memory, says so in the current error
 * and returns true. It does so once; supervisor_finish reports what nobody has asked about. */
bool supervisor_explain_kills(struct supervisor *supervisor);
/* Opening a FIFO waits for a reader, perhaps for ever. If `path` is one, SIGINT and SIGTERM end ptk
 * until supervisor_hold_interrupts is given the result. */
sigset_t supervisor_allow_interrupts_for(const char *path);
void supervisor_hold_interrupts(const sigset_t *mask);
/* Terminates the command if need be, waits a while for it, reaps it and returns the status. */
int supervisor_finish(struct supervisor *supervisor);
