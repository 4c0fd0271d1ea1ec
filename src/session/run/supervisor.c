#include "session/run/supervisor.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#include "base/clock.h"

/* How long a command has to end by itself after an interrupt, and then after SIGTERM. */
#define INTERRUPT_GRACE (2 * NS_PER_S)
#define TERMINATE_GRACE (3 * NS_PER_S)
#define TARGET_CHECK_INTERVAL (20 * NS_PER_MS)
#define NEVER UINT64_MAX

int supervisor_init(struct supervisor *supervisor, void (*report_error)(void))
{
    *supervisor = (struct supervisor){.target_check_interval = TARGET_CHECK_INTERVAL,
                                      .report_error = report_error,
                                      .signal_fd = -1};
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        struct sigaction action;
        sigaction(endings[i], NULL, &action);
        bool under_nohup = endings[i] == SIGHUP && action.sa_handler == SIG_IGN;
        if (!under_nohup)
            sigaddset(&signals, endings[i]);
    }
    /* If SIGCHLD stayed ignored, the kernel would discard the command's status. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL},
              &supervisor->original_child_action);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGCONT);
    supervisor->watched = signals;
    supervisor->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    if (supervisor->signal_fd < 0)
        return error_errno("cannot watch for signals");
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &signals, &supervisor->original_mask);

    getrlimit(RLIMIT_NOFILE, &supervisor->original_file_limit);
    rlim_t hard = supervisor->original_file_limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){hard, hard});
    return 0;
}

void supervisor_deinit(struct supervisor *supervisor)
{
    supervisor_finish(supervisor);
    cleanup_close(&supervisor->signal_fd);
}

void supervisor_take_terminal(struct supervisor *supervisor)
{
    supervisor->has_terminal = true;
    sigdelset(&supervisor->watched, SIGCONT);
    signalfd(supervisor->signal_fd, &supervisor->watched, 0);
}

void supervisor_take_requests(struct supervisor *supervisor)
{
    sigaddset(&supervisor->watched, SIGUSR1);
    sigprocmask(SIG_BLOCK, &supervisor->watched, NULL);
    signalfd(supervisor->signal_fd, &supervisor->watched, 0);
}

static void restore_for_command(void *context)
{
    const struct supervisor *supervisor = context;
    setrlimit(RLIMIT_NOFILE, &supervisor->original_file_limit);
    sigaction(SIGCHLD, &supervisor->original_child_action, NULL);
    sigprocmask(SIG_SETMASK, &supervisor->original_mask, NULL);
    if (supervisor->before_exec)
        supervisor->before_exec(supervisor->context);
}

int supervisor_prepare(struct supervisor *supervisor, struct target *target, char *const *command)
{
    supervisor->target = target;
    supervisor->has_command = command[0];
    supervisor->timed_out = supervisor->terminated = false;
    supervisor->ended_unseen = supervisor->has_told_of_kills = false;
    supervisor->ended = 0;
    if (!supervisor->has_command)
        return 0;
    supervisor->kills_at_start = memory_count_kills();
    TRY(launch_prepare(&supervisor->launch, command, restore_for_command, supervisor));
    return target_set_command(target, supervisor->launch.pid, command[0]);
}

int supervisor_start(struct supervisor *supervisor, uint64_t duration)
{
    supervisor->started = supervisor->seen_running = clock_now_ns();
    supervisor->deadline = duration ? supervisor->started + duration : NEVER;
    if (!supervisor->has_command || launch_release(&supervisor->launch) == 0)
        return 0;
    supervisor->report_error();
    return supervisor->launch.status;
}

static bool command_is_running(struct supervisor *supervisor)
{
    return supervisor->launch.pid && supervisor->launch.released &&
           !launch_has_ended(&supervisor->launch);
}

bool supervisor_take_interrupt(struct supervisor *supervisor)
{
    bool interrupted = false;
    struct signalfd_siginfo info;
    while (read(supervisor->signal_fd, &info, sizeof(info)) == sizeof(info)) {
        if (info.ssi_signo == SIGCHLD) {
            launch_has_ended(&supervisor->launch);
            continue;
        }
        if (info.ssi_signo == SIGUSR1) {
            supervisor->has_request = true;
            continue;
        }
        bool running = command_is_running(supervisor);
        if (info.ssi_signo == SIGCONT) {
            supervisor->ended_unseen |= supervisor->launch.released && !running;
            continue;
        }
        /* A terminal's signal has reached the command too, unless it left our process group. */
        bool has_reached_command =
            running && info.ssi_code == SI_KERNEL && getpgid(supervisor->launch.pid) == getpgrp();
        /* What a key means is up to the command: a Python prompt or psql lives on after Ctrl-C. */
        if (has_reached_command && (info.ssi_signo == SIGINT || info.ssi_signo == SIGQUIT) &&
            !supervisor->has_terminal && !supervisor->ended && !supervisor->interrupted_by) {
            supervisor->key_signal = (int)info.ssi_signo;
            supervisor->key_time = clock_now_ns();
            continue;
        }
        if (running && !has_reached_command)
            kill(supervisor->launch.pid, (int)info.ssi_signo);
        uint64_t grace = running && !supervisor->interrupted_by ? INTERRUPT_GRACE : 0;
        supervisor->deadline = MIN(supervisor->deadline, clock_now_ns() + grace);
        supervisor->interrupted_by = (int)info.ssi_signo;
        interrupted = true;
    }
    return interrupted;
}

sigset_t supervisor_allow_interrupts_for(const char *path)
{
    sigset_t interrupts, mask;
    sigemptyset(&interrupts);
    struct stat status;
    if (stat(path, &status) == 0 && S_ISFIFO(status.st_mode)) {
        sigaddset(&interrupts, SIGINT);
        sigaddset(&interrupts, SIGTERM);
    }
    pthread_sigmask(SIG_UNBLOCK, &interrupts, &mask);
    return mask;
}

void supervisor_hold_interrupts(const sigset_t *mask)
{
    pthread_sigmask(SIG_SETMASK, mask, NULL);
}

static bool sleep_until(struct supervisor *supervisor, int fd, uint64_t until)
{
    struct pollfd fds[] = {{supervisor->signal_fd, POLLIN, 0}, {fd, POLLIN, 0}};
    uint64_t now = clock_now_ns(), left = until > now ? until - now : 0;
    struct timespec timeout = {(time_t)(left / NS_PER_S), (long)(left % NS_PER_S)};
    return ppoll(fds, COUNT_OF(fds), until == NEVER ? NULL : &timeout, NULL) > 0 &&
           fds[0].revents && supervisor_take_interrupt(supervisor);
}

bool supervisor_sleep(struct supervisor *supervisor, uint64_t until)
{
    return sleep_until(supervisor, -1, until);
}

static void note_end_of_command(struct supervisor *supervisor)
{
    if (supervisor->key_signal && supervisor->ended < supervisor->key_time + INTERRUPT_GRACE)
        supervisor->interrupted_by = supervisor->interrupted_by ?: supervisor->key_signal;
    /* With another target, the measuring went on while ptk was stopped. */
    if (!supervisor->ended_unseen || supervisor->target->kind != TARGET_COMMAND)
        return;
    if (launch_find_end_time(&supervisor->launch, supervisor->seen_running) == 0) {
        supervisor->ended = MIN(supervisor->launch.ended_at, supervisor->ended);
        return;
    }
    error_write_prefix("ptk was stopped when the command ended, so the elapsed time is too long");
    supervisor->report_error();
}

bool supervisor_wait(struct supervisor *supervisor, int fd, uint64_t until)
{
    if (supervisor->ended)
        return true;
    bool watches_target = !supervisor->has_command && supervisor->target->ids.count;
    until = MIN(until ? until : NEVER, supervisor->deadline);
    uint64_t before = clock_now_ns();
    sleep_until(supervisor, fd, watches_target ? MIN(until, supervisor->next_target_check) : until);
    uint64_t now = clock_now_ns();
    bool gone = supervisor->has_command && supervisor->launch.ended;
    /* A check that is nearly due is made now, which spares a wake-up. */
    if (watches_target &&
        now + supervisor->target_check_interval / 2 >= supervisor->next_target_check) {
        supervisor->next_target_check = now + supervisor->target_check_interval;
        gone = target_is_gone(supervisor->target);
    }
    if (!gone)
        supervisor->seen_running = before;
    if (!gone && now < supervisor->deadline)
        return false;
    supervisor->timed_out = !gone && !supervisor->interrupted_by;
    supervisor->ended = now;
    if (gone && supervisor->has_command)
        note_end_of_command(supervisor);
    return true;
}

void supervisor_terminate(struct supervisor *supervisor)
{
    if (supervisor->terminated || !command_is_running(supervisor))
        return;
    kill(supervisor->launch.pid, SIGTERM);
    supervisor->terminated = true;
}

int supervisor_status(const struct supervisor *supervisor)
{
    if (!supervisor->has_command || supervisor->timed_out)
        return 0;
    return supervisor->launch.ended ? supervisor->launch.status : 128 + supervisor->interrupted_by;
}

bool supervisor_explain_kills(struct supervisor *supervisor)
{
    const struct launch *launch = &supervisor->launch;
    if (!launch->pid || !launch->released || EXCHANGE(supervisor->has_told_of_kills, true))
        return false;
    return memory_explain_kills(supervisor->kills_at_start, launch->program,
                                launch->ended && launch->status == 128 + SIGKILL);
}

int supervisor_finish(struct supervisor *supervisor)
{
    supervisor_terminate(supervisor);
    supervisor->deadline = clock_now_ns() + TERMINATE_GRACE;
    while (command_is_running(supervisor) && clock_now_ns() < supervisor->deadline)
        sleep_until(supervisor, -1, supervisor->deadline);
    if (command_is_running(supervisor)) {
        error_write("%s (pid %d) has not ended on SIGTERM and is left running",
                    supervisor->launch.program, supervisor->launch.pid);
        supervisor->report_error();
    }
    if (supervisor_explain_kills(supervisor))
        supervisor->report_error();
    launch_deinit(&supervisor->launch);
    return supervisor_status(supervisor);
}
