//! Why a task ended before its run did. A task that is killed cannot say, so this reads its log,
//! where Slurm adds a line, and the state that Slurm gave it.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use super::home;

const TAIL_BYTES: u64 = 16 << 10;

/// Slurm's state, its words in the log, and ours.
const KILLS: [(&str, &[&str], &str); 4] = [
    (
        "OUT_OF_MEMORY",
        &["oom-kill event", "oom_kill event", "exceeded memory limit", "Exceeded job memory limit"],
        "ran out of memory; submit again with a larger --memory",
    ),
    (
        "TIMEOUT",
        &["DUE TO TIME LIMIT"],
        "reached its time limit before it could requeue; submit again with a longer --grace",
    ),
    ("NODE_FAIL", &["DUE TO NODE FAILURE"], "lost its node; submit again"),
    ("PREEMPTED", &["DUE TO PREEMPTION"], "was preempted; submit again"),
];

/// `None` if the task was cancelled, or never began.
pub fn of_failure(sweep: &Path, task: &str, state: Option<&str>) -> Option<String> {
    let path = home(sweep).join("logs").join(format!("{task}.log"));
    let log = tail(&path).ok();
    let cause = explain(log.as_deref(), state)?;
    let place = log.map(|_| format!(" (see {})", path.display())).unwrap_or_default();
    Some(format!("job {task} {cause}{place}"))
}

fn explain(log: Option<&str>, state: Option<&str>) -> Option<String> {
    // A log goes on through requeues and spare runs, and only its last attempt counts.
    let begins = |line: &str| line.contains("training from step") || line.contains("JOB REQUEUE");
    let lines = log.unwrap_or_default().lines().rev().filter(|line| !line.trim().is_empty());
    let last: Vec<&str> = lines.take_while(|line| !begins(line)).collect();
    let says = |words: &str| last.iter().any(|line| line.contains(words));
    for (killed, words, cause) in KILLS {
        if state == Some(killed) || words.iter().any(|words| says(words)) {
            return Some(cause.to_owned());
        }
    }
    if matches!(state, Some("CANCELLED" | "COMPLETED")) || says("CANCELLED AT") {
        return None;
    }
    let words = last.iter().find_map(|line| line.strip_prefix("error: ")).or(last.first().copied());
    match (words, log, state) {
        (Some(words), ..) => Some(format!("ended with: {words}")),
        (None, Some(_), _) => Some("was killed without a word".to_owned()),
        (None, None, Some(state)) => {
            Some(format!("is {state} and left no log; its node must be able to write the folder"))
        }
        (None, None, None) => None,
    }
}

fn tail(path: &Path) -> io::Result<String> {
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TAIL_BYTES)))?;
    file.take(TAIL_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

#[cfg(test)]
mod tests {
    use super::explain;

    #[test]
    fn the_last_attempt_in_a_log_gives_the_cause() {
        let begun = "error: an earlier run's\ntrial 1, seed 0: training from step 0\n";
        let cancelled = "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2026-01-01T10:00:00";
        for (ending, cause) in [
            ("slurmstepd: error: Detected 1 oom_kill event in StepId=7.batch.", Some("memory")),
            (&format!("error: Exceeded job memory limit\n{cancelled} ***"), Some("memory")),
            (&format!("{cancelled} DUE TO TIME LIMIT ***"), Some("time limit")),
            (&format!("{cancelled} DUE TO NODE FAILURE, SEE SLURMCTLD LOG ***"), Some("node")),
            (&format!("{cancelled} DUE TO JOB REQUEUE ***\nrlg: not found"), Some("not found")),
            ("error: no such env\n  try another", Some("no such env")),
            ("", Some("without a word")),
            (&format!("{cancelled} ***"), None),
        ] {
            let told = explain(Some(&format!("{begun}{ending}\n")), None);
            assert_eq!(told.is_some(), cause.is_some(), "{ending}");
            assert!(told.unwrap_or_default().contains(cause.unwrap_or_default()), "{ending}");
        }
        assert!(explain(Some(begun), Some("OUT_OF_MEMORY")).unwrap().contains("memory"));
        assert!(explain(None, Some("FAILED")).unwrap().contains("no log"));
        assert_eq!(explain(None, None), None);
    }
}
