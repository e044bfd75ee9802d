# Times MatchIt on the study that `cargo bench -p sain-benches --bench matching -- --write FOLDER` writes.
#
# Usage: OPENBLAS_NUM_THREADS=1 Rscript matching.R FOLDER/study.csv

library(MatchIt)

study <- read.csv(commandArgs(trailingOnly = TRUE)[1])
criteria <- setdiff(names(study), "treated")
formula <- reformulate(criteria, "treated")

# As in sain: over the root of the mean of the two variances before matching.
standardised <- function(name, kept) {
  diff(tapply(kept[[name]], kept$treated, mean)) / sqrt(mean(tapply(study[[name]], study$treated, var)))
}

# The first two match on every criterion, as sain does. The last matches on one propensity score.
for (distance in c("scaled_euclidean", "mahalanobis", "glm")) {
  seconds <- system.time(matched <- matchit(formula, study, distance = distance, estimand = "ATT"))[["elapsed"]]
  kept <- study[matched$weights > 0, ]
  largest <- max(abs(sapply(criteria, standardised, kept)))
  cat(sprintf("MatchIt %s, %s: %.2f s; largest standardised difference %.3f\n",
              packageVersion("MatchIt"), distance, seconds, largest))
}
