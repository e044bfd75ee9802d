"""Finds a patient's most similar records exactly, infers a diagnosis, value or survival curve, and shows why.

Research software; not a medical device.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from sain._native import __version__, set_threads

if TYPE_CHECKING:
    from sain._estimators import SainClassifier, SainRegressor, SainSurvival, load
    from sain._explore import by_treatment, cluster, markers, match, visits
    from sain._graph import NeighboursTransformer
    from sain._repository import Repository
    from sain._study import compare, evaluate

# Imported on first use, so that the command does not wait for scikit-learn.
_MODULES = {
    "_estimators": ["SainClassifier", "SainRegressor", "SainSurvival", "load"],
    "_explore": ["by_treatment", "cluster", "markers", "match", "visits"],
    "_repository": ["Repository"],
    "_graph": ["NeighboursTransformer"],
    "_study": ["compare", "evaluate"],
}

__all__ = [
    "NeighboursTransformer",
    "Repository",
    "SainClassifier",
    "SainRegressor",
    "SainSurvival",
    "__version__",
    "by_treatment",
    "cluster",
    "compare",
    "evaluate",
    "load",
    "markers",
    "match",
    "set_threads",
    "visits",
]


def __getattr__(name: str) -> object:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"sain.{module}"), name)
    raise AttributeError(f"module 'sain' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
