#include "unwind/symbols/fault_guard.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>

#include "unwind/guarded_map.h"

/* The signal handler uses these. That is safe because only executables install it, and there an
 * access to a thread-local variable never allocates. libptk does not install it. */
static _Thread_local volatile sig_atomic_t is_guarded, has_lost_page;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic unsigned users;
static struct sigaction previous;
static uintptr_t page_size;

static bool replace_page(void *address)
{
    char *page = (char *)address - (uintptr_t)address % page_size;
    return mmap(page, page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
                -1, 0) != MAP_FAILED;
}

static void on_bus_error(int signal, siginfo_t *info, void *context)
{
    if (info->si_code == BUS_ADRERR && guarded_maps_repair(info->si_addr))
        return;
    if (is_guarded && info->si_code == BUS_ADRERR && replace_page(info->si_addr)) {
        has_lost_page = true;
    } else if (previous.sa_handler == SIG_DFL || previous.sa_handler == SIG_IGN) {
        sigaction(signal, &previous, NULL);
        raise(signal);
    } else if (previous.sa_flags & SA_SIGINFO) {
        previous.sa_sigaction(signal, info, context);
    } else {
        previous.sa_handler(signal);
    }
}

void fault_guard_retain(void)
{
    pthread_mutex_lock(&lock);
    if (!users++) {
        page_size = sysconf(_SC_PAGESIZE);
        struct sigaction ours = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO | SA_ONSTACK};
        sigaction(SIGBUS, &ours, &previous);
    }
    pthread_mutex_unlock(&lock);
}

void fault_guard_release(void)
{
    pthread_mutex_lock(&lock);
    struct sigaction current;
    if (!--users && sigaction(SIGBUS, NULL, &current) == 0 && current.sa_sigaction == on_bus_error)
        sigaction(SIGBUS, &previous, NULL);
    pthread_mutex_unlock(&lock);
}

int fault_guard_run(int (*work)(void *context), void *context, bool *has_faulted)
{
    /* If SIGBUS is blocked when a fault occurs, the kernel kills the process. */
    sigset_t bus_error, mask;
    sigemptyset(&bus_error);
    sigaddset(&bus_error, SIGBUS);
    pthread_sigmask(SIG_UNBLOCK, users ? &bus_error : NULL, &mask);
    has_lost_page = false;
    is_guarded = true;
    int status = work(context);
    is_guarded = false;
    if (sigismember(&mask, SIGBUS))
        pthread_sigmask(SIG_SETMASK, &mask, NULL);
    *has_faulted = has_lost_page || status < 0;
    return status;
}
