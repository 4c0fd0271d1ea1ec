/* Joins the entries into system calls with the returns from them. Threads are known by small
 * indexes of the caller's choosing. A zeroed pairing is ready, but for its first two fields. */
#pragma once

#include "model/trace/call.h"

/* May take the call's paths. */
typedef int call_handler(void *context, struct call *call);

enum caller_state {
    CALLER_UNSEEN,
    CALLER_OUTSIDE,
    CALLER_INSIDE,
    /* A signal ended its call. If that signal kills it, the call never returned. */
    CALLER_INTERRUPTED,
};

struct caller {
    enum caller_state state;
    struct call call;
    char *paths[CALL_MAX_PATHS]; /* they may come before the entry or after it */
    int32_t paths_number;
};

struct pairing {
    call_handler *handler;
    void *context;
    VEC(struct caller) callers;
};

void pairing_deinit(struct pairing *pairing);

/* `entry` has all but the end, the result and the paths. */
int pairing_enter(struct pairing *pairing, uint32_t caller, const struct call *entry);
/* Takes the strings, which belong to the native call `number` that the thread is entering. */
int pairing_add_paths(struct pairing *pairing, uint32_t caller, int32_t number, char **paths);
/* `exit` has the id, end, result, thread and CPU. */
int pairing_return(struct pairing *pairing, uint32_t caller, const struct call *exit);
int pairing_thread_ended(struct pairing *pairing, uint32_t caller, uint64_t time);
/* An exec gave the thread `from` the id of the thread `to`, which has ended. */
int pairing_move(struct pairing *pairing, uint32_t from, uint32_t to);
/* After a gap, a return may belong to a later call than the entry that was seen. */
int pairing_records_lost(struct pairing *pairing);
/* Takes it that the threads whose calls were interrupted before `time` have survived. */
int pairing_settle(struct pairing *pairing, uint64_t time);
/* Hands out the calls that are still going on. */
int pairing_finish(struct pairing *pairing, uint64_t time);

bool pairing_has_seen(const struct pairing *pairing, uint32_t caller);
bool pairing_is_in_exec(const struct pairing *pairing, uint32_t caller);
