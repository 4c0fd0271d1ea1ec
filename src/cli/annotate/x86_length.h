/* The length of an x86-64 instruction that the disassembler does not know, so that the ones after
 * it are still read from their starts. glibc's string functions are full of them. */
#pragma once

#include "base/common.h"

/* Knows the encodings that new instructions use: EVEX, VEX and the 0F maps. Returns 1 for others.
 */
size_t x86_instruction_length(const uint8_t *bytes, size_t size);
