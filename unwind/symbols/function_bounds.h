/* Where functions begin and end according to .eh_frame, which survives stripping. */
#pragma once

#include <libelf.h>

#include "unwind/symbols/range_index.h"

/* Fills an empty index with a range per frame description, and sorts it. */
int function_bounds_read(Elf *elf, struct range_index *bounds);
