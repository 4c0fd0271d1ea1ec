/* The system calls of the architecture that ptk was built for, as its kernel headers list them. */
#pragma once

/* NULL for a number that the headers do not know. */
const char *syscall_name(long number);
