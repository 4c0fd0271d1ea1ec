#include "session/waits/wait_kinds.h"

#include <string.h>

#include "base/pattern.h"

static const char *without_underscores(const char *function)
{
    return function + strspn(function, "_");
}

bool function_waits_for_disk(const char *function)
{
    static const char *const starts[] = {
        /* What the kernel itself accounts as I/O wait. */
        "io_schedule", "blk_io_schedule", "wait_for_completion_io", "mutex_lock_io",
        /* Waits for another thread's I/O: journals, writeback, asynchronous requests. */
        "jbd2_log_wait_commit", "jbd2_journal_commit_transaction", "wait_transaction_locked",
        "balance_dirty_pages", "wb_wait_for_completion", "read_events", "do_io_getevents",
        "submit_bio_wait", "xfs_buf_iowait", "xlog_wait", "xlog_force_lsn", "xlog_cil_force",
        "wait_for_commit", "btrfs_start_ordered_extent", "btrfs_wait_ordered", "wait_log_commit"};
    return starts_with_any(without_underscores(function), starts, COUNT_OF(starts));
}

enum thread_state wait_kind_from_proc(char state, const char *channel)
{
    /* Uninterruptible sleep is for storage, but for these. */
    static const char *const other_starts[] = {
        "kernel_clone", "do_fork",   "wait_for_vfork", "de_thread",     "rwsem",       "mutex",
        "down",         "mmap_",     "vm_mmap",        "vm_munmap",     "do_mprotect", "lock_mm",
        "vma_",         "percpu_",   "synchronize_",   "wait_rcu",      "rcu_",        "exp_funnel",
        "flush_work",   "msleep",    "usleep_range",   "affine_move",   "stop_one",    "sched_exec",
        "rtnl_",        "lock_sock", "coredump",       "do_user_addr_", "anon_pipe",   "pipe_"};
    if (function_waits_for_disk(channel) ||
        (state == 'D' &&
         !starts_with_any(without_underscores(channel), other_starts, COUNT_OF(other_starts))))
        return STATE_WAIT_DISK;
    return STATE_WAIT_OTHER;
}
