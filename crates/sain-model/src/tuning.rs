//! Every number that steers fitting. A fitted model keeps those that it needs, so retuning changes no saved answer.

pub(crate) struct Tuning {
    /// The components learn from a sample of at most this many rows. The other rows serve as neighbours.
    pub most_rows: usize,
    /// The same limit for rows times scores, which bounds the memory.
    pub most_row_scores: usize,
    /// This many classes always have a score of their own. Past the limit above, the rarer ones share a score.
    pub least_class_scores: usize,
    /// A small cohort is fitted on this many draws of the inner folds, so that the seed matters little.
    pub most_repeats: usize,
    /// There are at most as many repeats as the square of this over the rows.
    pub repeated_rows: usize,
    /// The repeats together see at most this many rows times criteria times scores.
    pub repeated_cells: usize,

    /// The prior variance of a score at the start of a ridge path.
    pub first_variance: f32,
    /// How that variance grows from one fit to the next.
    pub variance_growth: f32,
    /// The most criteria that get a curve.
    pub most_curves: usize,
    pub stump_bins: usize,
    pub stump_rounds: usize,
    /// Past this many rows the trees take over from the stumps, which get half the rounds.
    pub stump_full_rows: usize,
    /// The learning rate of stumps on 500 rows. It grows with the cube root of the rows.
    pub stump_rate: f32,
    /// The learning rate of stumps for more than two classes.
    pub stump_class_rate: f32,
    /// Added to the hessian of a stump's leaf, so that a few rows cannot claim a large step.
    pub stump_penalty: f32,

    /// Trees are grown for at least this many rows, and at most this many scores.
    pub tree_least_rows: usize,
    pub tree_most_scores: usize,
    pub tree_rounds: usize,
    /// Past this many rows the folds' trees differ little, so only two folds' are kept, and answers come sooner.
    pub tree_bagged_rows: usize,
    /// The learning rate of trees.
    pub tree_rate: f32,
    /// The factor of that rate for more than two classes.
    pub tree_class_rate: f32,
    /// The depth of trees on 1,000 rows, which grows by 1 for each fourfold, and the most, which must not pass 8.
    pub tree_depth: f32,
    pub tree_most_depth: usize,
    /// Added to the hessian of a tree's leaf.
    pub tree_penalty: f32,
    /// The least that a split must gain, as twice the log-likelihood.
    pub tree_least_gain: f32,
    /// About this share of the rows chooses a tree's splits.
    pub tree_row_share: f32,
    /// A split is chosen among this share of the criteria, or fewer in a wide table.
    pub tree_criterion_share: f32,
    /// The largest Newton step of a leaf, before the learning rate.
    pub tree_step: f32,
    /// Trees start from this share of the additive score.
    pub tree_offset: f32,
    /// No row is drawn with a greater chance, so that the trees differ.
    pub tree_most_chance: f32,
    /// The trees' prior weight, where they do as well as the additive score, and its variance.
    pub tree_weight: f32,
    pub tree_weight_variance: f32,
    /// A lead in out-of-fold log-likelihood that multiplies the odds of that weight by e.
    pub tree_temperature: f64,

    /// The log-likelihood that a bent link must gain to be as likely as a straight one.
    pub bend_cost: f64,
    /// Hazards may change with time from this many events on. Each tenfold allows one more term.
    pub least_varying_events: usize,
    /// The prior size of the first such term against the constant one. The n-th has this over n.
    pub varying_size: f32,
    /// The prior variance of how far all effects fade or grow together.
    pub fading_variance: f32,
    /// Past this many rows, the correction of each category's hazard has this weight in place of 1. That undoes
    /// part of its own shrinkage, which costs a large cohort little, but would blur a small one's ranking.
    pub group_rows: usize,
    pub group_weight: f32,

    /// A difference of held-out log-likelihood that makes one of the additive components e times as likely.
    pub component_temperature: f64,
    /// The prior variance of such a component's weight.
    pub component_weight_variance: f32,

    /// The most neighbours, unless the user asks for more.
    pub most_neighbours: usize,
    /// The most criteria in the distance.
    pub most_distance_criteria: usize,
    /// The same where there are more records than the components learn from, so that a search stays quick.
    pub large_distance_criteria: usize,
    /// The most rows whose neighbours are looked up, to choose the distance and the neighbours' weight.
    pub most_searched_rows: usize,
    /// A query is compared over all criteria with records that hold this many cells, to see whether it is
    /// unfamiliar, and with at least this many records.
    pub familiarity_cells: usize,
    pub familiarity_rows: usize,
    /// The log-likelihood that a distance of paired criteria must gain to be chosen.
    pub pairing_cost: f64,
    /// The prior weight of the neighbours' plain vote on a class.
    pub vote_weight: f32,
    /// The least weight of the neighbours' residuals.
    pub residual_weight: f32,

    /// Every score's variance has this times `ln(1 + criteria)` over the cohort's information: for classes, and for hazards.
    pub class_variance: f64,
    pub hazard_variance: f64,
    /// It has up to this much more for effects that went unfound, and half of that where the trees' own finds have this variance.
    pub unfound_variance: f64,
    pub unfound_half: f64,
    /// The factor of the variance of what a gap hides.
    pub gap_variance: f32,
    /// The factor of the whole score's jackknife, and of the sum of each criterion's.
    pub joint_variance: f64,
    pub separate_variance: f64,
    /// The part of the trees' spread between folds that is not the luck of their sampling.
    pub tree_spread: f32,
    /// The factor of the neighbours' squared contributions.
    pub neighbour_variance: f64,
    /// Penalties pull every fold's score towards the base alike. This share of the way counts as error.
    pub shrinkage: f64,
}

pub(crate) const TUNING: Tuning = Tuning {
    most_rows: 200_000,
    most_row_scores: 1_000_000,
    least_class_scores: 32,
    most_repeats: 12,
    repeated_rows: 1800,
    repeated_cells: 300_000,

    first_variance: 0.01,
    variance_growth: 4.0,
    most_curves: 48,
    stump_bins: 32,
    stump_rounds: 1000,
    stump_full_rows: 5000,
    stump_rate: 0.1,
    stump_class_rate: 0.6,
    stump_penalty: 3.0,

    tree_least_rows: 100,
    tree_most_scores: 32,
    tree_rounds: 170,
    tree_rate: 0.1,
    tree_bagged_rows: 100_000,
    tree_class_rate: 2.0,
    tree_depth: 4.5,
    tree_most_depth: 6,
    tree_penalty: 0.2,
    tree_least_gain: 1.0,
    tree_row_share: 0.5,
    tree_criterion_share: 0.35,
    tree_step: 1.5,
    tree_offset: 0.3,
    tree_most_chance: 0.9,
    tree_weight: 0.4,
    tree_weight_variance: 0.04,
    tree_temperature: 40.0,

    bend_cost: 1.5,
    least_varying_events: 30,
    varying_size: 0.5,
    fading_variance: 0.1,
    group_rows: 4000,
    group_weight: 1.7,

    component_temperature: 20.0,
    component_weight_variance: 0.07,

    most_neighbours: 40,
    most_distance_criteria: 32,
    large_distance_criteria: 10,
    most_searched_rows: 2000,
    familiarity_cells: 250_000,
    familiarity_rows: 64,
    pairing_cost: 3.0,
    vote_weight: 0.1,
    residual_weight: 0.1,

    class_variance: 4.3,
    hazard_variance: 3.7,
    unfound_variance: 0.22,
    unfound_half: 0.015,
    gap_variance: 1.6,
    joint_variance: 0.03,
    separate_variance: 0.2,
    tree_spread: 0.4,
    neighbour_variance: 1.0,
    shrinkage: 0.05,
};
