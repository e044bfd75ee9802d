//! Runs the library without the GIL, so that Ctrl-C is heard and a forked child still has threads.

use std::cell::OnceCell;
use std::ops::ControlFlow::{Break, Continue};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::mpsc::channel;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use sain::Progress;

use crate::failure::Result;

const POLL: Duration = Duration::from_millis(50);

/// The pool, and the process that started its threads. It is locked only under the GIL, so never during a fork.
static POOL: Mutex<Option<(u32, &'static ThreadPool)>> = Mutex::new(None);
static THREADS: AtomicUsize = AtomicUsize::new(0);

/// Sets the number of threads. The default is `OMP_NUM_THREADS`, which joblib sets in its workers, or else all cores.
#[pyfunction]
pub(crate) fn set_threads(threads: usize) {
    THREADS.store(threads, Relaxed);
}

fn pool() -> PyResult<&'static ThreadPool> {
    let (mut known, asked) = (POOL.lock().unwrap_or_else(PoisonError::into_inner), THREADS.load(Relaxed));
    if let Some((process, pool)) = *known
        && process == std::process::id()
        && (asked == 0 || asked == pool.current_num_threads())
    {
        return Ok(pool);
    }
    let from_environment = || std::env::var("OMP_NUM_THREADS").ok()?.parse().ok();
    let threads = Some(asked).filter(|&asked| asked > 0).or_else(from_environment).unwrap_or(0);
    let pool = ThreadPoolBuilder::new().num_threads(threads).build();
    // A parent's pool cannot be dropped in a child, where its threads are gone.
    let pool = Box::leak(Box::new(pool.map_err(|error| PyRuntimeError::new_err(error.to_string()))?));
    *known = Some((std::process::id(), pool));
    Ok(pool)
}

#[derive(Default)]
struct State {
    steps: Mutex<(usize, usize)>,
    is_stopped: AtomicBool,
}

/// Runs `job` on the pool, and tells `watcher` of its steps. On Ctrl-C this returns at once, and the job ends at its next step.
pub(crate) fn watched<T: Send + 'static>(
    py: Python<'_>,
    watcher: Option<Bound<'_, PyAny>>,
    job: impl FnOnce(Progress) -> Result<T> + Send + 'static,
) -> Result<T> {
    let (state, (sender, mut receiver)) = (Arc::new(State::default()), channel());
    let shared = Arc::clone(&state);
    let progress = Progress::cancellable(move |done, total| {
        if total > 0 {
            *shared.steps.lock().unwrap_or_else(PoisonError::into_inner) = (done, total);
        }
        if shared.is_stopped.load(Relaxed) { Break(()) } else { Continue(()) }
    });
    pool()?.spawn(move || _ = sender.send(catch_unwind(AssertUnwindSafe(|| job(progress)))));
    let mut told = (0, 0);
    loop {
        let waiting = &mut receiver;
        let ended = py.detach(move || waiting.recv_timeout(POLL).ok());
        let steps = *state.steps.lock().unwrap_or_else(PoisonError::into_inner);
        let heard = match &watcher {
            Some(watcher) if steps != told => watcher.call1(steps).map(drop),
            _ => Ok(()),
        };
        told = steps;
        heard.and_then(|()| py.check_signals()).inspect_err(|_| state.is_stopped.store(true, Relaxed))?;
        if let Some(result) = ended {
            return result.unwrap_or_else(|panic| resume_unwind(panic));
        }
    }
}

/// Runs `job` on the pool. Ctrl-C ends the wait.
pub(crate) fn pooled<T: Send + 'static>(
    py: Python<'_>,
    job: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    watched(py, None, |_| job())
}

/// Runs a change to stored data on the pool, and waits for it whatever happens, so that its outcome is known.
pub(crate) fn to_the_end<T: Send>(py: Python<'_>, job: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let pool = pool()?;
    py.detach(|| pool.install(job))
}

/// Runs a job that is shorter than waking another thread, on this one.
pub(crate) fn here<T: Send>(py: Python<'_>, job: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    thread_local! {
        // It keeps the job off rayon's global pool, which does not survive a fork.
        static ALONE: OnceCell<Option<ThreadPool>> = const { OnceCell::new() };
    }
    ALONE.with(|alone| {
        _ = alone.get_or_init(|| ThreadPoolBuilder::new().num_threads(1).use_current_thread().build().ok())
    });
    py.detach(job)
}
