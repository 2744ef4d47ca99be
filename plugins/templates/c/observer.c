/* An observer to start from: show a signal, squashed to between -1 and 1. */
#include <math.h>

#include "rlg.h"

static const char SETTINGS[] = RLG_JSON({"properties": {
    "signal": {"type": "string", "default": "observation",
               "description": "The signal to show; `rlg describe ENV` lists them."}
}});

static rlg_status create(const void *data, rlg_call *call, void **self) {
    (void)data;
    rlg_span *signal = *self = malloc(sizeof *signal);
    if (!signal) return rlg_fail(call, RLG_FAILURE, "out of memory");
    *signal = rlg_signal(call, rlg_text(call, "signal"));
    return rlg_printf(call, RLG_JSON({"len": %zu}), signal->len);
}

static rlg_status observe(void *self, rlg_call *call, const double *signals, rlg_status tick,
                          float *observation) {
    (void)call, (void)tick;
    const rlg_span *signal = self;
    for (size_t at = 0; at < signal->len; at++) {
        observation[at] = (float)tanh(signals[signal->offset + at]);
    }
    return RLG_OK;
}

/* One that remembers anything between ticks also needs `reset`, `save` and `restore`. */
static rlg_status start(rlg_call *call) {
    rlg_entry entry = {.size = sizeof entry, .name = "my-plugin", .settings = SETTINGS,
                       .description = "A signal, squashed", .create = create, .destroy = free};
    rlg_observer observer = {.size = sizeof observer, .observe = observe};
    rlg_add_observer(call, &entry, &observer);
    return RLG_OK;
}

RLG_PLUGIN("my-plugin", "0.1.0", start)
