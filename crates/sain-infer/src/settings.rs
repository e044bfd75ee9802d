//! The settings that every neighbourhood method has.

use std::fmt;

use sain_core::{Configurable, Interval, Parameter, Progress, Result, Run};
use sain_encode::Metric;
use serde::{Deserialize, Serialize};

/// How far a neighbourhood extends.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Reach {
    Nearest(usize),
    Within(f64),
}

impl fmt::Display for Reach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nearest(k) => write!(f, "the {k} nearest records"),
            Self::Within(delta) => write!(f, "the records within {delta}"),
        }
    }
}

/// The settings that a model keeps.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Rules {
    pub(crate) reach: Reach,
    pub(crate) level: f64,
    pub(crate) listed: usize,
    pub(crate) horizon: Option<f64>,
    /// Bands on a survival curve's borrowed tail allow its hazard to be this many times greater or smaller.
    #[serde(default = "first_tail_factor")]
    pub(crate) tail_factor: f64,
}

fn first_tail_factor() -> f64 {
    2.0
}

impl Default for Rules {
    fn default() -> Self {
        let (reach, level) = (Reach::Nearest(11), Interval::DEFAULT_LEVEL);
        Self { reach, level, listed: 100, horizon: None, tail_factor: first_tail_factor() }
    }
}

impl Configurable for Rules {
    fn parameters() -> Vec<Parameter<Self>> {
        vec![
            Parameter::count(
                "k",
                "The number of neighbours",
                1..=usize::MAX,
                |it: &Self| if let Reach::Nearest(k) = it.reach { Some(k) } else { None },
                |it, k| Self { reach: Reach::Nearest(k), ..it },
            ),
            Parameter::number(
                "delta",
                "Take the records at most this far away as the neighbours, in place of the k nearest",
                0.0..=1.0,
                |it: &Self| if let Reach::Within(delta) = it.reach { Some(delta) } else { None },
                |it, delta| Self { reach: Reach::Within(delta), ..it },
            ),
            Parameter::level(|it: &Self| it.level, |it, level| Self { level, ..it }),
            Parameter::horizon(|it: &Self| it.horizon, |it, horizon| Self { horizon: Some(horizon), ..it }),
        ]
    }

    fn for_run(self, run: &Run) -> Self {
        Self { listed: run.listed.unwrap_or(0), ..self }
    }
}

impl Rules {
    pub(crate) fn check(&self) -> Result<()> {
        crate::require_stored((1.0..=100.0).contains(&self.tail_factor), "survival bands")?;
        self.check_parameters()
    }
}

/// The settings of a builder.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Settings {
    pub(crate) rules: Rules,
    pub(crate) metric: Metric,
    #[serde(skip)]
    pub(crate) progress: Progress,
}

impl Settings {
    /// `k`, `delta`, `level` and, for a method that gives survival curves, `horizon`.
    pub(crate) fn parameters<L: 'static>(
        has_curves: bool,
        part: fn(&L) -> &Self,
        replace: fn(L, Self) -> L,
    ) -> Vec<Parameter<L>> {
        let own =
            Rules::parameters().into_iter().filter(|parameter| has_curves || parameter.name != "horizon");
        own.map(|own| {
            own.within(|it: &Self| &it.rules, |it, rules| Self { rules, ..it }).within(part, replace)
        })
        .collect()
    }

    pub(crate) fn for_run(self, run: &Run) -> Self {
        Self { rules: self.rules.for_run(run), progress: run.progress.clone(), ..self }
    }
}

/// The builder methods for a `settings` field, so that every method spells them alike.
macro_rules! settings_methods {
    () => {
        /// Takes the `k` nearest patients, in place of any δ. Those tied at the k-th place share it.
        pub fn k(mut self, k: usize) -> Self {
            self.settings.rules.reach = $crate::settings::Reach::Nearest(k);
            self
        }

        /// Takes the records at a distance of at most `delta`, in place of the k nearest. A query
        /// with none gets an abstention.
        pub fn delta(mut self, delta: f64) -> Self {
            self.settings.rules.reach = $crate::settings::Reach::Within(delta);
            self
        }

        /// Sets the level of the intervals. The default is 0.95.
        pub fn level(mut self, level: f64) -> Self {
            self.settings.rules.level = level;
            self
        }

        /// Sets the scales, weights and missing rule of the distance.
        pub fn metric(mut self, metric: sain_encode::Metric) -> Self {
            self.settings.metric = metric.over(&self.settings.metric);
            self
        }

        /// Sets the most neighbours that a prediction lists; all of them still vote. The default is 100.
        pub fn listed(mut self, most: usize) -> Self {
            self.settings.rules.listed = most;
            self
        }

        /// Hears of the steps of fitting and of leave-one-out, and can stop them.
        pub fn progress(mut self, progress: sain_core::Progress) -> Self {
            self.settings.progress = progress;
            self
        }
    };
}
pub(crate) use settings_methods;
