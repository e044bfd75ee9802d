use ndarray::{Array2, Axis, aview1};
use sain_core::{
    Cells, Choice, Cohort, Column, Configurable, Error, Flag, Learner, Model, Outcome, Parameter, Prediction,
    Record, Request, Result, Run, Schema, Stored, Table, Task,
};
use sain_stats::Folds;
use serde::{Deserialize, Serialize};

use super::{Ballot, FittedPca, Pca, Projection, Voters};
use crate::require_stored;

/// How [`PcaKnn`] compares two records' scores on the components.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PcaDistance {
    /// The straight line between them.
    #[default]
    Euclidean,
    /// Euclidean, with each component divided by its standard deviation.
    Standardised,
    /// Mahalanobis. Components are uncorrelated, so on them it equals [`Self::Standardised`].
    Mahalanobis,
    /// One less the rank correlation of the two rows of scores. It needs at least two components.
    Spearman,
}

impl PcaDistance {
    const WORDS: [(&'static str, Self); 4] = [
        ("euclidean", Self::Euclidean),
        ("standardised", Self::Standardised),
        ("mahalanobis", Self::Mahalanobis),
        ("spearman", Self::Spearman),
    ];

    /// Moves the scores to where this distance is Euclidean, or for Spearman's its square.
    fn embed(self, mut scores: Array2<f64>, projection: &Projection) -> Array2<f64> {
        match self {
            Self::Euclidean => {}
            Self::Standardised | Self::Mahalanobis => {
                let deviation = |variance: f64| if variance > 0.0 { variance.sqrt() } else { 1.0 };
                scores /= &aview1(projection.variances()).mapv(deviation);
            }
            Self::Spearman => {
                for mut row in scores.rows_mut() {
                    row.assign(&aview1(&sain_stats::ranks(&row.to_vec(), None)));
                    row -= row.sum() / row.len() as f64;
                    row /= (2.0 * row.dot(&row)).sqrt().max(f64::MIN_POSITIVE);
                }
            }
        }
        scores
    }
}

/// Principal components, then a vote among the k nearest records (Subhani and Anjum).
///
/// By default it standardises, keeps 95% of the variance, and weighs 5 Euclidean neighbours by
/// `1 / d²`, so that a class of one record can still win. For a number it gives their weighted mean.
///
/// ```
/// use sain_core::{Column, Learner, Model, Table, record};
/// use sain_infer::{Ballot, PcaKnn};
///
/// let table = Table::new([
///     Column::numeric("TP53", [1.0, 1.2, 5.0, 5.5]),
///     Column::numeric("BRCA1", [2.0, 2.1, 7.0, 6.5]),
///     Column::nominal("tissue", ["normal", "normal", "tumour", "tumour"]),
/// ])?;
/// let model = PcaKnn::new().k(3).ballot(Ballot::Equal).fit(&table.labelled("tissue")?)?;
/// let answer = model.predict_one(&record! { "TP53" => 4.8, "BRCA1" => 6.0 })?;
/// assert_eq!(answer.class().unwrap().probability("tumour"), 2.0 / 3.0);
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PcaKnn {
    pca: Pca,
    k: usize,
    ballot: Ballot,
    distance: PcaDistance,
}

impl Default for PcaKnn {
    fn default() -> Self {
        Self { pca: Pca::new(), k: 5, ballot: Ballot::InverseSquare, distance: PcaDistance::Euclidean }
    }
}

impl PcaKnn {
    /// The default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets how the components are chosen.
    pub fn pca(self, pca: Pca) -> Self {
        Self { pca, ..self }
    }

    /// Sets the number of neighbours.
    pub fn k(self, k: usize) -> Self {
        Self { k, ..self }
    }

    /// Sets how much each neighbour counts.
    pub fn ballot(self, ballot: Ballot) -> Self {
        Self { ballot, ..self }
    }

    /// Sets the distance.
    pub fn distance(self, distance: PcaDistance) -> Self {
        Self { distance, ..self }
    }

    /// The cross-validated share of right classes for each of `ks`, from one fit and one search per fold.
    ///
    /// A tied vote is right in part, and an abstention is wrong. The best of these shares flatters its k,
    /// as it was chosen on the same folds.
    pub fn sweep(&self, cohort: &Cohort, folds: &Folds, ks: &[usize]) -> Result<Vec<f64>> {
        let Outcome::Classes(labels) = cohort.outcome() else {
            return Err(Error::unsupported("a sweep over k", cohort.outcome().task()));
        };
        let credit = |(answer, &row): (&Prediction, &usize)| {
            let Some((estimate, truth)) = answer.class().zip(labels.get(row)) else { return 0.0 };
            let leads = |probability: f64| estimate.probabilities[estimate.likeliest()] - probability < 1e-12;
            let leaders = estimate.probabilities.iter().filter(|&&probability| leads(probability)).count();
            cohort.weight(row) * f64::from(leads(estimate.probability(truth))) / leaders as f64
        };
        let (mut right, mut tested) = (vec![0.0; ks.len()], 0.0);
        for fold in folds.split(cohort)?.folds() {
            let by_k =
                self.fit(&cohort.select(&fold.train()))?.sweep(&cohort.table().select(fold.test()), ks)?;
            for (right, answers) in right.iter_mut().zip(by_k) {
                *right += answers.iter().zip(fold.test()).map(credit).sum::<f64>();
            }
            tested += fold.test().iter().map(|&row| cohort.weight(row)).sum::<f64>();
        }
        Ok(right.into_iter().map(|right| right / tested).collect())
    }
}

impl Configurable for PcaKnn {
    fn parameters() -> Vec<Parameter<Self>> {
        let mut parameters = vec![
            Parameter::count("k", "The number of neighbours", 1..=usize::MAX, |it: &Self| it.k, Self::k),
            Parameter::word(
                "ballot",
                "How much each neighbour counts",
                &Ballot::WORDS,
                |it: &Self| it.ballot,
                Self::ballot,
            ),
            Parameter::word(
                "pca-distance",
                "The distance between scores",
                &PcaDistance::WORDS,
                |it: &Self| it.distance,
                Self::distance,
            ),
        ];
        parameters
            .extend(Pca::parameters().into_iter().map(|own| own.within(|it: &Self| &it.pca, Self::pca)));
        parameters
    }

    fn for_run(self, _run: &Run) -> Self {
        self
    }
}

impl Learner for PcaKnn {
    type Model = PcaKnnModel;

    fn fit(&self, cohort: &Cohort) -> Result<PcaKnnModel> {
        if !self.supports(cohort.outcome().task()) {
            return Err(Error::unsupported("pca-knn", cohort.outcome().task()));
        }
        self.check_parameters()?;
        cohort.require(1)?;
        let (pca, matrix) = self.pca.fit_weighted(cohort.table(), cohort.weights())?;
        let is_spearman = self.distance == PcaDistance::Spearman;
        if is_spearman && pca.projection.component_count() < 2 {
            let problem = "one component has no ranks to correlate";
            return Err(Error::data(problem, "keep more components, or choose another distance"));
        }
        let points = self.distance.embed(pca.projection.transform(matrix.view())?, &pca.projection);
        Ok(PcaKnnModel {
            settings: *self,
            voters: Voters::new(points.view(), cohort)?.squared(is_spearman).with_records(cohort.table()),
            pca,
        })
    }

    fn supports(&self, task: Task) -> bool {
        matches!(task, Task::Classification | Task::Regression)
    }
}

/// A fitted [`PcaKnn`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Form")]
pub struct PcaKnnModel {
    settings: PcaKnn,
    pca: FittedPca,
    voters: Voters,
}

#[derive(Deserialize)]
struct Form {
    settings: PcaKnn,
    pca: FittedPca,
    voters: Voters,
}

impl TryFrom<Form> for PcaKnnModel {
    type Error = Error;

    fn try_from(Form { settings, pca, voters }: Form) -> Result<Self> {
        settings.check_parameters()?;
        require_stored(voters.width() == pca.projection.component_count(), "components and points")?;
        Ok(Self { settings, pca, voters })
    }
}

impl PcaKnnModel {
    /// The components.
    pub fn pca(&self) -> &FittedPca {
        &self.pca
    }

    /// For each of `ks`, the predictions that a model with that k gives, all from one search.
    pub fn sweep(&self, queries: &Table, ks: &[usize]) -> Result<Vec<Vec<Prediction>>> {
        self.sweep_among(&self.voters, queries, ks)
    }

    /// The way for a lone query. Its thousands of columns would take longer to handle than it takes to answer.
    fn vote_on_row(&self, voters: &Voters, row: &[f64], flags: Vec<Flag>) -> Result<Prediction> {
        let scores = self.pca.projection.transform(aview1(row).insert_axis(Axis(0)))?;
        let point = self.settings.distance.embed(scores, &self.pca.projection);
        let mut prediction = voters.predict(point.view(), self.settings.k, self.settings.ballot)?.remove(0);
        prediction.flags.extend(flags);
        Ok(prediction)
    }

    fn sweep_among(&self, voters: &Voters, queries: &Table, ks: &[usize]) -> Result<Vec<Vec<Prediction>>> {
        let points = self.settings.distance.embed(self.pca.scores(queries)?, &self.pca.projection);
        let by_k = voters.sweep(points.view(), ks, self.settings.ballot)?;
        by_k.into_iter().map(|answers| self.pca.dense.qualify(queries, answers)).collect()
    }
}

impl Stored for PcaKnnModel {}

impl Model for PcaKnnModel {
    fn schema(&self) -> &Schema {
        self.pca.schema()
    }

    fn predict(&self, queries: &Table) -> Result<Vec<Prediction>> {
        self.predict_with(queries, &Request::new())
    }

    fn predict_with(&self, queries: &Table, request: &Request) -> Result<Vec<Prediction>> {
        let voters = self.voters.matching(request)?;
        let number = |column: &Column| match column.cells() {
            Cells::Numbers(numbers) if numbers.len() == 1 => Some(numbers[0]),
            _ => None,
        };
        match self.pca.dense.transform_numbers(queries.columns().iter().map(|it| (it.name(), number(it)))) {
            Some((row, flags)) => Ok(vec![self.vote_on_row(&voters, &row, flags)?]),
            None => Ok(self.sweep_among(&voters, queries, &[self.settings.k])?.remove(0)),
        }
    }

    fn predict_one(&self, query: &Record) -> Result<Prediction> {
        match self.pca.dense.transform_numbers(query.iter().map(|(name, value)| (name, value.as_number()))) {
            Some((row, flags)) => self.vote_on_row(&self.voters, &row, flags),
            None => Ok(self.predict(&Table::from_records(std::slice::from_ref(query))?)?.remove(0)),
        }
    }

    fn choices(&self) -> Vec<Choice> {
        vec![self.pca.choice()]
    }

    fn notes(&self) -> Vec<String> {
        vec![self.pca.note()]
    }
}
