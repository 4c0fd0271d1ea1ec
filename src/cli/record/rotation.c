#include "cli/record/rotation.h"

#include <string.h>

#include "base/units.h"
#include "cli/messages.h"
#include "cli/options/event_options.h"
#include "model/facts.h"

#define SHORTEST_SLICE (10 * NS_PER_MS)
#define LONGEST_SLICE (7 * 24 * 3600 * NS_PER_S)
#define WRITER_CHECK_INTERVAL (10 * NS_PER_MS)
#define FRUGAL_INTERVAL (250 * NS_PER_MS)

enum {
    FRUGAL_FREQUENCY = 100, /* whoever asks for this rate or less wants a cheap recording */
    MOST_OUTSTANDING = 4,   /* slices in memory that wait to be written */
    MOST_TRIGGERED = 100,
};

static int option_slice_length(const char *text, void *field)
{
    TRY(parse_duration(text, field));
    uint64_t ns = *(uint64_t *)field;
    return ns >= SHORTEST_SLICE && ns <= LONGEST_SLICE
               ? 0
               : error_set(EINVAL, "it must be between 10ms and 168h");
}

#define FIELD(name) offsetof(struct rotation_settings, name)

const struct option_spec rotation_option_specs[] = {
    {0, "keep", "TIME",
     "hold only the last TIME, and write a snapshot on SIGUSR1, on a trigger and at the end",
     option_slice_length, FIELD(keep)},
    {0, "trigger", "'WHAT > TIME'",
     "with --keep: WHAT is a wait (lock, disk, runqueue) or a call (uprobe:BINARY:SYMBOL); "
     "repeatable",
     option_list, FIELD(triggers)},
    {0, "max-snapshots", "N", "that triggers may write (default 100)", option_positive,
     FIELD(most_triggered)},
    {0, "every", "TIME",
     "begin new outputs this often, with no gap. With this or --keep, %n in a name is a running "
     "number and %t the UTC time",
     option_slice_length, FIELD(every)},
    {0, "then", "'COMMAND'", "run by sh for each file of a snapshot or part, which is $PTK_FILE",
     option_text, FIELD(then)},
    {0},
};

static int check_settings(const struct rotation_settings *settings,
                          const struct recorder_options *options)
{
    if (settings->keep && settings->every)
        return error_set(EUSAGE, "--keep writes now and then, and --every all the time; give one");
    if (settings->triggers.count && !settings->keep)
        return error_set(EUSAGE, "--trigger needs --keep, as in --keep 30s");
    if (settings->most_triggered && !settings->triggers.count)
        return error_set(EUSAGE, "--max-snapshots needs --trigger");
    if (settings->then && !settings->keep && !settings->every)
        return error_set(EUSAGE, "--then needs --keep or --every");
    if (options->block_io && (settings->keep || settings->every))
        return error_set(EUSAGE, "--io sums up a whole run, so it does not go with %s",
                         settings->keep ? "--keep" : "--every");
    return 0;
}

static int add_triggers(struct rotation *rotation, const struct recorder_options *options)
{
    vec_each(text, &rotation->settings->triggers) {
        int code = trigger_list_add(&rotation->triggers, *text);
        if (code < 0)
            return error_prefix(code == -EINVAL ? -EUSAGE : code, "--trigger");
    }
    vec_each(probe, &rotation->triggers.probes)
        event_warn_of_probe(probe);
    if (options->no_waits && trigger_shortest_wait(&rotation->triggers))
        return error_set(EUSAGE, "a --trigger on waits does not go with --no-waits");
    if (!options->call_graph.walk && trigger_for_cause(&rotation->triggers, WAIT_LOCK))
        return error_set(EUSAGE, "a lock is known by its stack, so a --trigger on locks does not "
                                 "go with --call-graph none");
    return 0;
}

int rotation_init(struct rotation *rotation, const struct rotation_settings *settings,
                  bool is_quiet, struct recorder_options *options)
{
    *rotation = (struct rotation){settings, .is_quiet = is_quiet};
    TRY(check_settings(settings, options));
    TRY(add_triggers(rotation, options));
    options->slice_length = settings->keep ?: settings->every;
    options->triggers = &rotation->triggers;
    /* A wait is looked at once it has lasted a third of the interval, which must come before it
     * reaches any threshold. */
    uint64_t threshold = trigger_shortest_wait(&rotation->triggers) ?: UINT64_MAX;
    rotation->is_frugal =
        options->slice_length && options->frequency && options->frequency <= FRUGAL_FREQUENCY &&
        !trigger_for_cause(&rotation->triggers, WAIT_RUNQUEUE); /* it needs every wake-up */
    if (rotation->is_frugal)
        options->frugal_interval = MIN(threshold / 10 * 7, FRUGAL_INTERVAL);
    return options->slice_length > 0;
}

void rotation_deinit(struct rotation *rotation)
{
    slice_writer_destroy(rotation->writer);
    then_commands_deinit(&rotation->then);
    flight_recorder_deinit(&rotation->flight);
    parts_deinit(&rotation->parts);
    trigger_list_deinit(&rotation->triggers);
    profile_destroy(rotation->last);
}

static bool has_room(void *context)
{
    return slice_writer_outstanding(((struct rotation *)context)->writer) < MOST_OUTSTANDING;
}

static bool has_reached_limit(const struct rotation *rotation)
{
    return rotation->triggered >= (rotation->settings->most_triggered ?: MOST_TRIGGERED);
}

static bool wants_triggered(void *context)
{
    const struct rotation *rotation = context;
    return !rotation->refuses_triggers && !has_reached_limit(rotation);
}

static void refuse_triggers(struct rotation *rotation, const char *reason)
{
    if (!EXCHANGE(rotation->refuses_triggers, true))
        say("triggers write no more snapshots, since %s; the recording goes on, and SIGUSR1 still "
            "writes one",
            reason);
}

static int take_slice(void *context, struct profile *slice)
{
    struct rotation *rotation = context;
    rotation->triggered += strcmp(fact_text(slice, FACT_SLICE_REASON, NULL), "trigger") == 0;
    return slice_writer_add(rotation->writer, slice);
}

int rotation_begin(struct rotation *rotation, struct supervisor *supervisor,
                   struct recorder *recorder, const struct record_outputs *outputs,
                   const struct export_options *options)
{
    const struct rotation_settings *settings = rotation->settings;
    struct history *history = recorder_history(recorder);
    if (trigger_shortest_wait(&rotation->triggers) &&
        !live_source_has_switches(history_source(history)))
        return error_set(EINVAL, "a --trigger on waits cannot work, since none are recorded for "
                                 "this target");
    if (trigger_for_cause(&rotation->triggers, WAIT_RUNQUEUE) &&
        !live_source_has_wakeups(history_source(history)))
        say_problem(
            "without wake-ups, a --trigger on runqueue sees only threads that were preempted",
            "run ptk as root to see those that were woken too");
    const struct slice_consumer consumer = {has_room, wants_triggered, take_slice, rotation};
    rotation->supervisor = supervisor;
    if (rotation->is_frugal)
        supervisor->target_check_interval = 4 * FRUGAL_INTERVAL;
    rotation->flight = (struct flight_recorder){settings->keep, consumer,
                                                .watch = {&rotation->triggers, .history = history}};
    rotation->parts = (struct parts){history, consumer, .length = settings->every};
    rotation->then = (struct then_commands){settings->then, .supervisor = supervisor};
    rotation->names = (struct slice_names){outputs, .options = options};
    if (settings->keep && !rotation->is_quiet)
        say("keeping the last %s; 'kill -USR1 %d' writes a snapshot",
            format_duration(settings->keep).text, getpid());
    return slice_writer_create(&rotation->names, &rotation->writer);
}

/* Says what could not be written, and has the command run for the rest. */
static int pass_on(struct rotation *rotation, const struct slice_files *files)
{
    vec_each(file, &files->all) {
        rotation->has_failed |= file->problem != NULL;
        if (file->problem)
            say_problem(file->problem, file->remedy);
        else
            TRY(then_commands_add(&rotation->then, file->path));
    }
    return 0;
}

static void announce(const struct written_slice *written)
{
    char list[2048] = "";
    vec_each(file, &written->files.all) {
        size_t length = strlen(list);
        if (!file->problem)
            snprintf(list + length, sizeof(list) - length, "%s%s", length ? ", " : "", file->path);
    }
    if (list[0])
        say("wrote %s%s%s", list, written->cause[0] ? ": " : "", written->cause);
}

static void limit_triggered(struct rotation *rotation, const struct slice_files *files)
{
    rotation->triggered_bytes += files->bytes;
    if (files->room < rotation->triggered_bytes + 2 * files->bytes)
        refuse_triggers(rotation, "theirs would take more than half of the disk's free space");
    if (has_reached_limit(rotation))
        refuse_triggers(rotation, "they have reached --max-snapshots");
}

static int collect(struct rotation *rotation, bool waits)
{
    for (struct written_slice written; slice_writer_collect(rotation->writer, waits, &written);) {
        CLEANUP(slice_files_deinit) struct slice_files files = written.files;
        if (written.code < 0)
            return error_no_memory();
        if (!rotation->is_quiet)
            announce(&written);
        if (written.lost)
            say("%s lacks %s samples or other records that were lost", files.all.items->path,
                format_count(written.lost).text);
        if (written.is_triggered)
            limit_triggered(rotation, &files);
        TRY(pass_on(rotation, &files));
        TRY(then_commands_step(&rotation->then));
    }
    return 0;
}

int rotation_step(struct rotation *rotation, uint64_t *next)
{
    bool is_requested = EXCHANGE(rotation->supervisor->has_request, false);
    TRY(collect(rotation, false));
    TRY(then_commands_step(&rotation->then));
    TRY(rotation->settings->keep ? flight_recorder_step(&rotation->flight, is_requested, next)
                                 : parts_step(&rotation->parts, is_requested, next));
    if (slice_writer_outstanding(rotation->writer))
        *next = MIN(*next, clock_now_ns() + WRITER_CHECK_INTERVAL);
    return 0;
}

int rotation_finish(struct rotation *rotation, struct record_outputs *outputs)
{
    bool keeps = rotation->settings->keep;
    TRY(keeps ? flight_recorder_finish(&rotation->flight, &rotation->last)
              : parts_finish(&rotation->parts, &rotation->last));
    TRY(collect(rotation, true));
    CLEANUP(slice_files_deinit) struct slice_files files = {0};
    TRY(slice_files_write(&files, &rotation->names, rotation->last, keeps));
    TRY(pass_on(rotation, &files));
    vec_each(file, &files.all) {
        struct record_output *output = &outputs->files.items[file - files.all.items];
        output->path = output->own_path = TAKE(file->path);
        output->written = !file->problem;
    }
    TRY(then_commands_step(&rotation->then));
    return !rotation->has_failed;
}

int rotation_await_commands(struct rotation *rotation)
{
    return then_commands_finish(&rotation->then);
}
