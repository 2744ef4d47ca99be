/* The rlg plugin ABI. Copy this file into your project; there is nothing to link.
 * It is C99 and C++11, under MIT OR Apache-2.0.
 *
 * A plugin is a shared library that says RLG_PLUGIN(name, version, start) once. `start` adds envs,
 * observers, rewards and wrappers, and the host then creates as many instances as it needs.
 *
 * Threads   Different instances are created and used on different threads at the same time. One
 *           instance is used by one thread at a time, but not always the same one.
 * Pointers  What either side passes is valid until that function returns, unless its comment says
 *           otherwise. Whoever allocates frees. The host's buffers are never NULL, and have the
 *           lengths that the env, observer or reward described. Text is UTF-8 and ends in a zero.
 * Errors    Return rlg_fail(...). No exception or longjmp may leave a function. When a service of
 *           the host fails, it gives a harmless value and the whole call fails with its message,
 *           so there is no need to check each one.
 * Growth    A plugin built against this header loads in every later rlg. Structs only gain fields
 *           at the end (rlg_span never does), and a table's `size` says which of them its author
 *           knew. A plugin is given only the ticks and splits of its own version. JSON objects
 *           from the host may gain keys.
 */
#ifndef RLG_H
#define RLG_H

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A host loads plugins of its own version and of every earlier one. */
#define RLG_ABI_VERSION 1

/* What a function returns. Errors are negative. */
typedef int32_t rlg_status;
enum {
    RLG_OK = 0,
    RLG_DECIDE = 0,     /* a tick: the episode goes on, and the policy must decide */
    RLG_WAIT = 1,       /* a tick: no decision is due, so `advance` comes next */
    RLG_TERMINATED = 2, /* a tick: the episode is over, and the future is worth nothing */
    RLG_TRUNCATED = 3,  /* a tick: the episode was cut short */
    RLG_NOTHING = 4,    /* from `save`, `render` or `fork`: there is nothing to give */
    RLG_FAILURE = -1,   /* training drops the episode, builds a new instance and goes on */
    RLG_BAD_INPUT = -2, /* the user must correct something; never retried */
    RLG_NON_FINITE = -3 /* a NaN or an infinity; never retried */
};

enum { RLG_TRAIN = 0, RLG_VALIDATION = 1, RLG_TEST = 2 };
enum { RLG_LOG_ERROR = 1, RLG_LOG_WARN, RLG_LOG_INFO, RLG_LOG_DEBUG, RLG_LOG_TRACE };

typedef struct rlg_host rlg_host;

/* One call from the host: pass it on to the host's services, from one thread at a time. */
typedef struct rlg_call {
    const rlg_host *host; /* valid for ever */
} rlg_call;

/* Where a signal lies in the buffer, which holds an env's signals in the order described. */
typedef struct rlg_span {
    size_t offset;
    size_t len;
} rlg_span;

typedef struct rlg_episode {
    uint64_t seed;  /* the root of all its randomness; see rlg_random */
    uint64_t index; /* its position in the split */
    int32_t split;  /* outside RLG_TRAIN, nothing may carry over from earlier episodes */
} rlg_episode;

/* An env's output. It keeps its contents between ticks; a reset finds zeros and a mask of ones. */
typedef struct rlg_frame {
    double *signals;
    uint8_t *mask; /* if "masked": a byte per choice, branches end to end, zero if forbidden */
} rlg_frame;

/* What every kind of entry has. Only `size`, `name` and `create` are required. */
typedef struct rlg_entry {
    size_t size; /* sizeof(rlg_entry) */
    const char *name;
    const char *description; /* one line */
    const char *settings;    /* a JSON Schema of an object, with `default`s and no `$ref` */
    const void *data;        /* handed to `create`; must stay valid for ever */

    /* Makes an instance and replies with its description, a JSON object:
     *   env       {"actions": {"discrete": 2}, "schema": {"signals": [{"name": "reward"}]}, ...}
     *   observer  {"len": 3}, or with bounds {"low": [0, null], "high": [1, null]}
     *   reward    {"terms": ["cost", "comfort"]}
     *   wrapper   as an observer, and perhaps {"handicap": "a sensor that drifts"}
     * Once *self is not NULL the host destroys it, even if the call fails. */
    rlg_status (*create)(const void *data, rlg_call *call, void **self);
    void (*destroy)(void *self);

    /* Replies with all that changes as the instance runs. Without `save`, an observer or a reward
     * is taken to remember nothing, and a run on an env resumes inexactly. */
    rlg_status (*save)(void *self, rlg_call *call);
    /* Continues from such bytes, which are unaligned and may come from an older version of the
     * plugin. The instance has the same settings, and may never have been reset. */
    rlg_status (*restore)(void *self, rlg_call *call, const void *bytes, size_t len);
} rlg_entry;

/* A simulator. Only `size`, `reset` and `step` are required. */
typedef struct rlg_env {
    size_t size; /* sizeof(rlg_env) */

    /* Starts an episode and publishes its first signals. */
    rlg_status (*reset)(void *self, rlg_call *call, const rlg_episode *episode,
                        const rlg_frame *frame);
    /* Applies a decision, one number per branch or element, and returns a tick. */
    rlg_status (*step)(void *self, rlg_call *call, const double *action, const rlg_frame *frame);
    /* Runs one tick without a decision, after RLG_WAIT. */
    rlg_status (*advance)(void *self, rlg_call *call, const rlg_frame *frame);
    /* Like `step`, but the baseline at this position in the description decides. */
    rlg_status (*play)(void *self, rlg_call *call, size_t baseline, const rlg_frame *frame);
    /* Reports the episode that has just ended, through rlg_metric. It may also reply with a JSON
     * object, such as {"scenario": "winter", "cause": "overflow"}. */
    rlg_status (*summarize)(void *self, rlg_call *call);
    /* Hears, before the first reset, which signals anyone reads. It may skip the others. */
    rlg_status (*request)(void *self, rlg_call *call, const rlg_span *wanted, size_t count);
    /* Replies with an SVG document of the present state. */
    rlg_status (*render)(void *self, rlg_call *call);
    /* Copies an instance that was never reset, sharing its loaded data. *copy is owned like
     * *self in `create`, and may outlive the original. */
    rlg_status (*fork)(void *self, rlg_call *call, void **copy);
    /* Writes the action that a baseline which "teaches" would take now, without playing it: the
     * nearest allowed one, if it acts outside the action space. It is called once before each
     * decision, so the baseline may keep state between calls. */
    rlg_status (*suggest)(void *self, rlg_call *call, size_t baseline, double *action);
    /* With "lookahead": tries an action on the env's forecast, and writes a score, of which higher
     * is better. It must not show the true future, or change what follows. */
    rlg_status (*simulate)(void *self, rlg_call *call, const double *action, double *score);
} rlg_env;

/* Turns signals into the observation. */
typedef struct rlg_observer {
    size_t size; /* sizeof(rlg_observer) */

    /* Writes the observation after a tick. */
    rlg_status (*observe)(void *self, rlg_call *call, const double *signals, rlg_status tick,
                          float *observation);
    /* Forgets the last episode and writes the first observation. If NULL, `observe` does. */
    rlg_status (*reset)(void *self, rlg_call *call, const double *signals, float *observation);
} rlg_observer;

/* Turns signals into terms, whose sum is the reward. */
typedef struct rlg_reward {
    size_t size; /* sizeof(rlg_reward) */

    /* Writes the terms of one tick; they start at zero. */
    rlg_status (*score)(void *self, rlg_call *call, const double *signals, rlg_status tick,
                        double *terms);
    /* Forgets the last episode, given the first signals of the next. May be NULL. */
    rlg_status (*reset)(void *self, rlg_call *call, const double *signals);
} rlg_reward;

/* Changes the observation, or when the policy decides. Only `size` and `observe` are required. */
typedef struct rlg_wrapper {
    size_t size; /* sizeof(rlg_wrapper) */

    /* Writes its output when a decision is due, and when the episode ends. */
    rlg_status (*observe)(void *self, rlg_call *call, const float *input, float *output);
    /* Forgets the last episode and writes the first output of the next, whose randomness all
     * comes from `seed`. If NULL, `observe` does. */
    rlg_status (*reset)(void *self, rlg_call *call, uint64_t seed, const float *input,
                        float *output);
    /* After `observe`: RLG_WAIT plays the last action again if `can_repeat`, and RLG_DECIDE lets
     * the policy decide. It cannot fail. */
    rlg_status (*repeats)(void *self, rlg_call *call, int32_t can_repeat);
} rlg_wrapper;

/* The host's services. The functions below wrap them, and say what each does. */
struct rlg_host {
    size_t size; /* the host's sizeof(rlg_host) */

    void (*add_env)(rlg_call *call, const rlg_entry *entry, const rlg_env *env);
    void (*add_observer)(rlg_call *call, const rlg_entry *entry, const rlg_observer *observer);
    void (*add_reward)(rlg_call *call, const rlg_entry *entry, const rlg_reward *reward);
    void (*fail)(rlg_call *call, rlg_status error, const char *message);
    void (*reply)(rlg_call *call, const void *bytes, size_t len);
    double (*number)(rlg_call *call, const char *key);
    const char *(*text)(rlg_call *call, const char *key);
    const char *(*env_spec)(rlg_call *call);
    rlg_span (*signal)(rlg_call *call, const char *name);
    const double *(*constant)(rlg_call *call, const char *name, size_t *len);
    void (*metric)(rlg_call *call, const char *name, double numerator, double denominator);
    /* These two work at any time, on any thread. */
    int32_t (*log_level)(const rlg_host *host);
    void (*log)(const rlg_host *host, int32_t level, const char *message);

    /* A host has these only if its `size` reaches them. */
    void (*add_wrapper)(rlg_call *call, const rlg_entry *entry, const rlg_wrapper *wrapper);
    size_t (*input)(rlg_call *call, const float **low, const float **high);
};

/* What `rlg_plugin_entry`, the one exported symbol, returns. It must stay valid for ever. */
typedef struct rlg_plugin {
    uint32_t abi_version; /* the host reads this before anything else */
    const char *name;
    const char *version;
    /* Adds the entries. Once it has succeeded it is not called again, and the library is never
     * unloaded. */
    rlg_status (*start)(rlg_call *call);
} rlg_plugin;

#ifdef _WIN32
#define RLG_EXPORT __declspec(dllexport)
#else
#define RLG_EXPORT __attribute__((visibility("default")))
#endif

#ifdef __GNUC__
#define RLG_FORMAT(at) __attribute__((format(printf, at, at + 1)))
#else
#define RLG_FORMAT(at)
#endif

RLG_EXPORT const rlg_plugin *rlg_plugin_entry(void);

#define RLG_PLUGIN(name, version, start)                                          \
    const rlg_plugin *rlg_plugin_entry(void) {                                    \
        static const rlg_plugin plugin = {RLG_ABI_VERSION, name, version, start}; \
        return &plugin;                                                           \
    }

/* JSON as a string literal, with no quotes to escape. */
#define RLG_JSON(...) #__VA_ARGS__

/* In `start`. The host copies the tables and their text. */

static inline void rlg_add_env(rlg_call *call, const rlg_entry *entry, const rlg_env *env) {
    call->host->add_env(call, entry, env);
}

static inline void rlg_add_observer(rlg_call *call, const rlg_entry *entry,
                                    const rlg_observer *observer) {
    call->host->add_observer(call, entry, observer);
}

static inline void rlg_add_reward(rlg_call *call, const rlg_entry *entry,
                                  const rlg_reward *reward) {
    call->host->add_reward(call, entry, reward);
}

static inline void rlg_add_wrapper(rlg_call *call, const rlg_entry *entry,
                                   const rlg_wrapper *wrapper) {
    if (call->host->size > offsetof(rlg_host, input))
        call->host->add_wrapper(call, entry, wrapper);
    else
        call->host->fail(call, RLG_BAD_INPUT, "it adds a wrapper, which needs a later rlg");
}

/* In `create`. A key is dotted, as in "limits.low" or "weights.0". The host checks the value
 * against the schema's `type`, `enum`, `minimum`, `maximum` and their `exclusive` forms; one that
 * does not pass fails the call, and the default is given in its place. */

/* A number, or a boolean as 0 or 1. */
static inline double rlg_number(rlg_call *call, const char *key) {
    return call->host->number(call, key);
}

/* A string, any other value as JSON, or NULL if it is unset. The key "" is all the settings. */
static inline const char *rlg_text(rlg_call *call, const char *key) {
    return call->host->text(call, key);
}

/* In the `create` of an observer or a reward. */

/* Finds a signal, and asks the env to publish it. */
static inline rlg_span rlg_signal(rlg_call *call, const char *name) {
    return call->host->signal(call, name);
}

/* One of the env's constants; `len` may be NULL. */
static inline const double *rlg_constant(rlg_call *call, const char *name, size_t *len) {
    return call->host->constant(call, name, len);
}

/* The env's whole description, as JSON. */
static inline const char *rlg_env_spec(rlg_call *call) {
    return call->host->env_spec(call);
}

/* In the `create` of a wrapper. */

/* The length of its input, and that many bounds on either side. `low` and `high` may be NULL. */
static inline size_t rlg_input(rlg_call *call, const float **low, const float **high) {
    return call->host->input(call, low, high);
}

/* In `summarize`. */

/* Reports a metric. The denominator is 1 unless the metric pools as a "ratio". */
static inline void rlg_metric(rlg_call *call, const char *name, double numerator,
                              double denominator) {
    call->host->metric(call, name, numerator, denominator);
}

/* In any call. */

/* Fails the call, and returns `error`. The first message counts, up to 1023 bytes. */
RLG_FORMAT(3)
static inline rlg_status rlg_fail(rlg_call *call, rlg_status error, const char *format, ...) {
    char message[1024];
    va_list values;
    va_start(values, format);
    vsnprintf(message, sizeof message, format, values);
    va_end(values);
    call->host->fail(call, error, message);
    return error;
}

/* Appends bytes to the call's reply, and returns RLG_OK. */
static inline rlg_status rlg_reply(rlg_call *call, const void *bytes, size_t len) {
    call->host->reply(call, bytes, len);
    return RLG_OK;
}

/* Appends formatted text to the call's reply, and returns RLG_OK. */
RLG_FORMAT(2)
static inline rlg_status rlg_printf(rlg_call *call, const char *format, ...) {
    va_list values;
    va_start(values, format);
    int len = vsnprintf(NULL, 0, format, values);
    va_end(values);
    char *text = len < 0 ? NULL : (char *)malloc((size_t)len + 1);
    if (!text) return rlg_fail(call, RLG_FAILURE, "cannot format the reply");
    va_start(values, format);
    vsnprintf(text, (size_t)len + 1, format, values);
    va_end(values);
    rlg_reply(call, text, (size_t)len);
    free(text);
    return RLG_OK;
}

/* Writes up to 1023 bytes to the host's log. */
RLG_FORMAT(3)
static inline void rlg_log(rlg_call *call, int32_t level, const char *format, ...) {
    if (level > call->host->log_level(call->host)) return;
    char message[1024];
    va_list values;
    va_start(values, format);
    vsnprintf(message, sizeof message, format, values);
    va_end(values);
    call->host->log(call->host, level, message);
}

/* A uniform number in [0, 1), by SplitMix64. Start *state from the episode's seed. */
static inline double rlg_random(uint64_t *state) {
    uint64_t z = *state += UINT64_C(0x9e3779b97f4a7c15);
    z = (z ^ (z >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    z = (z ^ (z >> 27)) * UINT64_C(0x94d049bb133111eb);
    return (double)((z ^ (z >> 31)) >> 11) / 9007199254740992.0;
}

#ifdef __cplusplus
}
#endif

#endif
