use std::fmt;
use std::ops::ControlFlow;
use std::sync::Arc;

use crate::{Error, Result};

type Callback = dyn Fn(usize, usize) -> ControlFlow<()> + Send + Sync;

/// A callback that long work tells how many of its steps are done, and that can stop it. The default does nothing.
///
/// ```
/// use std::ops::ControlFlow::{Break, Continue};
/// use sain_core::{ErrorKind, Progress};
///
/// let progress = Progress::cancellable(|done, _total| if done < 5 { Continue(()) } else { Break(()) });
/// assert!(progress.report(1, 10).is_ok());
/// assert_eq!(progress.report(5, 10).map_err(|error| error.kind()), Err(ErrorKind::Cancelled));
/// ```
#[derive(Clone, Default)]
pub struct Progress(Option<Arc<Callback>>);

impl Progress {
    /// Calls `callback` with the steps done and the steps in all, from any thread. A total of 0 is no news.
    pub fn new(callback: impl Fn(usize, usize) + Send + Sync + 'static) -> Self {
        Self::cancellable(move |done, total| {
            callback(done, total);
            ControlFlow::Continue(())
        })
    }

    /// The same, but the work ends in [`Error::Cancelled`] once `callback` breaks.
    pub fn cancellable(callback: impl Fn(usize, usize) -> ControlFlow<()> + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(callback)))
    }

    /// For work inside a step that does its own counting: it reports no steps, but can still be stopped.
    pub fn only_cancelling(&self) -> Self {
        let Some(callback) = self.0.clone() else { return Self::default() };
        Self::cancellable(move |_, _| callback(0, 0))
    }

    /// Says that `done` of `total` steps are done, and fails if the work is to stop.
    pub fn report(&self, done: usize, total: usize) -> Result<()> {
        match &self.0 {
            Some(callback) if callback(done, total).is_break() => Err(Error::Cancelled),
            _ => Ok(()),
        }
    }
}

impl fmt::Debug for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Progress")
    }
}
