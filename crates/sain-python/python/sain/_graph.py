"""An exact neighbour graph of mixed records, for UMAP, t-SNE and DBSCAN."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from sain._data import Names, Path, Records
from sain._estimators import checked_source
from sain._repository import Repository


class NeighboursTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Turns records into a sparse matrix of the distances to their nearest fitted records.

    Give it to an estimator that has ``metric="precomputed"``. As in scikit-learn's `KNeighborsTransformer`, each row
    has `n_neighbors` + 1 entries, since a fitted record is its own nearest. With `delta`, a row has the records at
    most that far away. The other parameters are those of `Repository.build`.

    >>> graph = NeighboursTransformer(1).fit_transform([[0.0], [1.0], [4.0]])
    >>> graph.toarray().tolist()
    [[0.0, 0.25, 0.0], [0.25, 0.0, 0.0], [0.0, 0.75, 0.0]]
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        delta: float | None = None,
        categorical: Names | None = None,
        ignore: Names | None = None,
        text: Names | None = None,
        kinds: Mapping[str, str] | None = None,
        na: Any = None,
        schema: Path | Mapping[str, Any] | None = None,
        missing: str | None = None,
        scale: str | None = None,
        weights: Mapping[str, float] | None = None,
    ) -> None:
        self.n_neighbors, self.delta = n_neighbors, delta
        self.categorical, self.ignore, self.text, self.kinds = categorical, ignore, text, kinds
        self.na, self.schema, self.missing, self.scale, self.weights = na, schema, missing, scale, weights

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def fit(self, X: Records, y: object = None) -> Self:
        """Indexes the records."""
        options = {name: value for name, value in self.get_params().items() if name not in ("n_neighbors", "delta")}
        self.repository_ = Repository.build(checked_source(self, X, reset=True), **options)
        self._n_features_out = len(self.repository_)
        return self

    def transform(self, X: Records) -> sparse.csr_matrix:
        """A row for each record of `X`, and a column for each fitted one."""
        check_is_fitted(self)
        k = self.n_neighbors + 1 if self.delta is None else None
        hits = self.repository_.search(checked_source(self, X, reset=False), k, delta=self.delta)._hits
        entries = np.frombuffer(hits.distances()), np.frombuffer(hits.ids(), np.int64), np.cumsum([0, *hits.counts()])
        return sparse.csr_matrix(entries, shape=(len(entries[2]) - 1, self._n_features_out))
