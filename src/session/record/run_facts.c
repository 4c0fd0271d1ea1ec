#include "session/record/run_facts.h"

#include <math.h>
#include <signal.h>

#include "base/text.h"
#include "model/facts.h"
#include "model/system_stats.h"
#include "pmu/machine/machine.h"

int run_facts_describe(struct profile *profile, const struct target *target,
                       const struct recorder_options *options)
{
    CLEANUP(cleanup_json) json_t *machine = machine_facts();
    AUTO_FREE char *text = machine ? json_dumps(machine, JSON_COMPACT) : NULL;
    if (!text)
        return error_no_memory();
    TRY(fact_set_text(profile, FACT_MACHINE, NULL, text));
    TRY(fact_set_text(profile, FACT_PTK_VERSION, NULL, PTK_VERSION));
    TRY(fact_set_text(profile, FACT_TARGET, NULL, target->description));
    return fact_set_text(profile, FACT_CALL_GRAPH, NULL, options->call_graph.name);
}

static int set_cpu_time(struct profile *profile, uint64_t user, uint64_t system)
{
    TRY(fact_set_number(profile, FACT_USER, NULL, user));
    return fact_set_number(profile, FACT_SYSTEM, NULL, system);
}

/* A command's own usage is exact, but lacks the children that it did not wait for. The readings
 * from /proc have those too, in clock ticks. */
static int note_cpu_time(struct profile *profile, const struct rusage *usage)
{
    const double tick_error = 30 * NS_PER_MS;
    CLEANUP(system_stats_log_deinit) struct system_stats_log log = {0};
    TRY(system_stats_log_init(&log, profile));
    double user = system_stats_change(&log, READING_USER_NS, log.run);
    double system = system_stats_change(&log, READING_SYSTEM_NS, log.run);
    if (usage) {
        uint64_t own_user = timeval_ns(usage->ru_utime), own_system = timeval_ns(usage->ru_stime);
        if (isnan(user + system) || user + system <= (double)(own_user + own_system) + tick_error)
            return set_cpu_time(profile, own_user, own_system);
    }
    return isnan(user + system) ? 0 : set_cpu_time(profile, (uint64_t)user, (uint64_t)system);
}

static int note_survivors(struct profile *profile, size_t count)
{
    char message[160];
    snprintf(message, sizeof(message),
             "the command ended with %zu of its children still running, and the recording with it",
             count);
    return profile_add_notice(profile, NOTICE_RUN, message,
                              "keep a daemon in the foreground, or attach to it with -p");
}

int run_facts_conclude(struct profile *profile, const struct target *target,
                       const struct launch *command, size_t survivors)
{
    bool is_target = command && target->kind == TARGET_COMMAND;
    TRY(note_cpu_time(profile, is_target ? &command->usage : NULL));
    bool has_exited = is_target && !command->was_interrupted && command->status != 128 + SIGTERM &&
                      command->status != 128 + SIGKILL;
    if (has_exited || (target->kind == TARGET_PROCESSES && target->ids.count == 1 && !survivors))
        TRY(fact_set_number(profile, FACT_LAST_PROCESS, NULL, target->ids.items[0]));
    if (is_target && survivors)
        TRY(note_survivors(profile, survivors));
    return command ? fact_set_number(profile, FACT_EXIT_STATUS, NULL, command->status) : 0;
}

int run_facts_narrow(struct profile *slice, uint64_t from, uint64_t to, bool is_last)
{
    static const char *const of_whole_run[] = {FACT_USER, FACT_SYSTEM, FACT_COUNTED_CYCLES,
                                               FACT_SAMPLED_CYCLES};
    for (size_t i = 0; i < COUNT_OF(of_whole_run); i++)
        fact_remove(slice, of_whole_run[i], NULL);
    if (!is_last) {
        fact_remove(slice, FACT_EXIT_STATUS, NULL);
        fact_remove(slice, FACT_LAST_PROCESS, NULL);
    }
    uint64_t started;
    if (fact_number(slice, FACT_STARTED, NULL, &started))
        TRY(fact_set_number(slice, FACT_STARTED, NULL, started + from));
    TRY(fact_set_number(slice, FACT_SLICE_OFFSET, NULL, from));
    TRY(fact_set_number(slice, FACT_ELAPSED, NULL, to - from));
    return note_cpu_time(slice, NULL);
}

int run_facts_subtract_own_time(struct cpu_time *sum)
{
    struct cpu_time total;
    TRY(cpu_time_of_host(&total));
    *sum = (struct cpu_time){sum->user - total.user, sum->system - total.system};
    return 0;
}

int run_facts_add_own_time(struct cpu_time *sum, struct profile *profile)
{
    struct cpu_time total;
    TRY(cpu_time_of_host(&total));
    *sum = (struct cpu_time){sum->user + total.user, sum->system + total.system};
    /* The kernel's split into user and system is an estimate that moves; the sum is exact. */
    int64_t used = MAX(sum->user + sum->system, 0), system = MIN(MAX(sum->system, 0), used);
    return set_cpu_time(profile, used - system, system);
}
