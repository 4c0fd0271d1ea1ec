/* One self-contained page: verdict, heat map, flame graph, functions and machine. */
#pragma once

#include "export/format.h"

format_writer html_write;
