//! The flags that set a method up, and the steps around it.

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use sain::baselines::Kernel;
use sain::infer::{Ballot, PcaDistance, Scope, Score};
use sain::neural::Prior;
use sain::prelude::*;
use sain::regress::{Form, Rbf, Units};
use sain::{Method, Progress};

use super::steps::Steps;
use super::{Distance, at_least_one, not_negative, one_of, share};
use crate::failure::{Failure, Result, refuse};
use crate::output::notes;

pub(crate) const SCORES: [(&str, Score); 2] =
    [("welch", Score::Welch), ("signal-to-noise", Score::SignalToNoise)];
const SCOPES: [(&str, Scope); 2] = [("local", Scope::Local), ("global", Scope::Global)];
const BALLOTS: [(&str, Ballot); 2] = [("equal", Ballot::Equal), ("inverse-square", Ballot::InverseSquare)];
const DISTANCES: [(&str, PcaDistance); 4] = [
    ("euclidean", PcaDistance::Euclidean),
    ("standardised", PcaDistance::Standardised),
    ("mahalanobis", PcaDistance::Mahalanobis),
    ("spearman", PcaDistance::Spearman),
];
const UNITS: [(&str, Units); 2] = [("gaussian", Units::Gaussian), ("multiquadric", Units::Multiquadric)];
const FORMS: [(&str, Form); 2] = [("additive", Form::Additive), ("earlier", Form::Earlier)];

pub(crate) fn method_name() -> impl TypedValueParser<Value = Method> {
    PossibleValuesParser::new(Method::NAMES).try_map(|name| name.parse::<Method>())
}

/// One method, with its settings.
#[derive(Args)]
#[command(next_help_heading = "Method")]
pub(crate) struct Choice {
    /// The method [default: sain, or delta where --delta is given]
    #[arg(long, value_name = "M", value_parser = method_name())]
    method: Option<Method>,
    #[command(flatten)]
    pub(crate) settings: Settings,
}

#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "Method", allow_negative_numbers = true)]
pub(crate) struct Settings {
    /// The number of neighbours
    #[arg(long, value_name = "N", conflicts_with = "delta", value_parser = at_least_one)]
    k: Option<usize>,
    /// Take the records at most D away as the neighbours; distances lie in [0, 1]
    #[arg(long, value_name = "D", value_parser = not_negative)]
    delta: Option<f64>,
    /// The level of intervals and conformal sets [default: 0.95]
    #[arg(long, value_name = "SHARE", value_parser = share)]
    pub(crate) level: Option<f64>,
    /// The time that expected survival is restricted to, and that scores stop at
    #[arg(long, value_name = "T", value_parser = not_negative)]
    pub(crate) horizon: Option<f64>,
    #[command(flatten)]
    pub(crate) steps: Steps,
    #[command(flatten)]
    pub(crate) distance: Distance,
    #[command(flatten)]
    own: Own,
}

#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "Settings of single methods")]
struct Own {
    /// delta: nearer records count for more
    #[arg(long)]
    distance_weighted: bool,
    /// wwknn: how criteria are scored
    #[arg(long, value_parser = one_of(&SCORES))]
    score: Option<Score>,
    /// wwknn: which records they are scored on
    #[arg(long, value_parser = one_of(&SCOPES))]
    scope: Option<Scope>,
    /// pca-knn, knn: how much each neighbour counts
    #[arg(long, value_parser = one_of(&BALLOTS))]
    ballot: Option<Ballot>,
    /// pca-knn: the distance between scores
    #[arg(long, value_name = "DISTANCE", value_parser = one_of(&DISTANCES))]
    pca_distance: Option<PcaDistance>,
    /// rbf, input-doubling: start from the paper's settings, untuned
    #[arg(long)]
    paper: bool,
    /// rbf, input-doubling: the number of centres
    #[arg(long, value_name = "N")]
    centres: Option<usize>,
    /// rbf, input-doubling: the units' width
    #[arg(long, value_name = "X")]
    width: Option<f64>,
    /// rbf, input-doubling: the units' function
    #[arg(long, value_parser = one_of(&UNITS))]
    units: Option<Units>,
    /// rbf, input-doubling: networks averaged per setting
    #[arg(long, value_name = "N")]
    restarts: Option<usize>,
    /// input-doubling: how a query is compared with the records
    #[arg(long, value_parser = one_of(&FORMS))]
    form: Option<Form>,
    /// logistic, ridge, cox, mlp, rbf, input-doubling: the ridge penalty
    #[arg(long, value_name = "X")]
    penalty: Option<f64>,
    /// bayes-net, mlp: the sizes of the hidden layers; 0 for none
    #[arg(long, value_name = "N,…", value_delimiter = ',')]
    hidden: Option<Vec<usize>>,
    /// bayes-net: the prior's scale; 5 is vague
    #[arg(long, value_name = "X")]
    prior_scale: Option<f64>,
    /// bayes-net: the number of chains
    #[arg(long, value_name = "N")]
    chains: Option<usize>,
    /// bayes-net: the draws kept from each chain
    #[arg(long, value_name = "N")]
    draws: Option<usize>,
    /// bayes-net: the transitions that tune each chain
    #[arg(long, value_name = "N")]
    warm_up: Option<usize>,
    /// mlp: the passes over the records
    #[arg(long, value_name = "N")]
    epochs: Option<usize>,
    /// naive-bayes: the imagined records of each class
    #[arg(long, value_name = "X")]
    smoothing: Option<f64>,
    /// svm: a polynomial kernel of this degree, in place of the RBF kernel
    #[arg(long, value_name = "N")]
    degree: Option<u8>,
    /// svm: the cost of a record inside the margin
    #[arg(long, value_name = "X")]
    cost: Option<f64>,
    /// svm: the kernel's scale
    #[arg(long, value_name = "X")]
    gamma: Option<f64>,
    /// bagged-trees, boosted-trees: the number of trees or rounds
    #[arg(long, value_name = "N")]
    trees: Option<usize>,
    /// All trees: the most splits from the root to a leaf
    #[arg(long, value_name = "N")]
    max_depth: Option<usize>,
    /// All trees: the fewest records in a leaf
    #[arg(long, value_name = "N")]
    min_leaf: Option<usize>,
}

/// What a command adds to the user's settings.
#[derive(Clone)]
pub(crate) struct Context {
    pub(crate) seed: u64,
    pub(crate) task: Task,
    /// The metric of the repository that the records come from, unless that is the default one.
    pub(crate) stored_metric: Option<Metric>,
    /// The most neighbours that an answer lists, or none if only the estimates are wanted.
    pub(crate) listed: Option<usize>,
    pub(crate) progress: Progress,
    /// Whether the answers are scored, which gives --level and --horizon a use with any method.
    pub(crate) is_scored: bool,
}

/// Which flags were given, and which of them some method took.
#[derive(Default)]
struct Ledger {
    given: Vec<&'static str>,
    taken: Vec<&'static str>,
}

impl Ledger {
    fn enter(&mut self, flag: &'static str, is_taken: bool) {
        self.given.push(flag);
        self.taken.extend(is_taken.then_some(flag));
    }
}

/// Hands each given flag to its setter, if `$method` is one of the methods that have it.
macro_rules! apply {
    ($method:ident, $ledger:ident; $($flag:literal $value:expr => $setter:ident: $($variant:ident)|+;)*) => {$(
        if let Some(value) = $value {
            $ledger.enter($flag, matches!($method, $(Method::$variant(_))|+));
            $method = match $method {
                $(Method::$variant(method) => Method::$variant(method.$setter(value)),)+
                other => other,
            };
        }
    )*};
}

impl Choice {
    pub(crate) fn is_given(&self) -> bool {
        self.method.is_some() || self.settings != Settings::default()
    }

    pub(crate) fn label(&self) -> String {
        self.settings.steps.label(&self.named())
    }

    fn named(&self) -> Method {
        let by_delta = self.settings.delta.map(|_| Delta::new().into());
        self.method.clone().or(by_delta).unwrap_or_default()
    }

    pub(crate) fn build(&self, context: &Context) -> Result<Method> {
        if self.method.is_none() && self.settings.delta.is_some() {
            notes(["--delta chooses the method delta"]);
        }
        Ok(self.settings.build(vec![self.named()], context)?.remove(0))
    }
}

impl Settings {
    /// Sets each method up. A flag that none of them takes is an error.
    pub(crate) fn build(&self, methods: Vec<Method>, context: &Context) -> Result<Vec<Method>> {
        if let Some(method) = methods.iter().find(|method| !method.supports(context.task)) {
            let others = Method::all().into_iter().filter(|other| other.supports(context.task));
            let others = others.map(|other| other.name()).collect::<Vec<_>>().join(", ");
            return Err(Failure::usage(format!(
                "{method} does not do {}; choose from {others}",
                context.task
            )));
        }
        self.steps.check(context.task)?;
        refuse(
            [("--horizon", self.horizon.is_some() && context.task != Task::Survival)],
            "needs a survival outcome (--time)",
        )?;
        let (mut ledger, names) = (Ledger::default(), Vec::from_iter(methods.iter().map(Method::name)));
        let set_up = |method| self.steps.around(self.set(method, context, &mut ledger), self.level, context);
        let methods: Vec<Method> = methods.into_iter().map(set_up).collect();
        match ledger.given.iter().find(|flag| !ledger.taken.contains(flag)) {
            Some(flag) => Err(Failure::usage(format!("{flag} does not apply to {}", names.join(", ")))),
            None => Ok(methods),
        }
    }

    fn set(&self, method: Method, context: &Context, ledger: &mut Ledger) -> Method {
        let (own, mut method) = (&self.own, self.network(method, ledger));
        let hidden = own.hidden.as_ref().map(|sizes| sizes.iter().copied().filter(|&size| size > 0));
        apply! { method, ledger;
            "--k" self.k => k: Sain | Delta | Wwknn | LabelTransfer | PcaKnn | Knn | SubspaceKnn;
            "--delta" self.delta => delta: Delta | Wwknn | LabelTransfer;
            "--level" self.level => level:
                Sain | Delta | Wwknn | LabelTransfer | Rbf | InputDoubling | BayesNet | Ridge;
            "--horizon" self.horizon => horizon: Sain | Delta;
            "--distance-weighted" own.distance_weighted.then_some(true) => distance_weighted: Delta;
            "--score" own.score => score: Wwknn;
            "--scope" own.scope => scope: Wwknn;
            "--ballot" own.ballot => ballot: PcaKnn | Knn;
            "--pca-distance" own.pca_distance => distance: PcaKnn;
            "--form" own.form => form: InputDoubling;
            "--penalty" own.penalty => penalty: Logistic | Ridge | Cox | Mlp;
            "--hidden" hidden => hidden: BayesNet | Mlp;
            "--prior-scale" own.prior_scale.map(|scale| Prior::new().scale(scale)) => prior: BayesNet;
            "--chains" own.chains => chains: BayesNet;
            "--draws" own.draws => draws: BayesNet;
            "--warm-up" own.warm_up => warm_up: BayesNet;
            "--epochs" own.epochs => epochs: Mlp;
            "--smoothing" own.smoothing => smoothing: NaiveBayes;
            "--degree" own.degree.map(Kernel::Polynomial) => kernel: Svm;
            "--cost" own.cost => cost: Svm;
            "--gamma" own.gamma => gamma: Svm;
            "--trees" own.trees => trees: BaggedTrees;
            "--trees" own.trees => rounds: BoostedTrees;
            "--max-depth" own.max_depth => max_depth: Tree | BaggedTrees | BoostedTrees;
            "--min-leaf" own.min_leaf => min_leaf: Tree | BaggedTrees | BoostedTrees;
        }
        ledger.taken.extend((self.steps.conformal || context.is_scored).then_some("--level"));
        ledger.taken.extend(context.is_scored.then_some("--horizon"));
        let sizes = [
            ("--components", self.steps.components.is_some()),
            ("--variance", self.steps.variance.is_some()),
        ];
        for (flag, _) in sizes.into_iter().filter(|(_, is_given)| *is_given) {
            ledger.enter(flag, self.steps.pca || matches!(method, Method::PcaKnn(_)));
        }
        let method = self.with_metric(method, context, ledger).seed(context.seed);
        match (method, context.listed) {
            (Method::PcaKnn(method), _) => method.pca(self.steps.pca_settings()).into(),
            (method, None) => method.without_evidence(),
            (Method::Delta(method), Some(most)) => method.listed(most).into(),
            (Method::Wwknn(method), Some(most)) => method.listed(most).into(),
            (Method::LabelTransfer(method), Some(most)) => method.listed(most).into(),
            (method, _) => method,
        }
    }

    /// The RBF network's settings, which reach it alone or inside input doubling.
    fn network(&self, method: Method, ledger: &mut Ledger) -> Method {
        let own = &self.own;
        let flags = [
            ("--paper", own.paper),
            ("--centres", own.centres.is_some()),
            ("--width", own.width.is_some()),
            ("--units", own.units.is_some()),
            ("--restarts", own.restarts.is_some()),
            ("--penalty", own.penalty.is_some()),
        ];
        for (flag, _) in flags.into_iter().filter(|(_, is_given)| *is_given) {
            ledger.enter(flag, matches!(method, Method::Rbf(_) | Method::InputDoubling(_)));
        }
        let network = if own.paper { Rbf::paper() } else { Rbf::new() };
        let network =
            own.width.into_iter().fold(own.centres.into_iter().fold(network, Rbf::centres), Rbf::width);
        let network =
            own.restarts.into_iter().fold(own.units.into_iter().fold(network, Rbf::units), Rbf::restarts);
        let network = own.penalty.into_iter().fold(network, Rbf::penalty);
        match method {
            Method::Rbf(_) => network.into(),
            Method::InputDoubling(doubling) => doubling.network(network).into(),
            other => other,
        }
    }

    fn with_metric(&self, method: Method, context: &Context, ledger: &mut Ledger) -> Method {
        let has_metric = matches!(
            method,
            Method::Sain(_) | Method::Delta(_) | Method::Wwknn(_) | Method::LabelTransfer(_)
        );
        let given = self.distance.flags().into_iter().filter(|(_, is_given)| *is_given);
        given.for_each(|(flag, _)| ledger.enter(flag, has_metric));
        // A stored metric's weights name criteria that a step may have replaced.
        let stored = context.stored_metric.clone().filter(|_| !self.steps.changes_criteria());
        if stored.is_none() && self.distance == Distance::default() {
            return method;
        }
        let over = |default: Metric| self.distance.over(stored.unwrap_or(default));
        match method {
            Method::Sain(method) => {
                method.metric(over(Metric::new().scale(Scale::Rank).missing(MissingRule::Expected))).into()
            }
            Method::Delta(method) => method.metric(over(Metric::new())).into(),
            Method::Wwknn(method) => method.metric(over(Metric::new())).into(),
            Method::LabelTransfer(method) => method.metric(over(Metric::new())).into(),
            other => other,
        }
    }
}
