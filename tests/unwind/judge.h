/* Shared by the programs that judge the walkers. Each prints one JSON object. */
#pragma once

#include <err.h>
#include <jansson.h>

#include "unwind/walk.h"

#define MUST(call)                                                                                 \
    ({                                                                                             \
        __auto_type must_value = (call);                                                           \
        if (must_value < 0)                                                                        \
            errx(1, "%s: %s", #call, error_message());                                             \
        must_value;                                                                                \
    })

/* The code of the one process under test. */
struct process_code {
    struct space space;
    VEC(struct opened_file {
        char *path;
        struct module *module;
    }) files; /* by mapping id */
};

void code_map(struct process_code *code, const char *path, uint64_t start, uint64_t length,
              uint64_t file_offset);
/* Adds one to the number under "FILE+0xADDRESS" in `places`. */
void code_count_place(const struct process_code *code, const struct walk_frame *frame,
                      json_t *places);

/* Walks again knowing only the stack pointer and the pc, as for a blocked thread. */
void walk_blind(const struct walk_input *input, struct walk *walk);
/* Whether the frames of `part` are the first frames of `whole`. */
bool walk_is_prefix(const struct walk *part, const struct walk *whole);

/* Starts the command with its output on standard error. `prepare` runs in the child. */
pid_t start_command(char **command, void (*prepare)(void));
/* Takes `result`, and returns the exit status. */
int print_result(json_t *result);
