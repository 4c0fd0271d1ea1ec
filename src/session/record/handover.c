#include "session/record/handover.h"

#include "model/facts.h"
#include "model/profile_copy.h"
#include "session/pipeline/pipeline.h"

/* These grow with the length of the run, so the recorder does not keep them. */
#define DROPPED_TABLES (TABLE_BIT(TABLE_SAMPLES) | TABLE_BIT(TABLE_READINGS))

int handover_fill(struct handover *handover, struct profile *profile, struct pipeline *pipeline)
{
    TRY(facts_drop_outdated(profile));
    profile_drop_rows(handover->names, TABLE_BIT(TABLE_FACTS));
    TRY(profile_catch_up(handover->names, profile,
                         ~(DROPPED_TABLES | TABLE_BIT(TABLE_STACKS) | TABLE_BIT(TABLE_LIVES))));
    TRY(vec_assign(&handover->samples, &profile->samples));
    vec_each(sample, &handover->samples)
        sample->details = 0;
    profile_drop_rows(profile, DROPPED_TABLES);
    handover->running_ns = pipeline_totals(pipeline).running_ns;
    return pipeline_take_stacks(pipeline, &handover->stacks);
}
