#include <malloc.h>

#include "cli/messages.h"
#include "cli/options/sampling_options.h"
#include "cli/options/target_options.h"
#include "cli/options/view_options.h"
#include "cli/outputs.h"
#include "cli/record/outputs.h"
#include "cli/record/rotation.h"
#include "cli/run.h"
#include "cli/text/calls_text.h"
#include "cli/text/summary.h"
#include "cli/text/system_stats_text.h"

/* The verdict follows the critical path if the run has no more samples and waits than this. */
enum {
    TIMES_FOR_VERDICT = 100000
};

struct record_settings {
    struct target_settings target;
    struct sampling_settings sampling;
    struct rotation_settings rotation;
    struct text_list paths;
    bool quiet;
    struct export_options export;
};

struct recording {
    const struct export_options *export;
    struct record_outputs *outputs;
    struct recorder *recorder;
    struct supervisor *supervisor;
    struct rotation *rotation; /* NULL for one profile of the whole run */
};

static int get_ready(void *context)
{
    const struct recording *recording = context;
    TRY(view_check(recorder_profile(recording->recorder), &recording->export->view));
    return recording->rotation
               ? rotation_begin(recording->rotation, recording->supervisor, recording->recorder,
                                recording->outputs, recording->export)
               : 0;
}

static int begin_outputs(void *context)
{
    const struct recording *recording = context;
    return record_outputs_begin(recording->outputs, recording->recorder);
}

/* By now malloc has learnt to keep large blocks in its heap, where each vector that grows would
 * leave a hole behind. */
static void make_room_for_outputs(struct profile *profile)
{
    enum {
        LARGE_PROFILE = 1 << 20, /* rows of stacks */
        LARGE_BLOCK = 1 << 20,
    };
    if (profile->stacks.count < LARGE_PROFILE)
        return;
    profile_drop_indexes(profile);
    mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK);
    malloc_trim(0);
}

static int step_rotation(void *context, uint64_t *next)
{
    return rotation_step(((const struct recording *)context)->rotation, next);
}

/* Returns whether all outputs were written. */
static int present(const struct record_settings *settings, const struct recording *recording)
{
    struct record_outputs *outputs = recording->outputs;
    struct rotation *rotation = recording->rotation;
    make_room_for_outputs(recorder_profile(recording->recorder));
    CLEANUP(cleanup_summary_draft) struct summary_draft *draft = NULL;
    if (!rotation && !settings->quiet)
        draft = summary_draft_create(recorder_profile(recording->recorder), &settings->export.view);
    bool all_written = rotation
                           ? TRY(rotation_finish(rotation, outputs))
                           : record_outputs_write(outputs, recording->recorder, &settings->export);
    const struct profile *profile =
        rotation ? rotation->last : recorder_profile(recording->recorder);
    if (settings->quiet) {
        TRY(summary_print_warnings(stderr, profile));
        return all_written;
    }
    const char *path = record_outputs_profile_path(outputs);
    int code = draft ? summary_draft_print(draft, stderr, path)
                     : summary_print(stderr, profile, &settings->export.view, path);
    /* Only its values can show that a field is no weight. A failed output has said so already. */
    if (code == -ERANGE) {
        if (EXCHANGE(all_written, false))
            say_error();
        code = summary_print(stderr, profile, &(struct view_options){0}, path);
    }
    TRY(code);
    TRY(calls_print(stderr, profile));
    TRY(system_stats_print_latencies(stderr, profile));
    record_outputs_announce(outputs);
    return all_written;
}

static int run_record(void *context, char **command)
{
    struct record_settings *settings = context;
    TRY(sampling_settings_resolve(&settings->sampling));
    TRY(page_options_check(&settings->export.page));
    CLEANUP(target_deinit) struct target target = {0};
    TRY(target_settings_resolve(&settings->target, command, &target));
    CLEANUP(record_outputs_deinit) struct record_outputs outputs = {0};
    TRY(record_outputs_init(&outputs, &settings->paths));
    settings->sampling.recorder.keep_times = record_outputs_need_times(&outputs, &settings->export);
    if (!settings->sampling.recorder.no_waits)
        settings->sampling.recorder.times_for_verdict = TIMES_FOR_VERDICT;
    CLEANUP(rotation_deinit) struct rotation rotation = {0};
    bool rotates = TRY(rotation_init(&rotation, &settings->rotation, settings->quiet,
                                     &settings->sampling.recorder));

    CLEANUP(supervisor_deinit) struct supervisor supervisor;
    TRY(supervisor_init(&supervisor, say_error));
    if (rotates)
        supervisor_take_requests(&supervisor);
    TRY(supervisor_prepare(&supervisor, &target, command));
    CLEANUP(cleanup_recorder) struct recorder *recorder = NULL;
    TRY(recorder_create(&settings->sampling.recorder, &target, &recorder));
    struct recording recording = {&settings->export, &outputs, recorder, &supervisor,
                                  rotates ? &rotation : NULL};
    int exec_status = command_run_to_end(&(struct command_run){
        &supervisor, recorder_engine(recorder), settings->target.duration,
        .activity = settings->quiet ? NULL : "recording", .profile = recorder_profile(recorder),
        .context = &recording, .ready = get_ready, .began = rotates ? NULL : begin_outputs,
        .stepped = rotates ? step_rotation : NULL});
    if (exec_status)
        return exec_status;
    bool all_written = TRY(present(settings, &recording));
    int status = supervisor_finish(&supervisor);
    if (rotates)
        TRY(rotation_await_commands(&rotation));
    return all_written ? status : EXIT_PTK_FAILED;
}

#define FIELD(name) offsetof(struct record_settings, name)

static const struct option_spec output_specs[] = {
    {'o', "output", "FILE",
     "write this instead of profile.ptk and profile.svg; repeatable. The ending gives the format: "
     ".ptk, .svg, .html, .folded, .json (speedscope), .firefox.json, .pb.gz (pprof)",
     option_list, FIELD(paths)},
    {0, "io", NULL, "also time every disk request of the machine (needs root)", option_flag,
     FIELD(sampling.recorder.block_io)},
    {0, "args", NULL, "also store each process's command line, which may hold secrets", option_flag,
     FIELD(sampling.recorder.args)},
    {'q', "quiet", NULL, "no summary, only warnings", option_flag, FIELD(quiet)},
    {0},
};

const struct command record_command = {
    .name = "record",
    .usage = "[OPTIONS] [--] [COMMAND...]",
    .summary = "Profile a program, and write a flame graph",
    .details = "Examples:\n"
               "  ptk record -- ./tdb check\n"
               "  ptk record -p 1234 --for 10s -o profile.html\n"
               "  ptk record -e page-faults -c 1 -- ./server --once\n"
               "  ptk record -p 1234 -F 99 --keep 60s --trigger 'lock > 100ms' -o stall-%t.ptk\n"
               "  ptk record -p 1234 -F 99 --every 1m -o part-%n.pb.gz --then ./upload\n",
    .groups =
        (const struct option_group[]){{"Target", target_option_specs, FIELD(target)},
                                      {"Events", event_option_specs, FIELD(sampling.events)},
                                      {NULL, rate_option_specs, FIELD(sampling)},
                                      {"Stacks", stack_option_specs, FIELD(sampling)},
                                      {"Names", debug_option_specs, FIELD(sampling.debug)},
                                      {"Output", output_specs, 0},
                                      {"Always on", rotation_option_specs, FIELD(rotation)},
                                      {"View", view_option_specs, FIELD(export.view)},
                                      {"Flame graph", flame_option_specs, FIELD(export.flame)},
                                      {"HTML page", page_option_specs, FIELD(export.page)},
                                      {0}},
    .settings_size = sizeof(struct record_settings),
    .defaults = &(const struct record_settings){.export = EXPORT_DEFAULTS},
    .runs_command = true,
    .run = run_record,
};
