use sain_core::{Cohort, Configurable, Learner, Parameter, Progress, Result, Run, Task};
use serde::{Deserialize, Serialize};

use crate::{DoublingOver, Rbf, RbfModel};

const FORMS: [(&str, Form); 2] = [("additive", Form::Additive), ("earlier", Form::Earlier)];

/// How a query `u` is answered by `g`, which predicts the difference between two rows' outcomes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Form {
    /// `mean(y) + (Σ g(u, aᵢ) − Σ g(aᵢ, u)) / 2n`, in which errors of one sign cancel.
    #[default]
    Additive,
    /// `mean(y) + Σ g(u, aᵢ) / n`.
    Earlier,
}

/// Input doubling (Izonin and others, 2021): an [`Rbf`] network learns `yᵢ − yₖ` from all n² pairs of
/// rows, and a query is compared with every row. The pairs are never stored, and validation holds
/// out rows before it pairs them.
///
/// ```
/// use sain_core::{Column, Learner, Table, Target};
/// use sain_regress::{Form, InputDoubling, Rbf};
///
/// let table = Table::new([Column::numeric("age", [35.0, 50.0, 71.0]), Column::numeric("strength", [20.9, 9.1, 4.4])])?;
/// let learner = InputDoubling::new().network(Rbf::paper().width(0.5)).form(Form::Earlier);
/// let model = learner.fit(&table.cohort(&Target::numbers("strength"))?)?;
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct InputDoubling {
    network: Rbf,
    form: Form,
}

impl InputDoubling {
    /// The additive form over a tuned network.
    pub fn new() -> Self {
        Self::default()
    }

    /// The additive form over [the paper's network](Rbf::paper).
    pub fn paper() -> Self {
        Self::new().network(Rbf::paper())
    }

    /// The additive form over any regressor.
    pub fn over<L: Learner>(learner: L) -> DoublingOver<L> {
        DoublingOver::new(learner)
    }

    /// Sets the network, with its own level, seed and progress.
    pub fn network(self, network: Rbf) -> Self {
        Self { network, ..self }
    }

    /// Sets the form.
    pub fn form(self, form: Form) -> Self {
        Self { form, ..self }
    }

    /// Sets the level of the prediction intervals. The default is 0.95.
    pub fn level(self, level: f64) -> Self {
        Self { network: self.network.level(level), ..self }
    }

    /// Seeds the centres and the inner folds.
    pub fn seed(self, seed: u64) -> Self {
        Self { network: self.network.seed(seed), ..self }
    }

    /// Reports each inner fold, then the last fit.
    pub fn progress(self, progress: Progress) -> Self {
        Self { network: self.network.progress(progress), ..self }
    }
}

impl Configurable for InputDoubling {
    fn parameters() -> Vec<Parameter<Self>> {
        let of_network = |parameter: Parameter<Rbf>| parameter.within(|it: &Self| &it.network, Self::network);
        let form = Parameter::word(
            "form",
            "How a query is compared with the records",
            &FORMS,
            |it: &Self| it.form,
            Self::form,
        );
        Rbf::parameters().into_iter().map(of_network).chain([form]).collect()
    }

    fn for_run(self, run: &Run) -> Self {
        self.seed(run.seed).progress(run.progress.clone())
    }
}

impl Learner for InputDoubling {
    type Model = RbfModel;

    fn fit(&self, cohort: &Cohort) -> Result<RbfModel> {
        RbfModel::fit(&self.network, Some(self.form), cohort)
    }

    fn supports(&self, task: Task) -> bool {
        task == Task::Regression
    }
}

/// Every ordered pair of `rows` rows or, if there are more than `most`, that many in which each row
/// stands equally often on either side.
pub(crate) fn pairs(rows: usize, most: usize, random: &mut impl rand::Rng) -> Vec<(usize, usize)> {
    match rows.saturating_mul(rows) <= most {
        true => (0..rows * rows).map(|pair| (pair / rows, pair % rows)).collect(),
        false => dealt(rows, most, random).into_iter().zip(dealt(rows, most, random)).collect(),
    }
}

/// `count` rows at random, none again until all have come.
pub(crate) fn dealt(rows: usize, count: usize, random: &mut impl rand::Rng) -> Vec<usize> {
    let mut dealt = Vec::with_capacity(count);
    while dealt.len() < count {
        dealt.extend(rand::seq::index::sample(random, rows, rows.min(count - dealt.len())));
    }
    dealt
}
