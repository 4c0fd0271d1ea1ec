/* Prints single system calls. */
#pragma once

#include "model/trace/signature.h"

struct shown_call {
    const struct call *call;
    const struct signature *signature;
    const struct profile *profile;
    bool with_stack;
};

/* One line, then one for each function of its stack. */
int call_print_text(FILE *out, const struct shown_call *shown);
/* One line of JSON. */
int call_print_json(FILE *out, const struct shown_call *shown);
