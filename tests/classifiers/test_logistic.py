import numpy as np
import pytest

from cryctl.classifiers.logistic import Logistic


def create_problem(classes, separation=1.0):
    generator = np.random.default_rng(classes)
    labels = np.arange(120) % classes
    inputs = generator.normal(3, 1, (120, 9)) + separation * np.eye(9)[labels]
    return inputs, labels, generator.uniform(0.5, 2, 120)


@pytest.mark.parametrize(("classes", "ridge"), [(2, 1.0), (3, 0.1), (7, 10.0)])
def test_matches_scikit_learn(classes, ridge):
    from sklearn.linear_model import LogisticRegression

    inputs, labels, weights = create_problem(classes)
    model = Logistic.fit(inputs, labels, classes, ridge=ridge, weights=weights)
    # For two classes scikit-learn keeps one vector, the difference of the two here.
    alpha = ridge / (2 if classes == 2 else 1)
    reference = LogisticRegression(alpha=alpha, tol=1e-9, max_iter=2000).fit(
        inputs, labels, weights
    )
    assert model.probabilities(inputs) == pytest.approx(reference.predict_proba(inputs), abs=1e-3)


def test_separable_classes_and_a_missing_one_stay_finite():
    inputs, labels, _ = create_problem(3, separation=1000)
    probabilities = Logistic.fit(inputs, labels, 4, ridge=1e-3).probabilities(inputs)
    assert (probabilities[np.arange(120), labels] > 0.99).all()


def test_constant_inputs_give_the_class_priors():
    model = Logistic.fit(np.ones((4, 2)), np.array([0, 0, 0, 1]), 2, ridge=1)
    assert model.probabilities(np.ones((1, 2)))[0] == pytest.approx([0.75, 0.25], abs=1e-4)


@pytest.mark.parametrize("coefficients", [np.zeros((2, 2)), np.full((3, 2), np.nan), np.zeros(6)])
def test_restore_rejects_invalid_coefficients(coefficients):
    with pytest.raises(ValueError, match="logistic"):
        Logistic.restore({"logistic": coefficients}, 2, 2)


def test_a_strong_penalty_keeps_the_prior():
    inputs, labels, _ = create_problem(3)
    prior = np.arange(27).reshape(9, 3) / 27
    model = Logistic.fit(inputs, labels, 3, ridge=1e6, prior=prior)
    assert model.coefficients[:-1] == pytest.approx(prior, abs=1e-3)
