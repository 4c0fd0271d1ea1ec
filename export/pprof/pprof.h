/* pprof's gzipped profile.proto, which Pyroscope and Parca take too. */
#pragma once

#include "export/format.h"

/* Each sample has two values, its count and its weight, and its thread's name as a label. */
format_writer pprof_write;
