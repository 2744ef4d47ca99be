/* A plugin that uses every function, service and description key of ABI version 1.
 *
 * This file and the rlg.h beside it are frozen. If a change to the host makes their test fail, that
 * change has broken released plugins. A later version of the ABI gets a folder of its own. */
#include <string.h>

#include "rlg.h"

enum { TICK, TOTAL, SPLIT, INDEX, NOISE, EXTRA, EXTRA_2 };

typedef struct {
    uint64_t random;
    double tick, total;
} state;

typedef struct {
    double length, scale;
    int forked, extra_wanted;
    char label[32];
    state now;
} adder;

static const double SCALE = 10;

static rlg_status create_env(const void *data, rlg_call *call, void **self) {
    adder *a = *self = calloc(1, sizeof *a);
    a->length = rlg_number(call, "length");
    a->scale = *(const double *)data * rlg_number(call, "gains.1") * rlg_number(call, "deep.on");
    snprintf(a->label, sizeof a->label, "%s", rlg_text(call, "label"));
    if (rlg_text(call, "file") || !strstr(rlg_text(call, ""), "\"length\":")) {
        return rlg_fail(call, RLG_BAD_INPUT, "cannot use %s", rlg_text(call, "file"));
    }
    rlg_log(call, RLG_LOG_INFO, "length %g", a->length);
    rlg_printf(call, RLG_JSON({
        "actions": {"multi_discrete": [3, 2]},
        "masked": true,
        "observer": "v1-observer",
        "reward": "v1-reward",
        "schema": {
            "signals": [
                {"name": "tick"}, {"name": "total", "unit": "kg", "description": "The sum"},
                {"name": "split"}, {"name": "index"}, {"name": "noise", "bounds": [[0, 1]]},
                {"name": "extra", "len": 2, "labels": {"name": ["a", "b"]}}],
            "constants": {"length": [%g], "pair": [3, 4]}}), a->length);
    return rlg_printf(call, "%s", RLG_JSON(,
        "metrics": [
            {"name": "rate", "unit": "kg", "description": "Per tick", "better": "higher",
             "pool": "ratio", "caution": {"below": 0, "above": 1000, "message": "Odd"}},
            {"name": "forked", "better": "lower", "pool": "max", "detail": true}],
        "baselines": [{"name": "none", "description": "Adds 0"}, {"name": "one"}],
        "presets": [{"name": "quick", "algorithm": "ppo", "description": "Short",
                     "config": {"steps": 64}}],
        "plots": [
            {"name": "a", "title": "A", "figure": {"trace": {"x_label": "tick", "panels": [
                {"y_label": "kg", "guides": [1], "log": false, "series": [
                    {"source": "extra", "label": "E", "reduce": "max", "cumulative": true}]}]}}},
            {"name": "b", "title": "B", "figure": {"training": [{"series": [{"source": "rate"}]}]}},
            {"name": "c", "title": "C", "figure": {"bars": ["rate"]}},
            {"name": "d", "title": "D", "figure": {"per_episode": {"metric": "rate"}}},
            {"name": "e", "title": "E", "figure": {"distribution": "rate"}},
            {"name": "f", "title": "F", "figure": {"scatter": {"x": "rate", "y": "return"}}},
            {"name": "g", "title": "G", "figure": {"picture": {"tick": 2}}}],
        "agents": [{"name": "both", "config": {"env": {"length": 2}}, "branches": [0, 1]}],
        "review": {"title": "Longer", "settings": {"length": 8}},
        "validation_episodes": 2,
        "test_episodes": 3,
        "notes": ["A note"],
        "warnings": ["A warning"]
    }));
}

static rlg_status reset(void *self, rlg_call *call, const rlg_episode *episode,
                        const rlg_frame *frame) {
    adder *a = self;
    if (episode->index == 100) return rlg_fail(call, RLG_FAILURE, "episode %d is lost", 100);
    if (episode->index == 101) return rlg_fail(call, RLG_NON_FINITE, "it blew up");
    if (episode->index == 102) return RLG_FAILURE;
    a->now = (state){.random = episode->seed};
    frame->signals[SPLIT] = episode->split;
    frame->signals[INDEX] = (double)episode->index;
    frame->signals[NOISE] = rlg_random(&a->now.random);
    frame->mask[2] = 0;
    return RLG_OK;
}

static rlg_status step(void *self, rlg_call *call, const double *action, const rlg_frame *frame) {
    (void)call;
    adder *a = self;
    frame->signals[TICK] = ++a->now.tick;
    frame->signals[TOTAL] = a->now.total += a->scale * action[0];
    frame->mask[2] = 0xff;
    return action[1] ? RLG_TERMINATED : RLG_WAIT;
}

static rlg_status advance(void *self, rlg_call *call, const rlg_frame *frame) {
    (void)call;
    adder *a = self;
    frame->signals[TICK] = ++a->now.tick;
    if (a->extra_wanted) frame->signals[EXTRA_2] = a->now.tick;
    return a->now.tick < a->length ? RLG_DECIDE : RLG_TRUNCATED;
}

static rlg_status play(void *self, rlg_call *call, size_t baseline, const rlg_frame *frame) {
    return step(self, call, (double[]){(double)baseline, 0}, frame);
}

static rlg_status summarize(void *self, rlg_call *call) {
    adder *a = self;
    rlg_metric(call, "rate", a->now.total, a->now.tick);
    rlg_metric(call, "forked", a->forked, 1);
    return rlg_printf(call, RLG_JSON({"scenario": "%s", "cause": "done", "periods": [
        {"kind": "half", "label": "first", "seen_in_training": true,
         "summary": {"metrics": [["rate", {"numerator": 1, "denominator": 4}]]}}]}), a->label);
}

static rlg_status request(void *self, rlg_call *call, const rlg_span *wanted, size_t count) {
    (void)call;
    for (size_t at = 0; at < count; at++) {
        ((adder *)self)->extra_wanted |= wanted[at].offset == EXTRA && wanted[at].len == 2;
    }
    return RLG_OK;
}

static rlg_status render(void *self, rlg_call *call) {
    double tick = ((adder *)self)->now.tick;
    return tick ? rlg_printf(call, "<svg>%g</svg>", tick) : RLG_NOTHING;
}

static rlg_status fork_env(void *self, rlg_call *call, void **copy) {
    (void)call;
    adder *a = *copy = malloc(sizeof *a);
    *a = *(adder *)self;
    a->forked = 1;
    return RLG_OK;
}

static rlg_status save(void *self, rlg_call *call) {
    return rlg_reply(call, &((adder *)self)->now, sizeof(state));
}

static rlg_status restore(void *self, rlg_call *call, const void *bytes, size_t len) {
    (void)call;
    memcpy(&((adder *)self)->now, bytes, len);
    return RLG_OK;
}

typedef struct {
    rlg_span total;
    double length, pair;
} reader;

static rlg_status create_reader(const void *description, rlg_call *call, void **self) {
    reader *r = *self = malloc(sizeof *r);
    size_t len;
    const double *pair = rlg_constant(call, "pair", &len);
    r->pair = len == 2 ? pair[1] : -1;
    r->length = *rlg_constant(call, "length", NULL);
    r->total = rlg_signal(call, "total");
    if (!strstr(rlg_env_spec(call), "\"multi_discrete\":[3,2]")) return RLG_BAD_INPUT;
    return rlg_printf(call, "%s", (const char *)description);
}

static rlg_status observe(void *self, rlg_call *call, const double *signals, rlg_status tick,
                          float *observation) {
    (void)call;
    observation[0] = (float)signals[((reader *)self)->total.offset];
    observation[1] = (float)tick;
    return RLG_OK;
}

static rlg_status reset_observer(void *self, rlg_call *call, const double *signals,
                                 float *observation) {
    (void)call, (void)signals;
    observation[0] = (float)((reader *)self)->length;
    observation[1] = (float)((reader *)self)->pair;
    return RLG_OK;
}

static rlg_status score(void *self, rlg_call *call, const double *signals, rlg_status tick,
                        double *terms) {
    (void)call;
    terms[0] += signals[((reader *)self)->total.offset];
    terms[1] += tick == RLG_TERMINATED ? ((reader *)self)->pair : 0;
    return RLG_OK;
}

static rlg_status reset_reward(void *self, rlg_call *call, const double *signals) {
    (void)call;
    ((reader *)self)->pair = -signals[INDEX];
    return RLG_OK;
}

static rlg_status start(rlg_call *call) {
    if (call->host->size < sizeof(rlg_host)) return RLG_BAD_INPUT;
    rlg_entry entry = {sizeof entry, "v1-env", "Adds up its actions", RLG_JSON({"properties": {
        "length": {"type": "integer", "default": 4, "minimum": 2, "maximum": 8,
                   "description": "Ticks"},
        "gains": {"type": "array", "default": [0, 0.5],
                  "items": {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1}},
        "deep": {"properties": {"on": {"type": "boolean", "default": true}}},
        "label": {"type": "string", "default": "plain", "enum": ["plain", "fancy"]},
        "file": {"type": "string", "format": "path"}
    }}), &SCALE, create_env, free, save, restore};
    rlg_env env = {sizeof env, reset, step, advance, play, summarize, request, render, fork_env};
    rlg_add_env(call, &entry, &env);

    entry = (rlg_entry){sizeof entry, "v1-observer", NULL, NULL,
                        RLG_JSON({"low": [0, null], "high": [null, 9]}), create_reader, free,
                        NULL, NULL};
    rlg_observer observer = {sizeof observer, observe, reset_observer};
    rlg_add_observer(call, &entry, &observer);

    entry.name = "v1-unbounded";
    entry.data = RLG_JSON({"len": 2});
    observer.reset = NULL;
    rlg_add_observer(call, &entry, &observer);

    entry.name = "v1-reward";
    entry.data = RLG_JSON({"terms": ["total", "ending"]});
    rlg_reward reward = {sizeof reward, score, reset_reward};
    rlg_add_reward(call, &entry, &reward);
    return RLG_OK;
}

RLG_PLUGIN("frozen-v1", "1.0.0", start)
