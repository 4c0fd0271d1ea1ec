/* The one-screen summary: the verdict, run times, hottest functions, and health with remedies. */
#pragma once

#include "base/screen.h"
#include "model/analysis/health.h"
#include "model/view/view.h"

/* `profile_path` is where the profile was saved, for the commands that are suggested, or NULL. */
int summary_print(FILE *out, const struct profile *profile, const struct view_options *options,
                  const char *profile_path);

/* A summary that is worked out on a thread of its own, while the caller writes the outputs. */
struct summary_draft;

/* Borrows both, and the profile must not change until the draft is printed or destroyed. Returns
 * NULL if a thread is not worth its while or cannot be had. */
struct summary_draft *summary_draft_create(const struct profile *profile,
                                           const struct view_options *options);
/* As summary_print. */
int summary_draft_print(struct summary_draft *draft, FILE *out, const char *profile_path);
void summary_draft_destroy(struct summary_draft *draft);
DEFINE_CLEANUP(summary_draft)

/* Only the problems that would make the profile mislead, each as "ptk: ...". */
int summary_print_warnings(FILE *out, const struct profile *profile);

/* The parts above and below the summary's table, for reports that put their own between. */
int summary_print_run(const struct screen *screen, const struct view *view);
int summary_print_health(const struct screen *screen, const struct profile *profile);
