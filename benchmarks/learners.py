"""scikit-learn and skglm on the models of the learning benchmark."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from convexdsl.program import Floats

Fit = Callable[[float], Floats]  # from a tolerance to the model at the last weight

_MANY = 100_000
_NARROW = 1000  # columns, whose square matrix is cheap


def _by_columns(features: Any) -> Any:
    return sparse.csc_matrix(features) if sparse.issparse(features) else np.asfortranarray(features)


def _fitter(make: Callable[..., Any], features: Any, labels: Floats, **settings: Any) -> Fit:
    return lambda tol: make(tol=tol, **settings).fit(features, labels).coef_.ravel()


def _elastic_net(library: str, ridge: int, features: Any, labels: Floats, lambdas: Floats) -> Fit:
    import skglm
    from sklearn import linear_model

    module = skglm if library == "skglm" else linear_model
    make = partial(module.ElasticNet, l1_ratio=0.5) if ridge else module.Lasso
    settings = {"alpha": lambdas[0] * (1 + ridge), "fit_intercept": False, "max_iter": _MANY}
    return _fitter(make, _by_columns(features), labels, **settings)


def _path(library: str, features: Any, labels: Floats, lambdas: Floats) -> Fit:
    from skglm import Lasso
    from sklearn.linear_model import lasso_path

    data = _by_columns(features), labels
    if library == "skglm":
        return lambda tol: Lasso(tol=tol, fit_intercept=False).path(*data, lambdas)[1][:, -1]
    return lambda tol: lasso_path(*data, alphas=lambdas, tol=tol, max_iter=_MANY)[1][:, -1]


def _by_gram(ridge: int, features: Any, labels: Floats, lambdas: Floats) -> Fit:
    """scikit-learn updates a Gram matrix only if the data is dense."""
    from sklearn.linear_model import ElasticNet, lasso_path

    dense = np.asfortranarray(features.toarray() if sparse.issparse(features) else features)
    settings = {"precompute": True, "max_iter": _MANY, "copy_X": False}
    if len(lambdas) > 1:
        return lambda tol: lasso_path(dense, labels, alphas=lambdas, tol=tol, **settings)[1][:, -1]
    weights = {"alpha": lambdas[0] * (1 + ridge), "l1_ratio": 1 / (1 + ridge)}
    return _fitter(ElasticNet, dense, labels, fit_intercept=False, **weights, **settings)


def _logistic(features: Any, labels: Floats, lambdas: Floats, **settings: Any) -> Fit:
    from sklearn.linear_model import LogisticRegression

    settings |= {"C": 1 / (len(labels) * lambdas[0]), "fit_intercept": False, "max_iter": 1000}
    return _fitter(LogisticRegression, features, labels, random_state=0, **settings)


def _skglm_logistic(features: Any, labels: Floats, lambdas: Floats) -> Fit:
    from skglm import SparseLogisticRegression as Estimator

    return _fitter(Estimator, _by_columns(features), labels, alpha=lambdas[0], fit_intercept=False)


def _svm(library: str, features: Any, labels: Floats, lambdas: Floats) -> Fit:
    import skglm
    from sklearn.svm import LinearSVC

    weight = 1 / (len(labels) * lambdas[0])
    if library == "skglm":
        rows = sparse.csr_matrix(features) if sparse.issparse(features) else features
        return _fitter(skglm.LinearSVC, rows, labels, C=weight, fit_intercept=False)
    settings = {"loss": "hinge", "fit_intercept": False, "max_iter": _MANY, "random_state": 0}
    return _fitter(LinearSVC, features, labels, C=weight, **settings)


_LIBRARIES = ("scikit-learn", "skglm")

_PEERS: dict[str, dict[str, Callable[..., Fit]]] = {
    "lasso": {name: partial(_elastic_net, name, 0) for name in _LIBRARIES},
    "elastic": {name: partial(_elastic_net, name, 1) for name in _LIBRARIES},
    "path": {name: partial(_path, name) for name in _LIBRARIES},
    "svm": {name: partial(_svm, name) for name in _LIBRARIES},
    "l1-logistic": {
        "liblinear": partial(_logistic, solver="liblinear", l1_ratio=1),
        "skglm": _skglm_logistic,
    },
    "l2-logistic": {
        "liblinear": partial(_logistic, solver="liblinear"),
        "liblinear-dual": partial(_logistic, solver="liblinear", dual=True),
        "lbfgs": partial(_logistic, solver="lbfgs"),
        "newton-cg": partial(_logistic, solver="newton-cg"),
    },
}
_IF_NARROW: dict[str, dict[str, Callable[..., Fit]]] = {
    "lasso": {"scikit-learn-gram": partial(_by_gram, 0)},
    "elastic": {"scikit-learn-gram": partial(_by_gram, 1)},
    "path": {"scikit-learn-gram": partial(_by_gram, 0)},
    "l2-logistic": {"newton-cholesky": partial(_logistic, solver="newton-cholesky")},
}


def peers(task: str, width: int) -> dict[str, Callable[..., Fit]]:
    """Each takes the features, the labels and the weights."""
    return _PEERS[task] | (_IF_NARROW.get(task, {}) if width <= _NARROW else {})
