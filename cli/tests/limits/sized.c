/* An env of two steps and an observer, with buffers of any size. */
#include "rlg.h"

static rlg_status create_env(const void *data, rlg_call *call, void **self) {
    *self = calloc(1, sizeof(int));
    return rlg_printf(call,
                      RLG_JSON({"actions": {"multi_discrete": [%.0f, %.0f]},
                                "schema": {"signals": [{"name": "observation", "len": %.0f},
                                                       {"name": "reward"}]},
                                "baselines": [{"name": "first", "teaches": true}]}),
                      rlg_number(call, "choices"), rlg_number(call, "more_choices"),
                      rlg_number(call, "signals"));
}

static rlg_status reset(void *self, rlg_call *call, const rlg_episode *episode,
                        const rlg_frame *frame) {
    *(int *)self = 0;
    return RLG_OK;
}

static rlg_status step(void *self, rlg_call *call, const double *action, const rlg_frame *frame) {
    return ++*(int *)self < 2 ? RLG_DECIDE : RLG_TERMINATED;
}

static rlg_status play(void *self, rlg_call *call, size_t baseline, const rlg_frame *frame) {
    return step(self, call, NULL, frame);
}

static rlg_status suggest(void *self, rlg_call *call, size_t baseline, double *action) {
    action[0] = action[1] = 0;
    return RLG_OK;
}

static rlg_status create_observer(const void *data, rlg_call *call, void **self) {
    return rlg_printf(call, "{\"len\": %.0f}", rlg_number(call, "len"));
}

static rlg_status observe(void *self, rlg_call *call, const double *signals, rlg_status tick,
                          float *observation) {
    return RLG_OK;
}

static rlg_status start(rlg_call *call) {
    rlg_entry sized = {sizeof sized, "sized", .create = create_env, .destroy = free};
    sized.settings = RLG_JSON({"properties": {
        "signals": {"type": "integer", "default": 1},
        "choices": {"type": "integer", "default": 2},
        "more_choices": {"type": "integer", "default": 1}
    }});
    rlg_env env = {sizeof env, reset, step, .play = play, .suggest = suggest};
    rlg_add_env(call, &sized, &env);

    rlg_entry zeros = {sizeof zeros, "zeros", .create = create_observer};
    zeros.settings = RLG_JSON({"properties": {"len": {"type": "integer", "default": 1}}});
    rlg_observer observer = {sizeof observer, observe};
    rlg_add_observer(call, &zeros, &observer);
    return RLG_OK;
}

RLG_PLUGIN("sized", "1", start)
