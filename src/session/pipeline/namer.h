/* Names frames on threads of its own, so that symbols load while the target runs and never hold up
 * the rings. Only the calling thread touches the profile. */
#pragma once

#include "model/profile.h"
#include "session/host/host.h"
#include "session/pipeline/pipeline.h"

struct namer;

/* Borrows all three. */
int namer_create(struct profile *profile, const struct host *host,
                 const struct symbolizer_options *options, struct namer **namer);
void namer_destroy(struct namer *namer);

/* The image must stay open until namer_release lets go of it, and outlive the namer. */
int namer_request(struct namer *namer, const struct image *image, uint32_t frame);
/* Hands over the requests and stores the answers so far. Waits up to `timeout` ns for the rest, and
 * returns how many are left. Without a timeout, a few requests may be kept for a larger batch. */
int namer_exchange(struct namer *namer, uint64_t timeout);
/* Makes the next exchange hand over all requests. */
void namer_hurry(struct namer *namer);
/* The same, for the requests of one image at least. */
void namer_hurry_image(struct namer *namer, const struct image *image);
/* Frees the image's symbols and returns true, unless some of its requests have no answer yet. A
 * later request reads them anew. */
int namer_release(struct namer *namer, const struct image *image);
int namer_save_memory(struct namer *namer, struct memory_saving saving);
/* Whether the frame was requested and has no answer yet. */
bool namer_is_pending(const struct namer *namer, uint32_t frame);
/* Notes in `profile` why modules have unnamed frames, but not for one that is being read. */
int namer_explain(struct namer *namer, struct profile *profile);
/* Drops what is left, and explains in the namer's own profile. */
int namer_finish(struct namer *namer);
