//! `squeue --json`, whose fields changed their shapes in Slurm 23.02.

use rlgrid_core::{Error, Result};
use rlgrid_tables::Text;
use serde::Deserialize;

use super::{ExpectedEnd, Listing, Pending, SiteClock, Started, State, blocked_by, request};

#[derive(Deserialize)]
struct Response {
    jobs: Vec<Job>,
    #[serde(default)]
    errors: Vec<serde_json::Value>,
}

#[derive(Deserialize)]
struct Job {
    job_id: u32,
    job_state: Names,
    cpus: Number,
    /// In minutes.
    time_limit: Number,
    submit_time: Number,
    start_time: Number,
    state_reason: Option<String>,
    array_job_id: Option<Number>,
    array_task_id: Option<Number>,
    array_task_string: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Names {
    One(String),
    /// The state, and then its flags.
    Several(Vec<String>),
}

#[derive(Clone, Copy, Deserialize)]
#[serde(untagged)]
enum Number {
    Plain(Option<u32>),
    Flagged { set: bool, infinite: bool, number: u32 },
}

impl Number {
    fn get(self) -> Option<u32> {
        match self {
            Self::Plain(number) => number,
            Self::Flagged { set, infinite, number } => (set && !infinite).then_some(number),
        }
    }
}

pub(super) fn read(text: &Text, clock: SiteClock) -> Result<Listing> {
    let in_file = |cause: String| Error::input(cause).context(text.name());
    let Response { jobs, errors } =
        serde_json::from_str(text.as_str()).map_err(|error| in_file(error.to_string()))?;
    if let Some(error) = errors.first() {
        return Err(in_file(format!("`squeue` failed with {error}")));
    }
    let mut listing = Listing::default();
    jobs.into_iter().try_for_each(|job| job.add_to(&mut listing, clock)).map_err(in_file)?;
    Ok(listing)
}

impl Job {
    fn id(&self) -> String {
        let array = self.array_job_id.and_then(Number::get).filter(|&array| array > 0);
        let tasks = self.array_task_string.as_deref().filter(|tasks| !tasks.is_empty());
        match (array, tasks, self.array_task_id.and_then(Number::get)) {
            (Some(array), Some(tasks), _) => format!("{array}_[{tasks}]"),
            (Some(array), None, Some(task)) => format!("{array}_{task}"),
            _ => self.job_id.to_string(),
        }
    }

    fn state(&self) -> Option<State> {
        match &self.job_state {
            Names::One(name) => State::named(name),
            Names::Several(all) if all.iter().any(|name| name == "COMPLETING") => {
                Some(State::Ending)
            }
            Names::Several(all) => State::named(all.first()?),
        }
    }

    fn add_to(self, listing: &mut Listing, clock: SiteClock) -> Result<(), String> {
        let (id, cores) = (self.id(), self.cpus.get().unwrap_or_default());
        let request = request(self.time_limit.get().map(|minutes| 60.0 * f64::from(minutes)));
        let time = |time: Number, name: &str| match time.get() {
            Some(instant @ 1..) => Ok(clock.at(instant.into())),
            _ => Err(format!("job {id} has no `{name}`")),
        };
        let end = match self.state().ok_or_else(|| format!("job {id} has an unknown state"))? {
            State::Pending => {
                let blocked = self.state_reason.as_deref().and_then(blocked_by);
                let submit = time(self.submit_time, "submit_time")?;
                return listing.add_pending(Pending { id, submit, request, cores, blocked });
            }
            State::Running => {
                ExpectedEnd::At(time(self.start_time, "start_time")? + i64::from(request))
            }
            State::Ending if cores > 0 => ExpectedEnd::In(0),
            State::Ending | State::Inactive => return Ok(()),
        };
        listing.add_running(&id, Started { cores, end })
    }
}
