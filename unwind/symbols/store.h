/* Puts what a symbolizer found into a profile. */
#pragma once

#include "model/profile.h"
#include "unwind/symbols/symbolizer.h"

/* Replaces the frame's names. An empty chain changes nothing. */
int symbol_chain_store(struct profile *profile, uint32_t frame, const struct symbol_chain *chain);
