//! A progress bar on standard error, where that is a terminal.

use std::io::IsTerminal;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use partita::{Control, Progress};

/// Quick runs, and runs that keep printing, show no bar.
const DELAY: Duration = Duration::from_millis(300);

pub struct ProgressDisplay {
    shown: Option<Arc<Mutex<Shown>>>,
    stdout_is_terminal: bool,
}

struct Shown {
    quiet_since: Instant,
    stage: &'static str,
    bar: Option<ProgressBar>,
}

impl ProgressDisplay {
    pub fn new() -> Self {
        let shown = || Arc::new(Mutex::new(Shown { quiet_since: Instant::now(), stage: "", bar: None }));
        Self { shown: std::io::stderr().is_terminal().then(shown), stdout_is_terminal: std::io::stdout().is_terminal() }
    }

    /// `control`, reporting to this display.
    pub fn attach(&self, control: Control) -> Control {
        let Some(shown) = self.shown.clone() else { return control };
        control.with_progress(move |progress| {
            // No worker waits for another to draw.
            if let Ok(mut shown) = shown.try_lock() {
                shown.update(progress);
            }
        })
    }

    /// Takes the bar away if standard output is a terminal too, and says whether it is.
    pub fn make_way(&self) -> bool {
        if self.stdout_is_terminal {
            self.clear();
        }
        self.stdout_is_terminal
    }

    /// Takes the bar away, so that something else can be printed.
    pub fn clear(&self) {
        if let Some(shown) = &self.shown {
            let mut shown = shown.lock().unwrap_or_else(PoisonError::into_inner);
            (shown.bar, shown.quiet_since) = (None, Instant::now());
        }
    }
}

impl Drop for ProgressDisplay {
    fn drop(&mut self) {
        self.clear();
    }
}

impl Shown {
    fn update(&mut self, Progress { stage, done, total }: Progress) {
        if self.quiet_since.elapsed() < DELAY {
            return;
        }
        let bar = self.bar.get_or_insert_with(|| {
            self.stage = "";
            ProgressBar::no_length().with_finish(ProgressFinish::AndClear)
        });
        if self.stage != stage || bar.length() != total {
            self.stage = stage;
            let template = match total {
                Some(_) => "{msg} {wide_bar} {human_pos}/{human_len}, {eta} left",
                None => "{spinner} {msg} {human_pos}",
            };
            bar.set_style(ProgressStyle::with_template(template).expect("a valid template"));
            total.map_or_else(|| bar.unset_length(), |total| bar.set_length(total));
            bar.set_position(done);
            bar.set_message(stage);
            bar.reset_eta();
        }
        bar.set_position(done);
    }
}
