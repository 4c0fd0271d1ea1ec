/* The one error convention. A function that can fail returns a negative errno code and leaves a
 * message (what failed and why) and perhaps a remedy for the calling thread. Success is zero, or an
 * id or a count where the function says so. */
#pragma once

#include "base/common.h"

/* Each of these replaces the message, clears the remedy and evaluates to the negative code. They
 * are macros so that the compiler and the analyser can see that the result is negative. */
#define error_set(code, ...) (error_write(__VA_ARGS__), error_negative(code))
/* As error_set with errno as the code, adding ": " and errno's text. */
#define error_errno(...) error_negative(error_write_errno(__VA_ARGS__))
#define error_no_memory() error_set(ENOMEM, "out of memory")

/* These two add to the current error and pass `code` through. `code` is evaluated first, so it may
 * be the call that sets the error. */
#define error_prefix(code, ...) ERROR_AMEND(code, error_write_prefix(__VA_ARGS__), __COUNTER__)
#define error_remedy(code, ...) ERROR_AMEND(code, error_write_remedy(__VA_ARGS__), __COUNTER__)
#define ERROR_AMEND(code, amendment, unique)                                                       \
    ({                                                                                             \
        int ERROR_VALUE(unique) = (code);                                                          \
        (amendment);                                                                               \
        error_negative(ERROR_VALUE(unique));                                                       \
    })

/* Returns from the caller if `call` failed; otherwise has its value. */
#define TRY(call) TRY_AS(call, __COUNTER__)
#define TRY_AS(call, unique)                                                                       \
    ({                                                                                             \
        __auto_type ERROR_VALUE(unique) = (call);                                                  \
        if (ERROR_VALUE(unique) < 0)                                                               \
            return (int)ERROR_VALUE(unique);                                                       \
        ERROR_VALUE(unique);                                                                       \
    })
#define ERROR_VALUE(unique) error_value_##unique

const char *error_message(void);
/* Empty when there is none. */
const char *error_remedy_text(void);

void error_write(const char *format, ...) PRINTF_LIKE(1);
int error_write_errno(const char *format, ...) PRINTF_LIKE(1);
void error_write_prefix(const char *format, ...) PRINTF_LIKE(1);
void error_write_remedy(const char *format, ...) PRINTF_LIKE(1);

static inline int error_negative(int code)
{
    int negative = code > 0 ? -code : code;
    return negative < 0 ? negative : -EIO;
}
