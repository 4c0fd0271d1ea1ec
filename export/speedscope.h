/* The file format of speedscope.app: one sampled profile for each thread, in time order. */
#pragma once

#include "export/format.h"

format_writer speedscope_write;
