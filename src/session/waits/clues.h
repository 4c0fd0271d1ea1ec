/* Gathers what tracing and looks show of a wait while it lasts, and says at its end who ended it.
 */
#pragma once

#include "session/waits/wakers.h"

/* Of one wait. */
struct wait_clues {
    uint64_t began;
    uint64_t object_seen; /* 0 before a look; it holds only if the wait outlasts this */
    unsigned flags;       /* enum wait_flag, from the object */
    uint64_t woken;       /* 0 unless the wake-up was traced */
    struct wait_end traced;
    struct wait_object object; /* an earlier wait's until it has been seen */
};

/* This runs for every switch, and clearing the object too would take several times as long. */
static inline void clues_begin(struct wait_clues *clues, uint64_t time)
{
    clues->began = time;
    clues->object_seen = clues->woken = clues->flags = 0;
    clues->traced = (struct wait_end){0};
    clues->object.kind = OBJECT_UNKNOWN;
}

/* For all waits. A zeroed one is ready once `wakers.tasks` and `has_wakeups` are set. */
struct clue_reader {
    struct wakers wakers;
    bool has_wakeups;
    uint64_t last_unsampled;  /* the latest switch without a sample: tracing was off then */
    struct map known_objects; /* stacks whose waits need no more looks; clear it now and then */
};

void clue_reader_deinit(struct clue_reader *reader);

/* The enum wait_flag bits of a wait that has lasted until `time`. */
unsigned clues_flags(const struct wait_clues *clues, uint64_t time);
int clues_take_wakeup(struct wait_clues *clues, struct clue_reader *reader, const struct task *task,
                      const struct record *record);

/* Whether a look is worth its cost for a wait that already has this stack. */
bool clues_want_look(const struct wait_clues *clues, const struct clue_reader *reader,
                     uint32_t stack);
/* Call the first right after a look. The second may be slow, since it lists the target's sockets.
 */
void clues_take_look(struct wait_clues *clues, const struct clue_reader *reader,
                     const struct task *task, const struct thread_look *look);
int clues_find_flags(struct wait_clues *clues, struct clue_reader *reader, const struct task *task);
/* Tries that again for a wait that has lasted long, and returns whether it did. */
int clues_renew_flags(struct wait_clues *clues, struct clue_reader *reader, const struct task *task,
                      uint64_t now);

/* `record` puts the task back on a CPU. Call clues_remember with the wait's stack first. */
int clues_remember(const struct wait_clues *clues, struct clue_reader *reader, uint32_t stack,
                   uint64_t time, bool has_many_threads);
struct wait_end clues_conclude(const struct wait_clues *clues, struct clue_reader *reader,
                               const struct task *task, const struct record *record);
