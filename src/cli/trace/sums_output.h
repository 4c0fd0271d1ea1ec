/* Prints the summary of a trace. The sums must be sorted. */
#pragma once

#include "model/trace/call_sums.h"

int call_sums_print_text(FILE *out, const struct call_sums *sums, uint64_t lost);
int call_sums_print_json(FILE *out, const struct call_sums *sums, uint64_t lost);
