//! Lengths of time as Slurm writes them.

pub(crate) const NOT_A_RUN_TIME: &str = "is not a run time such as `1-02:30:00`";

/// The seconds in `[D-]HH:MM:SS` or `MM:SS`.
pub(crate) fn seconds(text: &str) -> Option<f64> {
    let (days, clock) =
        text.split_once('-').map_or((None, text), |(days, clock)| (Some(days), clock));
    let whole = |part: &str| part.parse::<u32>().ok().map(f64::from);
    let mut parts = clock.rsplitn(3, ':');
    let seconds =
        parts.next()?.parse::<f64>().ok().filter(|seconds| (0.0..60.0).contains(seconds))?;
    let minutes = whole(parts.next()?).filter(|minutes| *minutes < 60.0)?;
    // Slurm's tools disagree on what `1-02:30` means.
    let hours = parts.next().map_or(days.is_none().then_some(0.0), whole)?;
    Some(((days.map_or(Some(0.0), whole)? * 24.0 + hours) * 60.0 + minutes) * 60.0 + seconds)
}
