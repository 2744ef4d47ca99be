//! Standard error: log lines and progress bars, kept out of each other's way.

use std::io::{self, Write};
use std::sync::LazyLock;

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use rlgrid_harness::Progress;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::fmt::FmtContext;
use tracing_subscriber::fmt::format::{FormatEvent, FormatFields, Writer};
use tracing_subscriber::registry::LookupSpan;

use crate::options::Globals;

/// Bars draw only on a terminal.
static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Sends `tracing` events to standard error, unless the program has its own subscriber.
pub(crate) fn start(globals: &Globals) {
    let mut level = if globals.verbose { Level::DEBUG } else { Level::INFO };
    if globals.quiet {
        level = Level::WARN;
        BARS.set_draw_target(ProgressDrawTarget::hidden());
    }
    let subscriber = tracing_subscriber::fmt().with_max_level(level).with_writer(|| AboveBars);
    let _ = tracing::subscriber::set_global_default(subscriber.event_format(Terse).finish());
}

/// Writes above the bars. If standard error is gone, there is nobody to tell.
pub(crate) fn say(text: &str) {
    let _ = BARS.suspend(|| io::stderr().write_all(text.as_bytes()));
}

/// A bar for `total` units of work, or a spinner without one. It vanishes when dropped.
pub(crate) fn bar(label: &str, total: Option<u64>) -> ProgressBar {
    let (bar, template) = match total {
        Some(total) => (
            ProgressBar::new(total),
            "{prefix:24} {bar:24.cyan/dim} {percent:>3}% {eta:>4}  {wide_msg}",
        ),
        None => (ProgressBar::no_length(), "{prefix:24} {spinner} {elapsed:>4}  {wide_msg}"),
    };
    let bar = BARS.add(bar.with_finish(ProgressFinish::AndClear));
    if let Ok(style) = ProgressStyle::with_template(template) {
        bar.set_style(style.progress_chars("━╸─"));
    }
    bar.set_prefix(label.to_owned());
    bar
}

/// Shows a run's progress on its bar.
pub(crate) fn show(bar: &ProgressBar, progress: &Progress) {
    if let Some(total) = progress.total {
        bar.set_length(total);
    }
    let resumed = bar.position() == 0;
    bar.set_position(progress.steps);
    if resumed {
        bar.reset_eta();
    }
    let rate = progress.steps as f64 / progress.seconds.max(1e-3);
    let reward = progress.mean_return.map(|mean| format!(", return {mean:.1}"));
    bar.set_message(format!("{} steps, {rate:.0}/s{}", progress.steps, reward.unwrap_or_default()));
}

struct AboveBars;

impl Write for AboveBars {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        say(&String::from_utf8_lossy(bytes));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The message alone, after `warning:` or `error:` where it is one, and after its spans' fields.
struct Terse;

impl<S, N> FormatEvent<S, N> for Terse
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(
        &self,
        context: &FmtContext<S, N>,
        mut writer: Writer,
        event: &Event,
    ) -> std::fmt::Result {
        match *event.metadata().level() {
            Level::ERROR => writer.write_str("error: ")?,
            Level::WARN => writer.write_str("warning: ")?,
            _ => {}
        }
        for span in context.event_scope().into_iter().flat_map(|scope| scope.from_root()) {
            let extensions = span.extensions();
            let fields = extensions.get::<tracing_subscriber::fmt::FormattedFields<N>>();
            if let Some(fields) = fields.filter(|fields| !fields.is_empty()) {
                write!(writer, "{fields}: ")?;
            }
        }
        context.field_format().format_fields(writer.by_ref(), event)?;
        writeln!(writer)
    }
}
