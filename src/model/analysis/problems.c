#include "model/analysis/problems.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>

#include "base/clock.h"
#include "base/units.h"
#include "model/analysis/runtime_advice.h"
#include "model/facts.h"
#include "model/trace/constants.h"
#include "model/weight_scale.h"

enum {
    ENOUGH_SAMPLES = 100,    /* below this, a share of a half is uncertain by ten points */
    FULL_STACK_COPY = 60000, /* a smaller copy means that the user or the ring size limited it */
    LEAST_COVERAGE = 85,     /* percent of the CPU time */
    MODULES_EXPLAINED = 3,
    MODULES_LISTED = 6,
};

#define DESCRIPTOR_REMEDY "raise 'ulimit -n'"

static const struct {
    const char *name, *cause, *remedy;
} stack_ends[END_COUNT] = {
    [END_WHOLE] = {"whole", NULL, NULL},
    [END_KERNEL_ONLY] = {"kernel_only", NULL, NULL},
    [END_NOT_WALKED] = {"not_walked", NULL, NULL},
    [END_NOT_KNOWN] = {"not_known", NULL, NULL},
    [END_COPY_FULL] = {"copy_full", "they are deeper than the stack copy",
                       "record with --deep, which holds the thread still to read all of its stack"},
    [END_UNREADABLE] = {"unreadable",
                        "the kernel could not copy them (a page was absent, or the callers are on "
                        "another stack)",
                        "record with --deep, which reads the stack from the thread itself"},
    [END_NO_RULE] = {"no_rule", "they run through code with no unwind tables or frame pointer",
                     "rebuild the code just below [truncated] with -fasynchronous-unwind-tables, "
                     "or add .cfi directives to assembly"},
    [END_BAD_CALLER] = {"bad_caller", "a return address points to no code",
                        "look just below [truncated] for assembly with wrong unwind tables, or "
                        "for a switch of stacks"},
    [END_TOO_DEEP] = {"too_deep", "they have more frames than can be recorded",
                      "with --call-graph fp, use dwarf instead or raise the sysctl "
                      "kernel.perf_event_max_stack"},
    [END_FRAME_POINTER] = {"frame_pointer", "they run through code that keeps no frame pointer",
                           "use --call-graph dwarf, or rebuild the program and its libraries with "
                           "-fno-omit-frame-pointer"},
    [END_JIT] = {"jit", "they run through JIT code that keeps no frame pointer",
                 "have the runtime keep frame pointers, if it has an option for that"},
    [END_FOREIGN_ABI] = {"foreign_abi", "they belong to a 32-bit process, which ptk cannot unwind",
                         "profile a 64-bit build"},
    [END_NO_FILE] = {"no_file", "they run through a binary that could not be read",
                     "record as a user who may read the target's files, and keep them in place "
                     "during the run"},
    [END_NO_REGISTER] = {"no_register", "an unwind rule needs a register that was not captured",
                         "record with --deep, or rebuild the code just below [truncated] with "
                         "-fno-omit-frame-pointer"},
    [END_CUT] = {"cut", "the imported file says so and gives no cause",
                 "run 'ptk report' on the original profile to see the cause"},
};

const char *stack_end_name(enum stack_end end)
{
    return stack_ends[end].name;
}

/* Whether `part` is more than a handful of samples, and at least one in `one_in`. */
static bool matters(uint64_t part, uint64_t whole, unsigned one_in)
{
    return part >= 5 && part >= whole / one_in;
}

/* A NULL message means that arena_printf ran out of memory. */
static int add(struct health *health, struct problem problem)
{
    return problem.message ? vec_push(&health->problems, problem) : -ENOMEM;
}

static int warn(struct health *health, const char *kind, const char *message, const char *remedy)
{
    return add(health, (struct problem){message, remedy, kind, true});
}

#define WORDS(...) arena_printf(&health->texts, __VA_ARGS__)

static int check_exit_status(struct health *health, const struct profile *profile)
{
    uint64_t status;
    if (!fact_number(profile, FACT_EXIT_STATUS, NULL, &status) || status == 0)
        return 0;
    const char *signal = status > 128 && status < 256 ? signal_name((int)status - 128) : NULL;
    const char *message = WORDS("the command ended with status %" PRIu64
                                "%s%s%s, so it may not have done its usual work",
                                status, signal ? " (" : "", signal ?: "", signal ? ")" : "");
    /* A shell would have reported the crash, but ptk is the command's parent, so it must warn. */
    bool crashed =
        signal && status != 128 + SIGINT && status != 128 + SIGTERM && status != 128 + SIGPIPE;
    return add(health, (struct problem){message, NULL, "failed", crashed});
}

static int check_sample_count(struct health *health, const struct profile *profile)
{
    if (health->samples >= ENOUGH_SAMPLES || !fact_text(profile, FACT_CALL_GRAPH, NULL))
        return 0;
    const char *message = health->samples
                              ? WORDS("with only %" PRIu64 " sample%s, the shares mean little",
                                      health->samples, health->samples == 1 ? "" : "s")
                              : "no samples were taken: the target hardly ran, or the event never "
                                "occurred";
    const char *remedy = "give the target more work, or sample more often (a higher -F or a lower "
                         "-c)";
    uint64_t elapsed, asleep;
    if (fact_number(profile, FACT_ELAPSED, NULL, &elapsed) &&
        fact_number(profile, FACT_ALL_WAITING, NULL, &asleep) && asleep > elapsed / 4 * 3)
        remedy = "the target mostly waited: see --view wait";
    return add(health, (struct problem){message, remedy, "few_samples", false});
}

static int check_lost_samples(struct health *health, const struct profile *profile)
{
    uint64_t lost;
    if (!fact_number(profile, FACT_LOST, NULL, &lost) ||
        !matters(lost, health->samples + lost, 500))
        return 0;
    if (fact_text(profile, FACT_RECORDER, NULL))
        return warn(
            health, "lost",
            WORDS(
                "%s records (%s) were lost while perf recorded, so busy moments are under-counted",
                format_count(lost).text, format_share(lost, health->samples + lost).text),
            "give 'perf record' larger buffers (-m), or sample less often (a lower -F or a higher "
            "-c)");
    uint64_t with_room;
    if (fact_number(profile, FACT_LOST_WITH_ROOM, NULL, &with_room) && with_room >= lost)
        return warn(health, "lost",
                    WORDS("%s samples (%s) were lost in the kernel, though ptk's buffers had room",
                          format_count(lost).text, format_share(lost, health->samples + lost).text),
                    "sample less often (a lower -F or a higher -c)");
    return warn(health, "lost",
                WORDS("%s samples (%s) were lost because ptk could not keep up, so busy moments "
                      "are under-counted",
                      format_count(lost).text, format_share(lost, health->samples + lost).text),
                "sample less often (a lower -F or a higher -c), copy less stack (--call-graph "
                "dwarf,16384), or raise 'ulimit -l' for larger buffers");
}

static int check_lost_records(struct health *health, const struct profile *profile)
{
    uint64_t lost;
    if (fact_number(profile, FACT_LOST_RECORDS, NULL, &lost) && lost)
        TRY(warn(health, "lost_records",
                 WORDS("%s records of new threads and mappings were lost, so some names and "
                       "stacks may be missing or wrong",
                       format_count(lost).text),
                 "raise 'ulimit -l' for larger buffers, or profile fewer processes"));
    if (fact_number(profile, FACT_LOST_SWITCHES, NULL, &lost) && lost)
        TRY(warn(health, "lost_switches",
                 WORDS("%s records of context switches were lost, so waiting times are inexact",
                       format_count(lost).text),
                 "raise 'ulimit -l' for larger buffers, or record with --no-waits"));
    return 0;
}

static int check_throttling(struct health *health, const struct profile *profile)
{
    uint64_t times, ns, elapsed;
    if (!fact_number(profile, FACT_THROTTLED, NULL, &times) || !times)
        return 0;
    bool timed = fact_number(profile, FACT_THROTTLED_TIME, NULL, &ns);
    if (times < 5 && timed && fact_number(profile, FACT_ELAPSED, NULL, &elapsed) &&
        ns < elapsed / 500)
        return 0;
    return warn(health, "throttled",
                WORDS("the kernel throttled sampling %s time%s%s%s, and what ran then is missing",
                      format_count(times).text, times == 1 ? "" : "s", timed ? ", for " : "",
                      timed ? format_duration(ns).text : ""),
                "sample less often (a lower -F or a higher -c), or raise the sysctl "
                "kernel.perf_event_max_sample_rate");
}

static bool has_problem(const struct health *health, const char *kind)
{
    vec_each(problem, &health->problems)
        if (strcmp(problem->kind, kind) == 0)
            return true;
    return false;
}

/* Estimates the CPU time covered by the samples of the first clock event, including lost samples.
 * Returns false if there is no clock event that samples user code. */
static bool measure_sampled_time(const struct profile *profile, uint64_t *ns)
{
    vec_each(event, &profile->events) {
        const char *modifiers = strchr(profile_text(profile, event->name), ':');
        if (event->role != EVENT_SAMPLED || event->unit != UNIT_MICROSECONDS ||
            (modifiers && strchr(modifiers, 'k') && !strchr(modifiers, 'u')))
            continue;
        double weight = 0;
        uint64_t count = 0, lost = 0;
        vec_each(sample, &profile->samples) {
            if (sample->event == event - profile->events.items) {
                weight += (double)sample->weight;
                count += sample->count;
            }
        }
        fact_number(profile, FACT_LOST, NULL, &lost);
        double sampled = (weight + (count ? (double)lost * weight / (double)count : 0)) * NS_PER_US;
        *ns = sampled < 0x1p64 ? (uint64_t)sampled : UINT64_MAX;
        return true;
    }
    return false;
}

/* The same for samples of cycles, as their share of the cycles that were counted in `used` ns. */
static bool measure_sampled_cycles(const struct health *health, const struct profile *profile,
                                   uint64_t used, uint64_t *ns)
{
    uint64_t counted, sampled, lost = 0;
    if (!fact_number(profile, FACT_COUNTED_CYCLES, NULL, &counted) ||
        !fact_number(profile, FACT_SAMPLED_CYCLES, NULL, &sampled))
        return false;
    fact_number(profile, FACT_LOST, NULL, &lost);
    double with_lost = (double)sampled * (1 + (double)lost / (double)MAX(health->samples, 1));
    double share = with_lost / (double)MAX(counted, 1);
    *ns = share < 1 ? (uint64_t)(share * (double)used) : used;
    return true;
}

static int check_coverage(struct health *health, const struct profile *profile)
{
    uint64_t sampled, used, system = 0;
    if (has_problem(health, "throttled") || fact_text(profile, FACT_UNFOLLOWED, NULL) ||
        !fact_number(profile, FACT_USER, NULL, &used))
        return 0;
    bool sees_kernel = !fact_text(profile, FACT_KERNEL_UNSEEN, NULL);
    if (sees_kernel)
        fact_number(profile, FACT_SYSTEM, NULL, &system);
    used += system;
    if (!measure_sampled_cycles(health, profile, used, &sampled) &&
        !measure_sampled_time(profile, &sampled))
        return 0;
    if (sampled >= used / 100 * LEAST_COVERAGE || used - sampled <= 50 * NS_PER_MS)
        return 0;
    return warn(health, "undersampled",
                WORDS("only %s of the %s time was sampled: threads that run for less than the "
                      "sampling interval are missed",
                      format_share(sampled, used).text, sees_kernel ? "CPU" : "user"),
                "sample more often (a higher -F or a lower -c)");
}

/* Waits for a CPU are left out, since an ordinary user never gets their stacks. */
static int check_wait_stacks(struct health *health, const struct profile *profile)
{
    enum {
        ONE_IN = 20,
        LEAST_US = 100000,
    };
    const char *graph = fact_text(profile, FACT_CALL_GRAPH, NULL);
    if (!profile->lives.count || !graph || strcmp(graph, "none") == 0)
        return 0;
    uint64_t all = 0, bare = 0, inferred = 0;
    vec_each(sample, &profile->samples) {
        if (sample->state == STATE_RUNNING || sample->state == STATE_RUNQUEUE)
            continue;
        all += sample->weight;
        if (sample->end == END_NOT_WALKED)
            bare += sample->weight;
        else if (profile_stack_ends_in(profile, sample->stack, INFERRED))
            inferred += sample->weight;
    }
    uint64_t shortest;
    bool has_many_bare = bare >= LEAST_US && bare >= all / ONE_IN;
    if (has_many_bare && fact_number(profile, FACT_FRUGAL, NULL, &shortest))
        TRY(add(health, (struct problem){
                            WORDS("%s of the time that threads were blocked has no stack: at this "
                                  "rate, ptk takes "
                                  "few stacks of waits under %s",
                                  format_share(bare, all).text, format_duration(shortest).text),
                            "above -F 100 it takes them as in any recording, at a higher cost",
                            "waits_without_stack", false}));
    else if (has_many_bare)
        TRY(warn(health, "waits_without_stack",
                 WORDS("%s of the time that threads were blocked has no stack",
                       format_share(bare, all).text),
                 fact_text(profile, FACT_RECORDER, NULL)
                     ? "run 'perf record' as root and add -e context-switches/period=1/"
                     : "choose fewer threads with -t, leaving out any that switch all the time, or "
                       "record as root if you did not"));
    if (inferred < LEAST_US || inferred < all / ONE_IN)
        return 0;
    const char *message = WORDS("%s of the time that threads were blocked has the stack of a "
                                "similar wait, marked " INFERRED,
                                format_share(inferred, all).text);
    return add(health, (struct problem){message, NULL, "waits_inferred", false});
}

static int explain_truncation(struct health *health, const struct profile *profile,
                              enum stack_end end)
{
    const char *cause = stack_ends[end].cause, *remedy = stack_ends[end].remedy;
    uint64_t copy, replaced, count = health->by_end[end];
    bool is_from_perf = fact_text(profile, FACT_RECORDER, NULL);
    if (is_from_perf && end == END_NO_FILE) {
        remedy = "say where the binaries are with --debug-dir DIR, --sysroot DIR or --debuginfod";
    } else if (is_from_perf && strstr(remedy, "--deep")) {
        remedy = end == END_COPY_FULL
                     ? "record with 'perf record --call-graph dwarf,65528', or with 'ptk record'"
                     : "record with 'ptk record --deep'";
    } else if (strstr(remedy, "--deep") &&
               fact_number(profile, FACT_DEEP_REPLACED, NULL, &replaced)) {
        remedy = "--deep could not replace these: sample less often (a lower -F), so that it can "
                 "keep up, and see that no debugger holds the target";
    } else if (end == END_NO_FILE && fact_text(profile, FACT_NO_DESCRIPTORS, NULL)) {
        remedy = DESCRIPTOR_REMEDY;
    } else if (end == END_NO_FILE && fact_text(profile, FACT_MODULE_PROBLEM, "[uprobes]")) {
        cause = "they were taken in a probe's own work, or in a binary that could not be read";
        remedy = "probe a function that is called less often";
    } else if (end == END_COPY_FULL && fact_number(profile, FACT_STACK_COPY, NULL, &copy) &&
               copy < FULL_STACK_COPY) {
        remedy = WORDS("the copy was only %s: allow the largest (--call-graph dwarf with no size, "
                       "and a higher locked-memory limit, 'ulimit -l'), or record with --deep",
                       format_bytes(copy).text);
        if (!remedy)
            return -ENOMEM;
    }
    runtime_explain_truncation(profile, end, &cause, &remedy);
    /* An imported file may not say how many samples a row stands for. */
    const char *message = end == END_CUT
                              ? WORDS("some stacks are truncated: %s", stack_ends[end].cause)
                              : WORDS("%s stacks (%s) are truncated: %s", format_count(count).text,
                                      format_share(count, health->samples).text, cause);
    return warn(health, "truncated", message, remedy);
}

/* If all causes together truncate enough stacks to matter, the commonest cause is explained. So is
 * every other cause that matters by itself. */
static int check_truncation(struct health *health, const struct profile *profile)
{
    if (!matters(health->truncated, health->samples, 200))
        return 0;
    enum stack_end commonest = END_COPY_FULL;
    for (enum stack_end end = END_COPY_FULL; end < END_COUNT; end++)
        if (health->by_end[end] > health->by_end[commonest])
            commonest = end;
    TRY(explain_truncation(health, profile, commonest));
    for (enum stack_end end = END_COPY_FULL; end < END_COUNT; end++)
        if (end != commonest && matters(health->by_end[end], health->samples, 200))
            TRY(explain_truncation(health, profile, end));
    return 0;
}

static int check_kernel(struct health *health, const struct profile *profile)
{
    const char *cause = fact_text(profile, FACT_KERNEL_UNSEEN, NULL);
    if (!cause)
        return 0;
    struct problem problem = {.kind = "kernel_unseen"};
    uint64_t user, system;
    if (fact_number(profile, FACT_USER, NULL, &user) &&
        fact_number(profile, FACT_SYSTEM, NULL, &system)) {
        if (!system)
            return 0;
        problem.message =
            WORDS("%s of kernel time (%s of all CPU time) went unseen: %s",
                  format_duration(system).text, format_share(system, user + system).text, cause);
        problem.is_warning = system >= 50 * NS_PER_MS && system >= (user + system) / 10;
    } else {
        problem.message = WORDS("time in the kernel went unseen: %s", cause);
    }
    /* If the sysctl is not the cause, the user left the kernel out on purpose. */
    if (!strstr(cause, "perf_event_paranoid"))
        problem.is_warning = false;
    else if (problem.is_warning)
        problem.remedy = "to see inside the kernel, record as root or with CAP_PERFMON, or set "
                         "the sysctl kernel.perf_event_paranoid to 1";
    return add(health, problem);
}

static const char *module_fact(const struct profile *profile, const char *name, uint32_t module)
{
    return fact_text(profile, name, profile_module_path(profile, module));
}

static const char *module_title(const struct profile *profile, uint32_t module)
{
    const char *name = profile_module_name(profile, module);
    return name[0] ? name : "[unknown]";
}

static const char *naming_remedy(const struct profile *profile, uint32_t module)
{
    const char *remedy = module_fact(profile, FACT_MODULE_REMEDY, module);
    if (remedy || !module || !fact_text(profile, FACT_CALL_GRAPH, NULL))
        return remedy;
    switch (profile->modules.items[module].kind) {
    case MODULE_JIT:
        return runtime_naming_remedy(profile);
    case MODULE_USER:
        return module_title(profile, module)[0] == '['
                   ? NULL
                   : "install its debug symbols, or name their folder with --debug-dir";
    default:
        return NULL;
    }
}

static struct short_text share_of_samples(const struct health *health,
                                          const struct profile *profile, uint64_t samples)
{
    return profile_counts_samples(profile) ? format_share(samples, health->samples)
                                           : (struct short_text){"an unknown share"};
}

static int explain_unnamed(struct health *health, const struct profile *profile,
                           const struct unnamed_module *unnamed)
{
    const char *cause = module_fact(profile, FACT_MODULE_PROBLEM, unnamed->module);
    const char *message =
        WORDS("%s of samples are in code of %s that has no symbols%s%s",
              share_of_samples(health, profile, unnamed->self).text,
              module_title(profile, unnamed->module), cause ? ": " : "", cause ? cause : "");
    /* Code without symbols is shown as "[module]". That needs a warning only if it has at least
     * half of the samples. */
    bool is_warning = matters(unnamed->self, health->samples, 2);
    return add(health, (struct problem){message, naming_remedy(profile, unnamed->module), "unnamed",
                                        is_warning});
}

/* Each module with many samples in its own unnamed code gets a separate problem. Modules whose
 * unnamed frames are mostly callers are listed together in one. */
static int check_names(struct health *health, const struct profile *profile)
{
    const char *list = "", *remedy = NULL;
    size_t explained = 0, listed = 0;
    vec_each(unnamed, &health->unnamed) {
        if (explained < MODULES_EXPLAINED && matters(unnamed->self, health->samples, 100)) {
            TRY(explain_unnamed(health, profile, unnamed));
            explained++;
        } else if (matters(unnamed->total, health->samples, 50) && listed++ < MODULES_LISTED) {
            list = WORDS("%s%s%s (in %s of stacks)", list, list[0] ? ", " : "",
                         module_title(profile, unnamed->module),
                         share_of_samples(health, profile, unnamed->total).text);
            if (!list)
                return -ENOMEM;
            if (!remedy && !explained)
                remedy = naming_remedy(profile, unnamed->module);
        }
    }
    if (!listed)
        return 0;
    const char *message = WORDS("symbols are %smissing for parts of %s%s", explained ? "also " : "",
                                list, listed > MODULES_LISTED ? " and others" : "");
    return add(health, (struct problem){message, remedy, "unnamed", false});
}

static int check_goroutines(struct health *health, const struct profile *profile)
{
    const char *message = runtime_caveat_on_waits(profile);
    return message ? add(health, (struct problem){message, NULL, "goroutine_waits", false}) : 0;
}

static int check_partial(struct health *health, const struct profile *profile)
{
    const char *why = profile_why_partial(profile);
    if (!why)
        return 0;
    /* Names are written some time after their samples, so a cut can lose names that exist. */
    const char *remedy = health->unnamed_frames && fact_text(profile, FACT_CALL_GRAPH, NULL)
                             ? "some names may have been lost with the rest; 'ptk symbolize -o "
                               "FILE' restores those of programs and libraries"
                             : NULL;
    return warn(health, "partial", WORDS(PARTIAL_PREFIX "%s", why), remedy);
}

static int check_scale(struct health *health, const struct profile *profile)
{
    uint64_t scale = weight_scale_of(profile);
    if (scale == 1)
        return 0;
    const char *message = WORDS("the weights were multiplied by %s to keep their fractions",
                                format_count(scale).text);
    return add(health, (struct problem){message, NULL, "scaled", false});
}

static int check_descriptors(struct health *health, const struct profile *profile)
{
    const char *cause = fact_text(profile, FACT_NO_DESCRIPTORS, NULL);
    if (!cause)
        return 0;
    return warn(health, "no_descriptors", WORDS("%s, so some binaries could not be read", cause),
                DESCRIPTOR_REMEDY);
}

static int check_skipped(struct health *health, const struct profile *profile)
{
    const char *list = fact_text(profile, FACT_SKIPPED, NULL);
    return list ? add(health,
                      (struct problem){WORDS(SKIPPED_PREFIX "%s", list), NULL, "skipped", false})
                : 0;
}

int problems_find(struct health *health, const struct profile *profile)
{
    TRY(check_partial(health, profile));
    TRY(check_scale(health, profile));
    TRY(check_skipped(health, profile));
    TRY(check_exit_status(health, profile));
    TRY(check_sample_count(health, profile));
    TRY(check_lost_samples(health, profile));
    TRY(check_lost_records(health, profile));
    TRY(check_throttling(health, profile));
    TRY(check_coverage(health, profile));
    TRY(check_descriptors(health, profile));
    TRY(check_truncation(health, profile));
    TRY(check_wait_stacks(health, profile));
    TRY(check_kernel(health, profile));
    TRY(check_names(health, profile));
    TRY(check_goroutines(health, profile));
    vec_each(notice, &profile->notices)
        if (notice->kind == NOTICE_RUN)
            TRY(warn(health, "notice", profile_text(profile, notice->message),
                     notice->remedy ? profile_text(profile, notice->remedy) : NULL));
    return 0;
}
