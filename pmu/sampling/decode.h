/* Decodes the kernel's records, whatever their event's sample_type. A record must be aligned to 8
 * bytes and be as long as its header says; nothing else in it is trusted. */
#pragma once

#include <linux/perf_event.h>

#include "base/reader.h"
#include "pmu/sampling/record.h"

/* The id of the event that wrote the record, or 0 if it holds none. Any `attr` of the recording
 * will do, since events that share a buffer keep their id in one place. */
uint64_t record_event_id(const struct perf_event_header *header,
                         const struct perf_event_attr *attr);

/* `attr` is that of the event that wrote it. Leaves `event` at RECORD_NO_EVENT, and takes every
 * loss for one of samples. `counts`, if not NULL, gets a sample's PERF_SAMPLE_READ part. */
int record_decode(const struct perf_event_header *header, const struct perf_event_attr *attr,
                  struct record *record, struct reader *counts);

/* The same two for a record whose memory may change, with a copy of its header. */
uint64_t record_body_event_id(const struct perf_event_header *header, const uint64_t *words,
                              const struct perf_event_attr *attr);
int record_decode_body(const struct perf_event_header *header, const uint64_t *words,
                       const struct perf_event_attr *attr, struct record *record,
                       struct reader *counts);

/* Writes a build id in lower-case hex. */
void record_write_build_id(const uint8_t *bytes, size_t size,
                           char text[2 * BUILD_ID_MAX_BYTES + 1]);

static inline enum switch_kind record_switch_kind(const struct perf_event_header *header)
{
    return !(header->misc & PERF_RECORD_MISC_SWITCH_OUT)        ? SWITCH_IN
           : header->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? SWITCH_PREEMPTED
                                                                : SWITCH_BLOCKED;
}

/* A short cut for the most frequent record in a ring: a switch with only the fields that
 * ring_prepare_attr asks for. Returns false for any other record. The CPU is left to the caller. */
static inline bool record_decode_plain_switch(const struct perf_event_header *header,
                                              struct record *record, uint64_t *event_id)
{
    const uint64_t *words = (const uint64_t *)(header + 1);
    if (header->type != PERF_RECORD_SWITCH || header->size != sizeof(*header) + 3 * sizeof(*words))
        return false;
    record->kind = RECORD_SWITCH;
    record->event = RECORD_NO_EVENT;
    record->switched = record_switch_kind(header);
    record->pid = (uint32_t)words[0];
    record->tid = words[0] >> 32;
    record->time = words[1];
    *event_id = words[2];
    return true;
}
