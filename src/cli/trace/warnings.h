/* Says on stderr how a trace fell short. */
#pragma once

#include "session/trace/tracer.h"

/* What is known before the run. */
void trace_warn_early(const struct tracer *tracer);
void trace_warn(const struct tracer *tracer, const struct trace_options *options,
                uint64_t truncated_stacks, bool command_ended);
