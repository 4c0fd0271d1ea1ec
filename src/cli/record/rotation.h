/* Rotates the outputs of a recording that makes a series of profiles: the snapshots of --keep, or
 * the parts of --every. */
#pragma once

#include "cli/record/slice_writer.h"
#include "cli/record/then_commands.h"
#include "session/record/flight_recorder.h"
#include "session/record/parts.h"

struct rotation_settings {
    uint64_t keep, every; /* ns, or 0 */
    struct text_list triggers;
    uint64_t most_triggered;
    const char *then;
};

/* It fills a struct rotation_settings. */
extern const struct option_spec rotation_option_specs[];

/* A zeroed one is safe to deinit. */
struct rotation {
    const struct rotation_settings *settings;
    bool is_quiet, is_frugal;
    struct trigger_list triggers;
    struct supervisor *supervisor;
    struct flight_recorder flight;
    struct parts parts;

    struct slice_names names;
    struct slice_writer *writer;
    struct then_commands then;
    uint64_t triggered, triggered_bytes; /* snapshots so far */
    bool refuses_triggers, has_failed;
    struct profile *last; /* after rotation_finish */
};

/* Checks the settings, which it borrows, and completes the recorder's options. Returns whether a
 * series was asked for; if not, only rotation_deinit may follow. */
int rotation_init(struct rotation *rotation, const struct rotation_settings *settings,
                  bool is_quiet, struct recorder_options *options);
void rotation_deinit(struct rotation *rotation);

/* Once the recorder has started. Borrows all. */
int rotation_begin(struct rotation *rotation, struct supervisor *supervisor,
                   struct recorder *recorder, const struct record_outputs *outputs,
                   const struct export_options *options);
int rotation_step(struct rotation *rotation, uint64_t *next);
/* Once the run is finished: writes what is left, and gives the outputs the names of the last
 * profile's files. Returns whether every file of the series was written. */
int rotation_finish(struct rotation *rotation, struct record_outputs *outputs);
/* Waits for the commands of --then. */
int rotation_await_commands(struct rotation *rotation);
