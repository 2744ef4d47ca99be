//! A C plugin that uses what ABI version 1 has gained since its header was frozen.

use rlgrid_core::{Episode, Portion, Split, TaskConfig};
use rlgrid_plugin_sdk::C_HEADER;
use serde_json::json;

use crate::{assert_refused, build, load, signal};

const SOURCE: &str = r#"
#include "rlg.h"
static rlg_status create(const void *data, rlg_call *call, void **self) {
    *self = calloc(1, sizeof(double));
    return rlg_printf(call, RLG_JSON({"actions": {"multi_discrete": [3, 4]},
        "schema": {"signals": [{"name": "observation"}, {"name": "reward"}]},
        "metrics": [{"name": "paid", "label": "Paid out", "sums": {"numerator": "reward"}}],
        "baselines": [{"name": "idle"}, {"name": "wise", "teaches": true, "tuned": true,
                       "settings": ["gain"], "tunable": [["gain", [1, 2]]]}],
        "lookahead": true, "max_episode_ticks": 2, "files": ["/data/prices.csv"],
        "portions": [{"split": "test", "name": "prices", "span": {"start": 5, "end": 9}}],
        "overlap": "too few prices"}));
}
static rlg_status reset(void *self, rlg_call *call, const rlg_episode *e, const rlg_frame *f) {
    return RLG_OK;
}
static rlg_status step(void *self, rlg_call *call, const double *action, const rlg_frame *f) {
    f->signals[0] = *(double *)self += action[0];
    return RLG_DECIDE;
}
static rlg_status suggest(void *self, rlg_call *call, size_t baseline, double *action) {
    action[0] = (double)baseline;
    action[1] = *(double *)self;
    return RLG_OK;
}
static rlg_status simulate(void *self, rlg_call *call, const double *action, double *score) {
    if (action[0] > 0) *score = *(double *)self + 10 * action[1];
    return RLG_OK;
}
static rlg_status summarize(void *self, rlg_call *call) {
    return rlg_printf(call, RLG_JSON({"senario": "winter"}));
}
static rlg_status start(rlg_call *call) {
    rlg_entry entry = {.size = sizeof entry, .name = "wise", .create = create, .destroy = free};
    rlg_env env = {.size = sizeof env, .reset = reset, .step = step, .summarize = summarize,
                   .suggest = suggest, .simulate = simulate};
    rlg_add_env(call, &entry, &env);
    return RLG_OK;
}
RLG_PLUGIN("appended", "1", start)
"#;

#[test]
fn it_declares_teaches_and_looks_ahead() {
    let folder = tempfile::tempdir().unwrap();
    let registry = load(&build(folder.path(), "appended", C_HEADER, SOURCE)).unwrap();
    let mut task = registry.blueprint(&TaskConfig::new("wise")).unwrap().task().unwrap();
    let env = &task.spec().env;
    assert_eq!(env.portions, [Portion::new(Split::Test, "prices").span(5..9)]);
    assert_eq!(env.files[0].to_str(), Some("/data/prices.csv"));
    assert_eq!((env.overlap.as_deref(), env.max_episode_ticks), (Some("too few prices"), 2));
    assert_eq!(env.metrics[0].label, "Paid out");
    assert_eq!(env.metrics[0].sums.as_ref().unwrap().numerator, "reward");
    assert_eq!(env.baselines[1].tunable, [("gain".to_owned(), vec![json!(1), json!(2)])]);

    task.reset(Episode::training(0, 0)).unwrap();
    task.step(&[2.0, 0.0]).unwrap();
    let mut action = [0.0; 2];
    task.suggest("wise", &mut action).unwrap();
    assert_eq!((action, task.simulate(&[1.0, 3.0]).unwrap()), ([1.0, 2.0], 32.0));
    assert_eq!(signal(&task, "observation"), [2.0]);
    assert_refused(task.simulate(&[0.0, 0.0]), &["plugin `appended`", "gave no score"]);
    assert_refused(task.record(), &["its summary", "does not know `senario`"]);
}
