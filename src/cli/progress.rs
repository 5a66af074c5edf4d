//! Logs and progress on standard error: a bar on a terminal, and now and then a line in a file.

use std::cell::Cell;
use std::io::Write;
use std::time::{Duration, Instant};

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use indicatif_log_bridge::LogWrapper;
use log::{Level, LevelFilter, info, log_enabled};

use crate::run::Progress;

const BAR_EVERY: Duration = Duration::from_millis(200);
const LINE_EVERY: Duration = Duration::from_secs(20);
const BAR_LENGTH: u64 = 1000;

/// Starts the log of the rank that speaks, and returns what shows its progress.
pub(super) fn start() -> Box<dyn Fn(&Progress<'_>)> {
    let mut logger = env_logger::Builder::new();
    logger.filter_level(LevelFilter::Info).parse_default_env();
    logger.format(|out, record| {
        writeln!(
            out,
            "{}{}",
            if record.level() <= Level::Warn { "warning: " } else { "" },
            record.args()
        )
    });
    let screen = MultiProgress::new();
    LogWrapper::new(screen.clone(), logger.build()).try_init().expect("the log starts once");
    let style = ProgressStyle::with_template("{bar:20} {percent:>3}% {wide_msg}")
        .expect("a valid template");
    let bar = screen
        .add(ProgressBar::new(BAR_LENGTH).with_style(style).with_finish(ProgressFinish::AndClear));
    let shown = Cell::new(Instant::now());
    Box::new(move |progress| {
        if !log_enabled!(Level::Info)
            || shown.get().elapsed() < if screen.is_hidden() { LINE_EVERY } else { BAR_EVERY }
        {
            return;
        }
        shown.set(Instant::now());
        let mut text = (progress.describe)();
        text.extend(progress.left.map(|left| {
            format!(", {} left", humantime::format_duration(Duration::from_secs(left.as_secs())))
        }));
        if screen.is_hidden() {
            info!("{text}");
        } else {
            bar.set_position((progress.fraction * BAR_LENGTH as f64) as u64);
            bar.set_message(text);
        }
    })
}
