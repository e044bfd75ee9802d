//! A progress bar on standard error, drawn only on a terminal.

use indicatif::{ProgressBar, ProgressStyle};
use sain::Progress;

/// It appears with the first report, and is wiped when dropped.
pub(crate) struct Bar(ProgressBar);

impl Bar {
    pub(crate) fn new(activity: &'static str) -> Self {
        let style = ProgressStyle::with_template("{prefix} {wide_bar} {pos}/{len}, {eta} left");
        let style = style.unwrap_or_else(|_| ProgressStyle::default_bar());
        Self(ProgressBar::new(1).with_style(style).with_prefix(activity))
    }

    pub(crate) fn progress(&self) -> Progress {
        let bar = self.0.clone();
        Progress::new(move |done, total| {
            if total > 0 {
                bar.update(|state| {
                    state.set_len(total as u64);
                    state.set_pos(done as u64);
                });
            }
        })
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
