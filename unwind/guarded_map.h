/* A whole file, mapped for reading, which is cheaper than copying it. If someone truncates the
 * file, what is gone reads as zeros. Its contents may change at any time, so check a value only
 * after reading it. */
#pragma once

#include "base/common.h"

struct guarded_map;

/* For a program's main thread. A library must not call it, since it takes a handler for SIGBUS. */
void guarded_maps_allow(void);
/* A thread that has blocked all signals calls this before it reads a map. */
void guarded_maps_prepare_thread(void);

/* Returns NULL, which is no error, unless maps are allowed and the file can be mapped without
 * taking address space that may be short. The caller then reads the file instead. */
struct guarded_map *guarded_map_create(int fd, const uint8_t **bytes, size_t *size);
void guarded_map_destroy(struct guarded_map *map);
/* Whether a read has found part of the file gone. */
bool guarded_map_has_faulted(const struct guarded_map *map);

/* For the signal handler. Returns whether the address is in a map, and can now be read. */
bool guarded_maps_repair(void *address);
