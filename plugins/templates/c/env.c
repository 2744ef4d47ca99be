/* An env to start from: trade a battery's charge against a price that follows the day. */
#include <math.h>
#include <string.h>

#include "rlg.h"

enum { IDLE, BUY, SELL };
/* Positions in the signal buffer, in the order in which `create` describes the signals. */
enum { CHARGE, PRICE, DAY_SINE, DAY_COSINE, REWARD };

/* All that changes during an episode, so that a resumed run is exact. */
typedef struct {
    uint64_t random;
    double price, bought;
    int32_t hour, charge;
} state;

typedef struct {
    int32_t capacity, hours;
    double efficiency;
    state now;
} battery;

static const char SETTINGS[] = RLG_JSON({"properties": {
    "capacity": {"type": "integer", "default": 4, "minimum": 1, "maximum": 100,
                 "description": "The MWh that it holds; it moves one in an hour."},
    "efficiency": {"type": "number", "default": 0.9, "exclusiveMinimum": 0, "maximum": 1,
                   "description": "The share of stored energy that can be sold."},
    "hours": {"type": "integer", "default": 168, "minimum": 1, "maximum": 1000000,
              "description": "The length of an episode."}
}});

static rlg_status create(const void *data, rlg_call *call, void **self) {
    (void)data;
    battery *b = *self = calloc(1, sizeof *b);
    if (!b) return rlg_fail(call, RLG_FAILURE, "out of memory");
    b->capacity = (int32_t)rlg_number(call, "capacity");
    b->efficiency = rlg_number(call, "efficiency");
    b->hours = (int32_t)rlg_number(call, "hours");
    /* Signals with these two names reach the policy with no observer or reward of your own. */
    return rlg_printf(call, RLG_JSON({
        "actions": {"discrete": 3},
        "masked": true,
        "schema": {
            "signals": [
                {"name": "observation", "len": 4, "description": "Charge, price and time of day"},
                {"name": "reward", "description": "Income"}],
            "constants": {"capacity": [%d]}},
        "metrics": [{"name": "cycles", "description": "Times that it was filled"}],
        "baselines": [{"name": "threshold", "description": "Buys below 0.8, sells above 1.2",
                       "teaches": true}],
        "presets": [{"algorithm": "ppo", "config": {"steps": 100000, "algo": {"gamma": 0.95}}}]
    }), (int)b->capacity);
}

/* Draws the hour's price, and publishes all that the policy sees. */
static void open_market(battery *b, const rlg_frame *frame) {
    state *now = &b->now;
    double angle = 6.283185307179586 * now->hour / 24;
    now->price = 1 + 0.5 * sin(angle) + 0.4 * (rlg_random(&now->random) - 0.5);
    frame->signals[CHARGE] = (double)now->charge / b->capacity;
    frame->signals[PRICE] = now->price - 1;
    frame->signals[DAY_SINE] = sin(angle);
    frame->signals[DAY_COSINE] = cos(angle);
    frame->mask[BUY] = now->charge < b->capacity;
    frame->mask[SELL] = now->charge > 0;
}

static rlg_status reset(void *self, rlg_call *call, const rlg_episode *episode,
                        const rlg_frame *frame) {
    (void)call;
    battery *b = self;
    b->now = (state){.random = episode->seed};
    open_market(b, frame);
    return RLG_OK;
}

static rlg_status step(void *self, rlg_call *call, const double *action, const rlg_frame *frame) {
    (void)call;
    battery *b = self;
    state *now = &b->now;
    int choice = frame->mask[(int)action[0]] ? (int)action[0] : IDLE;
    int buys = choice == BUY, sells = choice == SELL;
    now->charge += buys - sells;
    now->bought += buys;
    now->hour++;
    frame->signals[REWARD] = now->price * (sells * b->efficiency - buys);
    open_market(b, frame);
    return now->hour < b->hours ? RLG_DECIDE : RLG_TRUNCATED;
}

/* The rest is optional, up to `start`. */

/* What the baseline would do, so that a learner can start by imitating it. */
static rlg_status suggest(void *self, rlg_call *call, size_t baseline, double *action) {
    (void)call, (void)baseline;
    battery *b = self;
    int buys = b->now.price < 0.8 && b->now.charge < b->capacity;
    action[0] = buys ? BUY : b->now.price > 1.2 && b->now.charge > 0 ? SELL : IDLE;
    return RLG_OK;
}

static rlg_status play(void *self, rlg_call *call, size_t baseline, const rlg_frame *frame) {
    double action;
    suggest(self, call, baseline, &action);
    return step(self, call, &action, frame);
}

static rlg_status summarize(void *self, rlg_call *call) {
    battery *b = self;
    rlg_metric(call, "cycles", b->now.bought / b->capacity, 1);
    return RLG_OK;
}

static rlg_status save(void *self, rlg_call *call) {
    return rlg_reply(call, &((battery *)self)->now, sizeof(state));
}

static rlg_status restore(void *self, rlg_call *call, const void *bytes, size_t len) {
    if (len != sizeof(state)) return rlg_fail(call, RLG_BAD_INPUT, "the saved state does not fit");
    memcpy(&((battery *)self)->now, bytes, len);
    return RLG_OK;
}

static rlg_status start(rlg_call *call) {
    rlg_entry entry = {.size = sizeof entry, .name = "my-plugin", .settings = SETTINGS,
                       .description = "Trade a battery's charge against the day's price",
                       .create = create, .destroy = free, .save = save, .restore = restore};
    rlg_env env = {.size = sizeof env, .reset = reset, .step = step, .play = play,
                   .suggest = suggest, .summarize = summarize};
    rlg_add_env(call, &entry, &env);
    return RLG_OK;
}

RLG_PLUGIN("my-plugin", "0.1.0", start)
