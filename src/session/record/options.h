/* What to record. */
#pragma once

#include "session/record/call_graph.h"
#include "unwind/symbols/symbolizer.h"

enum {
    DEFAULT_FREQUENCY = 999
};

struct trigger_list;

struct recorder_options {
    const struct event_list *events; /* NULL or empty: cycles, or else cpu-clock */
    uint64_t frequency, period;      /* one of them, or neither for the default */
    struct call_graph call_graph;
    bool no_kernel, no_waits, no_runtimes, deep;
    bool block_io;
    bool args;                 /* store each process's command line */
    bool keep_times;           /* keep every sample in memory, not just their sums */
    size_t most_timed_samples; /* past which they are summed after all; 0 for no limit */
    size_t times_for_verdict;  /* without keep_times: so many are kept before they are summed */
    bool starts_paused;
    /* For a run that is handed out in slices: about how long those are, in ns. See history.h. */
    uint64_t slice_length;
    const struct trigger_list *triggers; /* or NULL */
    /* For a frugal run: the ns for which ptk sleeps between steps. It then takes the stacks of long
     * waits and of few others, and does not time exits. 0 for an ordinary run. */
    uint64_t frugal_interval;
    struct symbolizer_options symbols;
};
