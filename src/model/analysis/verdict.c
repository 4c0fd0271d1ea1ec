#include "model/analysis/verdict.h"

#include <math.h>
#include <string.h>

#include "model/analysis/cpu_shortage.h"
#include "model/analysis/elapsed.h"
#include "model/causes/blame.h"
#include "model/facts.h"

#define MOSTLY (2.0 / 3)
#define WORTH_A_MENTION 0.15
/* A quota or a rival that takes this much is the news, even if computing took a little more. */
#define TELLING_SHORTAGE 0.4

struct judge {
    struct elapsed elapsed;
    struct cpu_shortage shortage;
    double shares[BOUND_COUNT];
    double stolen;     /* the part of BOUND_TOO_FEW_CPUS that the hypervisor took */
    enum use wait_use; /* the largest part of BOUND_LOCKS_OR_SLEEP */
};

static void judge_deinit(struct judge *judge)
{
    elapsed_deinit(&judge->elapsed);
}

static void group_shares(struct judge *judge)
{
    const double *uses = judge->elapsed.shares;
    judge->stolen = isnan(judge->shortage.stolen) ? 0 : uses[USE_CPU] * judge->shortage.stolen;
    judge->shares[BOUND_CPU] = uses[USE_CPU] - judge->stolen;
    judge->shares[BOUND_DISK] = uses[USE_DISK];
    judge->shares[BOUND_TOO_FEW_CPUS] = uses[USE_RUNQUEUE] + judge->stolen;
    judge->shares[BOUND_UNKNOWN_WAITS] = uses[USE_UNKNOWN_KIND];
    judge->wait_use = USE_LOCK;
    for (enum use use = USE_LOCK; use < USE_COUNT; use++) {
        judge->shares[BOUND_LOCKS_OR_SLEEP] += uses[use];
        judge->wait_use = uses[use] > uses[judge->wait_use] ? use : judge->wait_use;
    }
}

static enum bound largest(const double *shares, enum bound except)
{
    enum bound best = except == BOUND_CPU ? BOUND_DISK : BOUND_CPU;
    for (enum bound bound = 0; bound < BOUND_COUNT; bound++)
        if (bound != except && shares[bound] > shares[best])
            best = bound;
    return best;
}

static enum verdict_cause cause_of(const struct judge *judge, enum bound bound)
{
    static const enum verdict_cause by_use[USE_COUNT] = {[USE_LOCK] = CAUSE_LOCK,
                                                         [USE_SLEEP] = CAUSE_SLEEP,
                                                         [USE_IO] = CAUSE_IO,
                                                         [USE_IDLE] = CAUSE_IDLE};
    static const enum verdict_cause by_shortage[] = {[SHORTAGE_QUOTA] = CAUSE_CPU_QUOTA,
                                                     [SHORTAGE_OTHER_PROCESSES] =
                                                         CAUSE_OTHER_PROCESSES,
                                                     [SHORTAGE_OWN_THREADS] = CAUSE_OWN_THREADS};
    switch (bound) {
    case BOUND_CPU:
        return CAUSE_CPU;
    case BOUND_KERNEL:
        return CAUSE_KERNEL;
    case BOUND_DISK:
        return CAUSE_DISK;
    case BOUND_LOCKS_OR_SLEEP:
        return by_use[judge->wait_use];
    case BOUND_TOO_FEW_CPUS:
        return judge->stolen > judge->shares[bound] / 2 ? CAUSE_STEAL
                                                        : by_shortage[judge->shortage.cause];
    default:
        return CAUSE_UNKNOWN;
    }
}

static enum bound choose_bound(const struct judge *judge)
{
    enum bound bound = largest(judge->shares, BOUND_COUNT);
    enum verdict_cause shortage = cause_of(judge, BOUND_TOO_FEW_CPUS);
    if (bound != BOUND_CPU)
        return bound;
    if (judge->shares[BOUND_TOO_FEW_CPUS] >= TELLING_SHORTAGE && shortage != CAUSE_UNKNOWN &&
        shortage != CAUSE_OWN_THREADS)
        return BOUND_TOO_FEW_CPUS;
    return judge->elapsed.kernel_part > MOSTLY ? BOUND_KERNEL : BOUND_CPU;
}

/* What a bound's share of the run went to. */
struct words {
    char text[112];
};

static struct words words_for(const struct judge *judge, enum bound bound)
{
    static const char *const by_cause[CAUSE_COUNT] = {
        [CAUSE_UNKNOWN] = "waiting on a lock, timer, pipe or socket",
        [CAUSE_CPU] = "computing",
        [CAUSE_KERNEL] = "computing",
        [CAUSE_DISK] = "waiting for the disk",
        [CAUSE_LOCK] = "waiting for a contended lock",
        [CAUSE_SLEEP] = "sleeping",
        [CAUSE_IO] = "waiting on a pipe, socket or terminal",
        [CAUSE_IDLE] = "waiting for something to do",
    };
    enum verdict_cause cause = cause_of(judge, bound);
    const char *text = bound == BOUND_TOO_FEW_CPUS    ? "waiting for a CPU"
                       : bound == BOUND_UNKNOWN_WAITS ? "waits of a kind that could not be told"
                                                      : by_cause[cause];
    bool is_mixed = bound == BOUND_LOCKS_OR_SLEEP && cause != CAUSE_UNKNOWN &&
                    judge->elapsed.shares[judge->wait_use] < 0.85 * judge->shares[bound];
    struct words words;
    snprintf(words.text, sizeof(words.text), "%s%s", is_mixed ? "waits, chiefly " : "", text);
    return words;
}

static struct words explain_shortage(const struct judge *judge)
{
    const struct cpu_shortage *shortage = &judge->shortage;
    struct words words = {""};
    enum verdict_cause cause = cause_of(judge, BOUND_TOO_FEW_CPUS);
    if (cause == CAUSE_CPU_QUOTA)
        snprintf(words.text, sizeof(words.text), " Its cgroup has a quota of %.3g CPU%s.",
                 shortage->quota, shortage->quota == 1 ? "" : "s");
    else if (cause == CAUSE_OTHER_PROCESSES)
        snprintf(words.text, sizeof(words.text), " Other processes took the CPUs that it may use.");
    else if (cause == CAUSE_OWN_THREADS)
        snprintf(words.text, sizeof(words.text), " It had more threads ready than its %u CPU%s.",
                 shortage->cpus, shortage->cpus == 1 ? "" : "s");
    else if (cause == CAUSE_STEAL)
        snprintf(words.text, sizeof(words.text), " The hypervisor stole %.0f%% of its CPU time.",
                 100 * shortage->stolen);
    return words;
}

static void write_headline(struct verdict *verdict, const struct judge *judge)
{
    static const char *const leads[BOUND_COUNT] = {
        [BOUND_CPU] = "CPU-bound",
        [BOUND_KERNEL] = "CPU-bound, mostly in the kernel",
        [BOUND_DISK] = "Bound by the disk",
        [BOUND_LOCKS_OR_SLEEP] = "Bound by locks or sleep",
        [BOUND_TOO_FEW_CPUS] = "Too few CPUs",
        [BOUND_UNKNOWN_WAITS] = "Bound by waits",
    };
    bool computes = verdict->bound == BOUND_CPU || verdict->bound == BOUND_KERNEL;
    double percent = 100 * verdict->share, kernel_part = judge->elapsed.kernel_part;
    char split[48] = "", next[144] = "";
    if (computes)
        snprintf(split, sizeof(split), " (%.0f%% user, %.0f%% kernel)", percent * (1 - kernel_part),
                 percent * kernel_part);
    enum bound second = largest(judge->shares, computes ? BOUND_CPU : verdict->bound);
    bool has_second = judge->shares[second] >= WORTH_A_MENTION;
    if (has_second)
        snprintf(next, sizeof(next), ", and %.0f%% to %s", 100 * judge->shares[second],
                 words_for(judge, second).text);
    bool lacks_cpus =
        verdict->bound == BOUND_TOO_FEW_CPUS || (has_second && second == BOUND_TOO_FEW_CPUS);
    snprintf(
        verdict->headline, sizeof(verdict->headline), "%s: %s%.0f%% of the run went to %s%s%s.%s",
        verdict->cause == CAUSE_IDLE ? "Idle" : leads[verdict->bound],
        verdict->is_estimate ? "an estimated " : "", percent, words_for(judge, verdict->bound).text,
        split, next, lacks_cpus ? explain_shortage(judge).text : "");
}

static int set_path(struct verdict *verdict, const struct profile *profile,
                    const struct charge *charges, size_t count)
{
    CLEANUP(hot_path_deinit) struct hot_path path = {0};
    TRY(hot_path_find(profile, charges, count, &path));
    hot_path_shorten(&path, &verdict->path);
    verdict->path_share = verdict->path.depth ? path.share : 0;
    verdict->file = path.file;
    verdict->line = path.line;
    return 0;
}

/* Replaces the waiters' path by the holder's, if enough of the waits have led to one. */
static int find_holder(struct verdict *verdict, const struct elapsed *elapsed)
{
    CLEANUP(charges_deinit) struct charges charges;
    charges_init(&charges, elapsed->schedule, 0, 0);
    TRY(blame_charge_contention(&charges));
    double all = 0, known = 0;
    vec_each(charge, &charges.list) {
        all += (double)charge->ns;
        charge->ns = charge->row.stack == charges.unknown_waker ? 0 : charge->ns;
        known += (double)charge->ns;
    }
    struct verdict blamed = *verdict;
    TRY(set_path(&blamed, elapsed->profile, charges.list.items, charges.list.count));
    if (!blamed.path.depth || known < all / 10)
        return 0;
    blamed.waiter_path = verdict->path;
    blamed.path_subject = known > MOSTLY * all
                              ? "the holder's time"
                              : "the holder's time, in the few waits where it is known,";
    blamed.view_name = "blame";
    *verdict = blamed;
    return 0;
}

static bool ends_in_kernel(const struct profile *profile, const struct profile_sample *sample)
{
    return profile->modules.items[profile_stack_frame(profile, sample->stack)->module].kind ==
           MODULE_KERNEL;
}

static int find_path(struct verdict *verdict, const struct judge *judge)
{
    const struct {
        enum use use;
        const char *view_name, *subject;
    } by_bound[BOUND_COUNT] =
        {
            [BOUND_CPU] = {USE_CPU, "cpu", "that"},
            [BOUND_KERNEL] = {USE_CPU, "cpu", "the kernel's part"},
            [BOUND_DISK] = {USE_DISK, "wait", "that"},
            [BOUND_LOCKS_OR_SLEEP] = {judge->wait_use, "wait", "that"},
            [BOUND_TOO_FEW_CPUS] = {USE_CPU, "wall", "the computing"},
            [BOUND_UNKNOWN_WAITS] = {USE_UNKNOWN_KIND, "wall", "that"},
        },
      busy = {USE_IDLE, "cpu", "its busy time"},
      *source = verdict->cause == CAUSE_IDLE ? &busy : &by_bound[verdict->bound];
    verdict->view_name = source->view_name;
    verdict->path_subject = source->subject;
    const struct profile *profile = judge->elapsed.profile;
    AUTO_VEC struct charge_list evidence = {0};
    TRY(elapsed_evidence(&judge->elapsed, source->use, &evidence));
    vec_each(charge, &evidence)
        if (verdict->bound == BOUND_KERNEL && !ends_in_kernel(profile, &charge->row))
            charge->ns = 0;
    TRY(set_path(verdict, profile, evidence.items, evidence.count));
    return verdict->cause == CAUSE_LOCK && schedule_is_possible(profile)
               ? find_holder(verdict, &judge->elapsed)
               : 0;
}

/* There is no verdict for a very short run, which is mostly start-up, or for a run whose threads
 * were not all followed, since some of its time is unaccounted for. */
static bool is_enough_to_judge(const struct profile *profile, uint64_t elapsed)
{
    uint64_t followed = 0;
    vec_each(life, &profile->lives)
        followed += life->end - life->start;
    return elapsed >= 20 * NS_PER_MS && followed >= elapsed / 2 &&
           !fact_text(profile, FACT_UNFOLLOWED, NULL);
}

static int decide(struct verdict *verdict, struct run_history *history, bool with_path)
{
    const struct profile *profile = history->profile;
    *verdict = (struct verdict){0};
    uint64_t elapsed, all_waiting;
    if (!profile->lives.count || !fact_number(profile, FACT_ELAPSED, NULL, &elapsed) ||
        !is_enough_to_judge(profile, elapsed) ||
        !fact_number(profile, FACT_ALL_WAITING, NULL, &all_waiting))
        return 0;
    CLEANUP(judge_deinit) struct judge judge = {0};
    TRY(elapsed_init(&judge.elapsed, history, elapsed, all_waiting));
    TRY(cpu_shortage_of(profile, &judge.shortage));
    group_shares(&judge);
    verdict->known = true;
    verdict->bound = choose_bound(&judge);
    verdict->cause = cause_of(&judge, verdict->bound);
    verdict->share =
        MIN(judge.shares[verdict->bound == BOUND_KERNEL ? BOUND_CPU : verdict->bound], 1);
    verdict->follows_critical_path = judge.elapsed.is_by_path;
    verdict->is_estimate = wait_kinds_are_estimated(profile) &&
                           (verdict->bound == BOUND_DISK || verdict->bound == BOUND_LOCKS_OR_SLEEP);
    write_headline(verdict, &judge);
    return with_path ? find_path(verdict, &judge) : 0;
}

int verdict_init(struct verdict *verdict, const struct profile *profile)
{
    CLEANUP(run_history_deinit) struct run_history history = {.profile = profile};
    return decide(verdict, &history, true);
}

int verdict_init_from(struct verdict *verdict, struct run_history *history)
{
    return decide(verdict, history, true);
}

int verdict_init_headline(struct verdict *verdict, const struct profile *profile)
{
    CLEANUP(run_history_deinit) struct run_history history = {.profile = profile};
    return decide(verdict, &history, false);
}

const char *verdict_cause_name(enum verdict_cause cause)
{
    static const char *const names[CAUSE_COUNT] = {
        [CAUSE_UNKNOWN] = "unknown",
        [CAUSE_CPU] = "cpu",
        [CAUSE_KERNEL] = "kernel",
        [CAUSE_DISK] = "disk",
        [CAUSE_LOCK] = "lock",
        [CAUSE_SLEEP] = "sleep",
        [CAUSE_IO] = "io",
        [CAUSE_IDLE] = "idle",
        [CAUSE_CPU_QUOTA] = "cpu_quota",
        [CAUSE_OTHER_PROCESSES] = "other_processes",
        [CAUSE_OWN_THREADS] = "own_threads",
        [CAUSE_STEAL] = "steal",
    };
    return names[cause];
}

const char *bound_name(enum bound bound)
{
    static const char *const names[BOUND_COUNT] = {
        [BOUND_CPU] = "cpu",
        [BOUND_KERNEL] = "kernel",
        [BOUND_DISK] = "disk",
        [BOUND_LOCKS_OR_SLEEP] = "locks_or_sleep",
        [BOUND_TOO_FEW_CPUS] = "too_few_cpus",
        [BOUND_UNKNOWN_WAITS] = "unknown_waits",
    };
    return names[bound];
}
