//! The plain vote of a neighbourhood.

use sain_core::{
    Cohort, Configurable, Learner, Model, Parameter, Prediction, Request, Result, Run, Schema, Stored, Table,
    Target, Task,
};
use sain_index::Repository;
use serde::{Deserialize, Serialize};

use crate::casebook::{Asked, Casebook};
use crate::settings::{Reach, Settings, settings_methods};
use crate::vote::weigh_by_distance;

/// The numbers of neighbours that [`Delta::sweep`] tries.
const SWEEP: [usize; 8] = [1, 3, 5, 10, 15, 25, 50, 100];

/// δ-probability: what happened to the `k` nearest records, or to those within δ.
///
/// Classes get their shares of the neighbourhood, with counts and intervals. Numbers get its mean,
/// with an interval for the patient's own value. Survival gets its Kaplan-Meier curve, and competing
/// causes their Aalen-Johansen incidences. A patient with several records votes once, through the nearest.
///
/// ```
/// use sain_core::{Column, Learner, Model, Table, record};
/// use sain_infer::Delta;
///
/// let table = Table::new([
///     Column::numeric("age", [40.0, 44.0, 47.0, 80.0]),
///     Column::nominal("ill", ["no", "no", "yes", "yes"]),
/// ])?;
/// let model = Delta::new().delta(0.1).fit(&table.labelled("ill")?)?;
/// let answer = model.predict_one(&record! { "age" => 43 })?;
/// assert_eq!(answer.class().map(|classes| classes.probability("no")), Some(2.0 / 3.0));
/// let answer = model.predict_one(&record! { "age" => 60 })?;
/// assert_eq!(answer.abstained(), Some("no record within 0.1; the nearest is at 0.325"));
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Delta {
    settings: Settings,
    distance_weighted: bool,
}

impl Delta {
    /// Equal votes among the 11 nearest records.
    pub fn new() -> Self {
        Self::default()
    }

    settings_methods!();

    /// Gives a neighbour the vote `(d_max − (d − d_min)) / d_max` in place of 1.
    pub fn distance_weighted(self, distance_weighted: bool) -> Self {
        Self { distance_weighted, ..self }
    }

    /// Sets the time that life expectancy is restricted to. It is never past the end of follow-up, which is the default.
    pub fn horizon(mut self, horizon: f64) -> Self {
        self.settings.rules.horizon = Some(horizon);
        self
    }

    /// A model that answers from `repository` as it is: nothing is rebuilt, and its frozen metric
    /// stands in for [`Self::metric`]. It must hold the target's columns; records with no
    /// outcome do not vote. No key or group name enters the model.
    ///
    /// ```
    /// use sain_core::{Column, Model, Role, Table, Target, record};
    /// # let table = Table::new([Column::numeric("age", [40.0, 80.0]), Column::nominal("ill", ["no", "yes"])])?;
    /// let repository = sain_index::Repository::new(&table.with_role("ill", Role::Outcome)?)?;
    /// let model = sain_infer::Delta::new().k(1).fit_repository(repository, &Target::classes("ill"))?;
    /// assert_eq!(model.predict_one(&record! { "age" => 75 })?.class().map(|c| c.label()), Some("yes"));
    /// # Ok::<(), sain_core::Error>(())
    /// ```
    pub fn fit_repository(&self, repository: Repository, target: &Target) -> Result<DeltaModel> {
        self.check_parameters()?;
        let book = Casebook::over(&self.settings, &repository, target)?;
        Ok(DeltaModel { book, distance_weighted: self.distance_weighted })
    }

    /// How each query's answer moves as its neighbourhood grows: the vote at several k from 1 to 100, as far
    /// as there are patients. Each lists only its furthest neighbour, and abstentions are left out.
    pub fn sweep(&self, cohort: &Cohort, queries: &Table) -> Result<Vec<Vec<(usize, Prediction)>>> {
        let (mut model, mut sweeps) = (self.fit(cohort)?, vec![Vec::new(); queries.len()]);
        for k in SWEEP.into_iter().filter(|&k| k <= cohort.patient_count()) {
            model = model.with_k(k)?;
            for (sweep, mut prediction) in sweeps.iter_mut().zip(model.predict(queries)?) {
                prediction.neighbours.drain(..prediction.neighbours.len().saturating_sub(1));
                sweep.extend(prediction.abstained().is_none().then_some((k, prediction)));
            }
        }
        Ok(sweeps)
    }
}

impl Configurable for Delta {
    fn parameters() -> Vec<Parameter<Self>> {
        let mut parameters =
            Settings::parameters(true, |it: &Self| &it.settings, |it, settings| Self { settings, ..it });
        parameters.push(Parameter::switch(
            "distance-weighted",
            "Nearer records count for more",
            |it: &Self| it.distance_weighted,
            Self::distance_weighted,
        ));
        parameters
    }

    fn for_run(self, run: &Run) -> Self {
        Self { settings: self.settings.for_run(run), ..self }
    }
}

impl Learner for Delta {
    type Model = DeltaModel;

    fn fit(&self, cohort: &Cohort) -> Result<DeltaModel> {
        self.check_parameters()?;
        Ok(DeltaModel {
            book: Casebook::fit(&self.settings, cohort)?,
            distance_weighted: self.distance_weighted,
        })
    }

    fn supports(&self, task: Task) -> bool {
        matches!(task, Task::Classification | Task::Regression | Task::Survival)
    }

    fn supports_causes(&self) -> bool {
        true
    }

    /// One search of the records against each other. The scales, which know no outcome, come from all of them.
    fn leave_one_out(&self, cohort: &Cohort) -> Option<Result<Vec<Prediction>>> {
        Some(
            self.fit(cohort)
                .and_then(|model| model.answer(Asked::Own(cohort.table(), &self.settings.progress))),
        )
    }
}

/// A fitted [`Delta`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeltaModel {
    book: Casebook,
    distance_weighted: bool,
}

impl DeltaModel {
    /// The same model over the `k` nearest records. Nothing is fitted again.
    pub fn with_k(self, k: usize) -> Result<Self> {
        self.with_reach(Reach::Nearest(k))
    }

    /// The same model over the records within `delta`. Nothing is fitted again.
    pub fn with_delta(self, delta: f64) -> Result<Self> {
        self.with_reach(Reach::Within(delta))
    }

    fn with_reach(mut self, reach: Reach) -> Result<Self> {
        self.book.rules.reach = reach;
        self.book.rules.check().map(|()| self)
    }

    fn answer(&self, asked: Asked) -> Result<Vec<Prediction>> {
        self.book.answer(asked, |query, mut members| {
            if self.distance_weighted {
                weigh_by_distance(&mut members);
            }
            self.book.vote(query, &members, None)
        })
    }
}

impl Stored for DeltaModel {}

impl Model for DeltaModel {
    fn schema(&self) -> &Schema {
        self.book.metric().schema()
    }

    fn predict(&self, queries: &Table) -> Result<Vec<Prediction>> {
        self.predict_with(queries, &Request::new())
    }

    fn predict_with(&self, queries: &Table, request: &Request) -> Result<Vec<Prediction>> {
        self.answer(Asked::New(queries, request))
    }

    fn notes(&self) -> Vec<String> {
        self.book.notes()
    }
}
