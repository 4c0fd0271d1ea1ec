#include "cli/record/outputs.h"

#include <string.h>

#include "base/output.h"
#include "base/text.h"
#include "cli/inputs.h"
#include "cli/messages.h"
#include "export/ptk/writer.h"
#include "session/run/supervisor.h"

static int add_output(struct record_outputs *outputs, const char *path)
{
    vec_each(earlier, &outputs->files)
        if (strcmp(earlier->path, path) == 0)
            return 0;
    struct record_output output = {.path = path};
    TRY(format_by_path(path, &output.format));
    TRY(output_check(path));
    return vec_push(&outputs->files, output);
}

int record_outputs_init(struct record_outputs *outputs, const struct text_list *paths)
{
    *outputs = (struct record_outputs){0};
    vec_each(path, paths)
        TRY(add_output(outputs, *path));
    if (!paths->count) {
        TRY(add_output(outputs, "profile.ptk"));
        TRY(add_output(outputs, "profile.svg"));
    }
    vec_each(output, &outputs->files)
        if (!outputs->live && output->format->write == ptk_write)
            outputs->live = output;
    return outputs->live ? live_file_init(&outputs->live_file, outputs->live->path) : 0;
}

void record_outputs_deinit(struct record_outputs *outputs)
{
    live_file_deinit(&outputs->live_file);
    vec_each(output, &outputs->files)
        free(output->own_path);
    vec_deinit(&outputs->files);
}

bool record_outputs_need_times(const struct record_outputs *outputs,
                               const struct export_options *options)
{
    vec_each(output, &outputs->files)
        if (output != outputs->live && output->format->needs_times)
            return true;
    return options->flame.flamechart || view_needs_times(&options->view);
}

int record_outputs_begin(struct record_outputs *outputs, struct recorder *recorder)
{
    if (!outputs->live)
        return 0;
    struct live_file *file = &outputs->live_file;
    CLEANUP(supervisor_hold_interrupts)
    UNUSED sigset_t mask = supervisor_allow_interrupts_for(outputs->live->path);
    TRY(live_file_open(file));
    int code = recorder_write_to(recorder, file->stream);
    if (code >= 0)
        return 0;
    live_file_withdraw(file);
    return error_set(code, "cannot write %s: %s", live_file_name(file), strerror(-code));
}

static int close_live_file(struct record_outputs *outputs, struct recorder *recorder)
{
    int code = live_file_close(&outputs->live_file, recorder_close_file(recorder));
    outputs->live->path = live_file_name(&outputs->live_file);
    return code;
}

static int export_output(const struct record_outputs *outputs, struct record_output *output,
                         const struct profile *profile, const struct export_options *options)
{
    if (outputs->live) {
        TRY(live_file_name_sibling(&outputs->live_file, output->path, &output->own_path));
        output->path = output->own_path;
    }
    progress_show("writing %s", output->path);
    CLEANUP(supervisor_hold_interrupts)
    UNUSED sigset_t mask = supervisor_allow_interrupts_for(output->path);
    return export_to_path(output->path, output->format, profile, options);
}

static bool note_result(struct record_output *output, int code)
{
    if (code < 0)
        say_error();
    return output->written = code >= 0;
}

/* The live file comes first: the others are named after it, and can be made again from it. */
bool record_outputs_write(struct record_outputs *outputs, struct recorder *recorder,
                          const struct export_options *options)
{
    bool all_written = true;
    if (outputs->live) {
        CLEANUP(supervisor_hold_interrupts)
        UNUSED sigset_t mask = supervisor_allow_interrupts_for(outputs->live->path);
        all_written = note_result(outputs->live, close_live_file(outputs, recorder));
    }
    vec_each(output, &outputs->files)
        if (output != outputs->live)
            all_written &= note_result(
                output, export_output(outputs, output, recorder_profile(recorder), options));
    progress_clear();
    return all_written;
}

const char *record_outputs_profile_path(const struct record_outputs *outputs)
{
    return outputs->live && outputs->live->written ? outputs->live->path : NULL;
}

void record_outputs_announce(const struct record_outputs *outputs)
{
    bool any = false;
    vec_each(output, &outputs->files) {
        if (!output->written)
            continue;
        fputs(any ? ", " : "\nWrote ", stderr);
        text_write(stderr, TEXT_PLAIN, output->path);
        if (strcmp(output->format->name, "svg") == 0)
            fputs(" (the flame graph: open it in a browser)", stderr);
        any = true;
    }
    if (any)
        fputc('\n', stderr);
}
