#include "model/thread_sweep.h"

int thread_sweep_begin(struct thread_sweep *sweep, const struct profile *profile)
{
    *sweep = (struct thread_sweep){0};
    TRY(vec_extend(&sweep->ids, profile->threads.count + 1));
    sweep->ids.items[0] = 1;
    return 0;
}

static void visit_samples(struct thread_sweep *sweep, struct profile *profile)
{
    vec_each(sample, &profile->samples) {
        thread_sweep_visit(sweep, &sample->thread);
        thread_sweep_visit(sweep, &sample->waker);
    }
}

static void visit_commands(struct thread_sweep *sweep, struct profile *profile)
{
    vec_each(command, &profile->commands)
        thread_sweep_visit(sweep, &command->thread);
}

/* Leaves the last command line of each process whose main thread stays. */
static void drop_commands(struct thread_sweep *sweep, struct profile *profile)
{
    enum {
        HAS_COMMAND = 2
    };
    struct profile_command *commands = profile->commands.items;
    size_t count = profile->commands.count, first_kept = count;
    for (size_t i = count; i--;) {
        uint32_t *state = &sweep->ids.items[profile->threads.items[commands[i].thread].first];
        if (*state != 1)
            continue;
        *state = HAS_COMMAND;
        commands[--first_kept] = commands[i];
    }
    profile->commands.count = count - first_kept;
    for (size_t i = 0; i < profile->commands.count; i++)
        commands[i] = commands[first_kept + i];
}

void thread_sweep_compact(struct thread_sweep *sweep, struct profile *profile)
{
    struct profile_thread *threads = profile->threads.items;
    uint32_t *ids = sweep->ids.items;
    visit_samples(sweep, profile);
    for (size_t id = 0; id < profile->threads.count; id++)
        ids[threads[id].first] |= ids[id];
    drop_commands(sweep, profile);
    visit_commands(sweep, profile);

    size_t kept = 0;
    for (size_t id = 0; id < profile->threads.count; id++) {
        if (!ids[id])
            continue;
        struct profile_thread thread = threads[id];
        ids[id] = kept + 1;
        thread.first = ids[thread.first] - 1;
        thread.creator = (ids[thread.creator] ?: ids[id]) - 1;
        threads[kept++] = thread;
    }
    profile->threads.count = kept;
    sweep->has_compacted = true;
    visit_samples(sweep, profile);
    visit_commands(sweep, profile);
}

void thread_sweep_deinit(struct thread_sweep *sweep)
{
    vec_deinit(&sweep->ids);
}
