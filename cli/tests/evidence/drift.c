/* A wrapper that adds to every element an offset, drawn for each episode below its upper bound. */
#include <string.h>

#include "rlg.h"

typedef struct {
    size_t len;
    float high, offset;
} drift;

static rlg_status create(const void *data, rlg_call *call, void **self) {
    const float *high;
    drift *d = *self = calloc(1, sizeof(drift));
    d->len = rlg_input(call, NULL, &high);
    d->high = high[0];
    return rlg_printf(call, "{\"len\": %zu, \"handicap\": \"a sensor that drifts\"}", d->len);
}

static rlg_status observe(void *self, rlg_call *call, const float *input, float *output) {
    drift *d = self;
    for (size_t at = 0; at < d->len; at++) output[at] = input[at] + d->offset;
    return RLG_OK;
}

static rlg_status reset(void *self, rlg_call *call, uint64_t seed, const float *input, float *output) {
    drift *d = self;
    d->offset = d->high * (float)rlg_random(&seed);
    return observe(self, call, input, output);
}

static rlg_status save(void *self, rlg_call *call) { return rlg_reply(call, self, sizeof(drift)); }

static rlg_status restore(void *self, rlg_call *call, const void *bytes, size_t len) {
    memcpy(self, bytes, sizeof(drift));
    return RLG_OK;
}

static rlg_status start(rlg_call *call) {
    rlg_entry entry = {sizeof entry, "drift", "An offset", NULL, NULL, create, free, save, restore};
    rlg_wrapper wrapper = {sizeof wrapper, observe, reset, NULL};
    rlg_add_wrapper(call, &entry, &wrapper);
    return RLG_OK;
}

RLG_PLUGIN("drift", "1", start)
