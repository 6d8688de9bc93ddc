import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score

from ebops import EmpiricalBayesRegressor
from tests.support.tables import sensors


@pytest.mark.parametrize("method", ["auto", "paper"])
def test_it_predicts_new_rows_and_survives_saving(method, tmp_path):
    table, new = sensors(300, 2, noise=0.3), sensors(200, 2, noise=0.3, seed=1)
    fitted = EmpiricalBayesRegressor(method=method, noise_covariance=0.09 * np.eye(2)).fit(
        table[["u0", "u1"]], table[["v0", "v1"]]
    )
    fitted.save(tmp_path / "model.json")
    loaded = EmpiricalBayesRegressor.load(tmp_path / "model.json")
    assert np.array_equal(loaded.predict(new[["u1", "u0"]]), fitted.predict(new[["u0", "u1"]].to_numpy()))
    assert loaded.score(new[["u0", "u1"]], new[["v0", "v1"]]) > 0.95
    low, high = loaded.predict_interval(new)
    assert np.mean((low[:, 0] <= new["v0"]) & (new["v0"] <= high[:, 0])) == pytest.approx(0.9, abs=0.08)


def test_it_works_in_scikit_learns_tools():
    table, regressor = sensors(150, 1), clone(EmpiricalBayesRegressor(gamma=0.5))
    assert cross_val_score(regressor, table[["u0"]].to_numpy(), table["v0"].to_numpy(), cv=2).min() > 0.99
    with pytest.raises(NotFittedError):
        regressor.predict(table[["u0"]])
    assert regressor.set_params(noise_covariance=1).fit(table[["u0"]]).predict([[3.0]]).shape == (1, 1)
