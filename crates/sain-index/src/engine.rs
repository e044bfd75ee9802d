use std::fmt;

use fearless_simd::Level;

/// The code that runs a search. Every engine gives the same ids and the same bits.
///
/// ```
/// use sain_index::{Engine, Search};
/// let oracle = Search::nearest(10).engine(Engine::plain());
/// assert!(!Engine::available().is_empty());
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Engine {
    pub(crate) level: Option<Level>,
    pub(crate) threads: Option<usize>,
    name: &'static str,
}

impl Engine {
    /// Computes every distance, one criterion at a time. It is the reference in tests and benchmarks.
    pub fn plain() -> Self {
        Self { level: None, threads: None, name: "plain" }
    }

    /// The vector scan at each instruction-set level that this CPU has, best first.
    pub fn available() -> Vec<Self> {
        let best = Level::new();
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        let levels = [
            (best.as_avx512().map(Level::Avx512), "avx512"),
            (best.as_avx2().map(Level::Avx2), "avx2"),
            (best.as_sse4_2().map(Level::Sse4_2), "sse4.2"),
            (Some(Level::baseline()), "baseline"),
        ];
        #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
        let levels = [(Some(best), "baseline")];
        levels
            .into_iter()
            .filter(|(level, _)| level.is_some())
            .map(|(level, name)| Self { level, threads: None, name })
            .collect()
    }

    /// Sets how many of rayon's threads share each pass over the records. By default, the threads that a few
    /// queries would leave idle join in, if the repository is large enough to repay waking them.
    pub fn shared_by(self, threads: usize) -> Self {
        Self { threads: Some(threads), ..self }
    }
}

impl Default for Engine {
    /// The best vector scan that this CPU has.
    fn default() -> Self {
        Self::available()[0]
    }
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}
