/* An env that plays days from a file of numbers, for tests of what a result rests on. Buying on a
   day pays its number less a half. The last quarter of the days is the test. */
#define _POSIX_C_SOURCE 200809L
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "rlg.h"

#ifndef PAY
#define PAY 1
#endif

enum { ENDS, NEVER_ENDS, WAITS, STALLS_IN_VALIDATION, STALLS_IN_TEST };
enum { VALUE, HOUR, REWARD };

typedef struct {
    int day, hour, split;
} state;

typedef struct {
    double values[400], threshold;
    int days, starts[4], mode;
    state now;
} tape;

static const char SETTINGS[] = RLG_JSON({"properties": {
    "days": {"type": "string", "format": "path", "default": ""},
    "mode": {"type": "integer", "default": 0},
    "fee": {"type": "number", "default": 0},
    "threshold": {"type": "number", "default": 0.95}
}});

static rlg_status create(const void *data, rlg_call *call, void **self) {
    (void)data;
    tape *t = *self = calloc(1, sizeof *t);
    const char *path = rlg_text(call, "days");
    FILE *file = fopen(path, "r");
    if (!file) return rlg_fail(call, RLG_BAD_INPUT, "cannot read %s", path);
    while (t->days < 400 && fscanf(file, "%lf", &t->values[t->days]) == 1) {
        t->values[t->days++] -= rlg_number(call, "fee");
    }
    fclose(file);
    int quarter = t->days / 4;
    t->starts[1] = t->days - 2 * quarter, t->starts[2] = t->days - quarter, t->starts[3] = t->days;
    t->mode = (int)rlg_number(call, "mode"), t->threshold = rlg_number(call, "threshold");
    rlg_printf(call, "{\"files\": [\"%s.notes\"],", path);
    if (!quarter) rlg_printf(call, "\"overlap\": \"`env.days` has too few days to split\",");
    rlg_printf(call, "\"portions\": [");
    const char *splits[] = {"train", "validation", "test"};
    for (int at = 0; at < 3; at++) {
        rlg_printf(call, "%s{\"split\": \"%s\", \"name\": \"the days\",", at ? "," : "", splits[at]);
        rlg_printf(call, "\"span\": {\"start\": %d, \"end\": %d}}", quarter ? t->starts[at] : 0,
                   quarter ? t->starts[at + 1] : t->days);
    }
    return rlg_printf(call, "], \"validation_episodes\": %d, \"test_episodes\": %d, %s",
                      quarter ? quarter : 1, quarter ? quarter : 1, RLG_JSON(
        "actions": {"discrete": 2},
        "schema": {"signals": [{"name": "observation", "len": 2}, {"name": "reward"}]},
        "metrics": [{"name": "value", "better": "higher"}],
        "baselines": [{"name": "rule", "settings": ["threshold"],
                       "tunable": [["threshold", [0.1, 0.5, 0.8]]]}]
    }));
}

static rlg_status reset(void *self, rlg_call *call, const rlg_episode *episode,
                        const rlg_frame *frame) {
    (void)call;
    tape *t = self;
    int split = episode->split == RLG_TRAIN ? 0 : episode->split == RLG_TEST ? 2 : 1;
    int first = t->days < 4 ? 0 : t->starts[split];
    int count = t->days < 4 ? t->days : t->starts[split + 1] - first;
    t->now = (state){first + (int)(episode->index % count), 0, split};
    frame->signals[VALUE] = t->values[t->now.day];
    return RLG_OK;
}

/* Tells the test that it is here, and is slow for as long as the test wants. */
static int stall(void) {
    FILE *wanted = fopen("stall", "r");
    if (!wanted) return 0;
    fclose(wanted);
    fclose(fopen("stalled", "w"));
    nanosleep(&(struct timespec){0, 2000000}, NULL);
    return 1;
}

static rlg_status advance(void *self, rlg_call *call, const rlg_frame *frame) {
    (void)self, (void)call, (void)frame;
    stall();
    return RLG_WAIT;
}

static rlg_status step(void *self, rlg_call *call, const double *action, const rlg_frame *frame) {
    (void)call;
    tape *t = self;
    frame->signals[REWARD] = PAY * action[0] * (t->values[t->now.day] - 0.5);
    if (t->mode == STALLS_IN_VALIDATION + t->now.split - 1 && t->now.split && stall()) return RLG_DECIDE;
    frame->signals[HOUR] = ++t->now.hour / 8.0;
    if (t->mode == WAITS) return RLG_WAIT;
    return t->now.hour < 8 || t->mode == NEVER_ENDS ? RLG_DECIDE : RLG_TRUNCATED;
}

static rlg_status play(void *self, rlg_call *call, size_t baseline, const rlg_frame *frame) {
    (void)baseline;
    tape *t = self;
    double action = t->values[t->now.day] > t->threshold;
    return step(self, call, &action, frame);
}

static rlg_status summarize(void *self, rlg_call *call) {
    tape *t = self;
    rlg_metric(call, "value", t->values[t->now.day], 1);
    return RLG_OK;
}

static rlg_status save(void *self, rlg_call *call) {
    return rlg_reply(call, &((tape *)self)->now, sizeof(state));
}

static rlg_status restore(void *self, rlg_call *call, const void *bytes, size_t len) {
    (void)call;
    memcpy(&((tape *)self)->now, bytes, len);
    return RLG_OK;
}

/* An observer that counts the ticks, and does not save its count. */
static rlg_status create_counter(const void *data, rlg_call *call, void **self) {
    (void)data;
    *self = calloc(1, sizeof(float));
    return rlg_printf(call, "{\"len\": 1}");
}

static rlg_status count(void *self, rlg_call *call, const double *signals, rlg_status tick,
                        float *observation) {
    (void)call, (void)signals, (void)tick;
    observation[0] = *(float *)self += 0.01f;
    return RLG_OK;
}

/* A reward that pays the same on every tick. */
static rlg_status create_wage(const void *data, rlg_call *call, void **self) {
    (void)data;
    *(double *)(*self = malloc(sizeof(double))) = rlg_number(call, "rate");
    return rlg_printf(call, "{\"terms\": [\"pay\"]}");
}

static rlg_status pay(void *self, rlg_call *call, const double *signals, rlg_status tick,
                      double *terms) {
    (void)call, (void)signals, (void)tick;
    terms[0] = *(double *)self;
    return RLG_OK;
}

static rlg_status start(rlg_call *call) {
    rlg_entry entry = {.size = sizeof entry, .name = "tape", .settings = SETTINGS,
                       .description = "Days from a file", .create = create, .destroy = free,
                       .save = save, .restore = restore};
    rlg_add_env(call, &entry, &(rlg_env){.size = sizeof(rlg_env), .reset = reset, .step = step,
                                         .advance = advance, .play = play, .summarize = summarize});
    entry = (rlg_entry){.size = sizeof entry, .name = "counter", .description = "Counts ticks",
                        .create = create_counter, .destroy = free};
    rlg_add_observer(call, &entry, &(rlg_observer){.size = sizeof(rlg_observer), .observe = count});
    entry = (rlg_entry){.size = sizeof entry, .name = "wage", .description = "Pays by the tick",
                        .settings = RLG_JSON({"properties": {"rate": {"type": "number", "default": 1}}}),
                        .create = create_wage, .destroy = free};
    rlg_add_reward(call, &entry, &(rlg_reward){.size = sizeof(rlg_reward), .score = pay});
    return RLG_OK;
}

RLG_PLUGIN("tape", "1.0.0", start)
