/* A reward to start from: pay for staying alive, and charge for a signal's distance from zero. */
#include "rlg.h"

typedef struct {
    rlg_span signal;
    double weight;
} steady;

static const char SETTINGS[] = RLG_JSON({"properties": {
    "signal": {"type": "string", "default": "observation",
               "description": "The signal to keep near zero; `rlg describe ENV` lists them."},
    "weight": {"type": "number", "default": 0.1, "description": "Charged for each squared unit."}
}});

static rlg_status create(const void *data, rlg_call *call, void **self) {
    (void)data;
    steady *s = *self = malloc(sizeof *s);
    if (!s) return rlg_fail(call, RLG_FAILURE, "out of memory");
    s->signal = rlg_signal(call, rlg_text(call, "signal"));
    s->weight = rlg_number(call, "weight");
    return rlg_printf(call, RLG_JSON({"terms": ["alive", "deviation"]}));
}

static rlg_status score(void *self, rlg_call *call, const double *signals, rlg_status tick,
                        double *terms) {
    (void)call;
    const steady *s = self;
    const double *values = signals + s->signal.offset;
    terms[0] = tick != RLG_TERMINATED;
    for (size_t at = 0; at < s->signal.len; at++) terms[1] -= s->weight * values[at] * values[at];
    return RLG_OK;
}

/* One that remembers anything between ticks also needs `reset`, `save` and `restore`. */
static rlg_status start(rlg_call *call) {
    rlg_entry entry = {.size = sizeof entry, .name = "my-plugin", .settings = SETTINGS,
                       .description = "Stay alive, with a signal near zero",
                       .create = create, .destroy = free};
    rlg_reward reward = {.size = sizeof reward, .score = score};
    rlg_add_reward(call, &entry, &reward);
    return RLG_OK;
}

RLG_PLUGIN("my-plugin", "0.1.0", start)
