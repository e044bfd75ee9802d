use crate::{Condition, Error, ErrorKind, Result};

/// What [`Model::predict_with`](crate::Model::predict_with) is asked beyond the plain answer.
///
/// ```
/// let request = sain_core::Request::new().matching("age>=60")?.explained_at(365.0);
/// assert_eq!(request.conditions[0].column(), "age");
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Request {
    /// Neighbours come only from the records that meet all of these.
    pub conditions: Vec<Condition>,
    /// The time that a survival explanation is for. Without it, the model chooses one.
    pub explained_at: Option<f64>,
}

impl Request {
    /// The plain answer.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes neighbours only from the records that meet a [`Condition`], such as `age>=60`. Repeatable.
    pub fn matching(mut self, condition: impl ToString) -> Result<Self> {
        self.conditions.push(condition.to_string().parse()?);
        Ok(self)
    }

    /// Explains the risk by this time.
    pub fn explained_at(self, time: f64) -> Self {
        Self { explained_at: Some(time), ..self }
    }

    /// Fails if there are conditions, for a model that cannot honour them.
    pub fn refuse_conditions(&self) -> Result<()> {
        let Some(condition) = self.conditions.first() else { return Ok(()) };
        let problem = format!("this method cannot take its neighbours from the records with {condition}");
        let remedy = "choose a method that searches the records, or fit on those records alone";
        Err(Error::new(ErrorKind::Parameter, problem, remedy).setting("method", "delta"))
    }
}
