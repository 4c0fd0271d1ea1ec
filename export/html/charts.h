/* The page's charts of CPU and disk use over the run: `ChartData` in charts.js. */
#pragma once

#include "base/text.h"
#include "model/profile.h"

/* Sets "charts". What was not measured gets no line, and a chart with no line is left out. */
int charts_add(json_t *about, const struct profile *profile);
