/* The values of measures as people read them. */
#pragma once

#include "base/units.h"

/* "65,601", "1.234 ms", "3.20%", by the measure's unit; "-" for NAN. */
struct short_text format_amount(double value, const char *unit);
/* A ratio as "+3.20%"; "-" for NAN. */
struct short_text format_change(double ratio);
