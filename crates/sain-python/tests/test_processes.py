"""The GIL, Ctrl-C, progress and forks."""

import multiprocessing
import signal
import threading

import numpy as np
import pytest
import sain

ENDLESS = {"epochs": 100_000, "hidden": [64, 64]}


def table():
    rng = np.random.default_rng(0)
    return rng.normal(size=(2000, 20)), rng.integers(2, size=2000)


def test_ctrl_c_stops_a_fit_while_other_threads_run():
    # A shell starts a background job with the signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # The timer's thread can send the signal only if the fit has let go of the GIL.
    model = sain.SainClassifier("mlp", **ENDLESS)
    threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(*table())
    assert not hasattr(model, "model_")
    assert sain.SainClassifier("delta").fit(*table()).classes_.tolist() == [0, 1]


def test_progress_is_reported_and_its_failure_stops_the_work(capsys):
    def impatient(done, total):
        raise TimeoutError(done, total)

    with pytest.raises(TimeoutError) as stopped:
        sain.SainClassifier("mlp", progress=impatient, **ENDLESS).fit(*table())
    assert 0 < stopped.value.args[0] < stopped.value.args[1] == ENDLESS["epochs"]
    sain.evaluate(sain.SainClassifier("tree", progress=True), *table(), folds=3)
    assert "3/3" in capsys.readouterr().err


def answers(_):
    X, y = table()
    one = sain.Repository.build(X).search({f"x{column}": 0.0 for column in range(20)})
    return sain.SainClassifier("wwknn").fit(X, y).predict_proba(X[:50]).tolist(), one.ids.tolist()


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="there is no fork")
def test_a_forked_child_works_after_its_parent_did():
    expected = answers(None)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(answers, range(2)).get(120) == [expected] * 2
