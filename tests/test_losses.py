import itertools
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize, special, stats

from jaxrec import losses

RNG = np.random.default_rng(0)
LOGITS = RNG.normal(size=(4, 6)).astype(np.float32) * 3
OTHER = RNG.normal(size=(4, 6)).astype(np.float32)
COUNTS = RNG.integers(0, 4, size=(4, 6))
LABELS = COUNTS % 2
INDICES = np.argsort(OTHER, axis=-1)


def elbo(logits, targets, **keywords):
    return losses.negative_elbo(logits, targets, logits[..., :2], logits[..., 2:4] / 9, **keywords)


# Each loss with its second argument. The first is always `[..., 6]` floats.
CASES = {
    "kl": (losses.gaussian_kl, OTHER),
    "multinomial": (losses.multinomial_nll, COUNTS),
    "logistic": (losses.logistic_nll, LABELS),
    "sparse_multinomial": (losses.sparse_multinomial_nll, INDICES),
    "sparse_logistic": (losses.sparse_logistic_nll, INDICES),
    "elbo": (elbo, COUNTS),
    "hinge": (losses.pairwise_hinge, OTHER),
    "bpr": (losses.bpr, OTHER),
}
every_loss = pytest.mark.parametrize(("loss", "second"), CASES.values(), ids=CASES)


def integrated_kl(mean, log_var, prior_mean, prior_log_var):
    q, p = stats.norm(mean, np.exp(log_var / 2)), stats.norm(prior_mean, np.exp(prior_log_var / 2))
    return integrate.quad(lambda z: q.pdf(z) * (q.logpdf(z) - p.logpdf(z)), *q.interval(1 - 1e-12))[
        0
    ]


def scipy_multinomial_nll(logits, counts):
    total = counts.sum(axis=-1)
    coefficient = special.gammaln(total + 1) - special.gammaln(counts + 1).sum(axis=-1)
    return coefficient - stats.multinomial.logpmf(counts, total, special.softmax(logits * 1.0, -1))


def test_kl_to_each_users_prior_matches_numerical_integration():
    moments = np.random.default_rng(1).normal(size=(4, 3, 2))
    expected = np.vectorize(integrated_kl)(*moments).sum(axis=-1)
    assert_allclose(losses.gaussian_kl(*moments), expected, rtol=1e-5)


def test_kl_defaults_to_the_standard_prior():
    assert_allclose(losses.gaussian_kl([0.7], [-1.2]), integrated_kl(0.7, -1.2, 0, 0), rtol=1e-5)


def test_multinomial_matches_scipy():
    expected = scipy_multinomial_nll(LOGITS.astype(float), COUNTS)
    assert_allclose(losses.multinomial_nll(LOGITS, COUNTS), expected, rtol=1e-5)


def test_logistic_matches_scipy():
    expected = -stats.bernoulli.logpmf(LABELS, special.expit(LOGITS.astype(float))).sum(axis=-1)
    assert_allclose(losses.logistic_nll(LOGITS, LABELS), expected, rtol=1e-5)


def test_elbo_is_the_likelihood_plus_the_weighted_kl():
    moments = np.random.default_rng(2).normal(size=(4, 4, 2))
    weights = np.array([0, 0.2, 1, 3])
    kl = np.vectorize(integrated_kl)(*moments).sum(axis=-1)
    expected = scipy_multinomial_nll(LOGITS.astype(float), COUNTS) + weights * kl
    actual = losses.negative_elbo(LOGITS, COUNTS, *moments, kl_weight=weights)
    assert_allclose(actual, expected, rtol=1e-5)


def test_pairwise_losses_match_worked_values():
    assert_allclose(losses.pairwise_hinge([0.9, 0.5, 0.1], 0.5), [0, 0.15, 0.55], atol=1e-6)
    assert_allclose(losses.bpr(LOGITS, OTHER), -special.log_expit(LOGITS - OTHER), rtol=1e-5)


@pytest.mark.parametrize("name", ["multinomial_nll", "logistic_nll"])
def test_sparse_likelihoods_match_the_dense_in_value_and_gradient(name):
    indices = np.where(LABELS, np.arange(6), -1)
    z = np.ones((4, 2))

    def total(logits, targets, likelihood):
        return losses.negative_elbo(logits, targets, z, z, likelihood=likelihood).sum()

    dense = jax.value_and_grad(total)(LOGITS, LABELS, getattr(losses, name))
    sparse = jax.value_and_grad(total)(LOGITS, indices, getattr(losses, f"sparse_{name}"))
    assert_allclose(sparse[0], dense[0], rtol=1e-5)
    assert_allclose(sparse[1], dense[1], atol=1e-5)


@every_loss
def test_jit_and_vmap_agree_with_broadcasting(loss, second):
    assert_allclose(jax.jit(jax.vmap(loss))(LOGITS, second), loss(LOGITS, second), rtol=1e-5)
    assert_allclose(loss(LOGITS, second[0])[0], loss(LOGITS[0], second[0]), rtol=1e-5)


@every_loss
def test_gradients_match_finite_differences(loss, second):
    def total(logits):
        return loss(logits, second[0]).sum()

    with jax.enable_x64():
        point = LOGITS[0].astype(float)
        assert_allclose(jax.grad(total)(point), optimize.approx_fprime(point, total), atol=1e-4)


@every_loss
def test_finite_at_extreme_logits(loss, second):
    extreme = 90 * np.sign(LOGITS)
    value, gradient = jax.value_and_grad(lambda x: loss(x, second).sum())(extreme)
    assert np.isfinite(value) and np.isfinite(gradient).all()


@every_loss
def test_a_full_mask_leaves_nothing_but_the_normaliser(loss, second):
    value, gradient = jax.value_and_grad(lambda x: loss(x, second, where=False).sum())(LOGITS)
    # The mask of a sparse form is on its indices, so every label is then 0.
    all_negative = loss is losses.sparse_logistic_nll
    assert_allclose(value, np.logaddexp(0, LOGITS).sum() * all_negative, rtol=1e-5)
    assert_allclose(gradient, special.expit(LOGITS) * all_negative, rtol=1e-5)


@pytest.mark.parametrize("name", ["kl", "multinomial", "logistic", "hinge", "bpr"])
def test_masked_entries_are_as_good_as_absent(name):
    loss, second = CASES[name]
    keep = np.array([True, False, True, True, False, True])
    poisoned = np.where(keep, LOGITS, np.nan)
    value, gradient = jax.value_and_grad(lambda x: loss(x, second, where=keep).sum())(poisoned)
    expected = jax.value_and_grad(lambda x: loss(x, second[:, keep]).sum())(LOGITS[:, keep])
    assert_allclose(value, expected[0], rtol=1e-5)
    assert_allclose(gradient[:, keep], expected[1], atol=1e-5)
    assert not gradient[:, ~keep].any()


def test_an_impossible_item_costs_nothing_unless_drawn():
    logits = jnp.array([0, -jnp.inf, 0])
    assert_allclose(losses.multinomial_nll(logits, np.array([1, 0, 0])), np.log(2))
    assert losses.multinomial_nll(logits, np.array([0, 1, 0])) == np.inf


@every_loss
def test_half_precision_is_computed_in_float32(loss, second):
    assert loss(jnp.asarray(LOGITS, jnp.bfloat16), second).dtype == jnp.float32


def test_importing_the_pure_functions_loads_nothing_heavy():
    program = "import sys, jaxrec.losses, jaxrec.metrics, jaxrec.sampling; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "jax" in loaded
    assert not {"flax", "pandas", "gensim", "sklearn", "absl.flags"} & set(loaded)


def test_an_infinite_logit_costs_nothing_if_right_and_everything_if_wrong():
    logits = np.array([-np.inf, 0, np.inf])
    value, grad = jax.value_and_grad(losses.logistic_nll)(logits, np.array([0, 1, 1]))
    assert value == pytest.approx(np.log(2)) and grad.tolist() == [0, -0.5, 0]
    assert losses.logistic_nll(logits, np.array([1, 1, 1])) == np.inf


def test_the_full_covariance_kl_is_the_integral_and_holds_the_diagonal_one():
    rng = np.random.default_rng(1)
    (mean, log_var, prior_mean), factors = rng.normal(size=(3, 4, 3)), rng.normal(size=(4, 3, 6))
    covariances = factors @ factors.mT
    # The log of the ratio is quadratic, so two Gauss-Hermite points on each axis are exact.
    corners = np.array(list(itertools.product([-1, 1], repeat=3)))
    for row, ours in enumerate(losses.full_gaussian_kl(mean, log_var, prior_mean, covariances)):
        q = stats.multivariate_normal(mean[row], np.diag(np.exp(log_var[row])))
        p = stats.multivariate_normal(prior_mean[row], covariances[row])
        points = mean[row] + np.exp(log_var[row] / 2) * corners
        assert_allclose(ours, np.mean(q.logpdf(points) - p.logpdf(points)), rtol=1e-4)

    variances = np.array([0.5, 1, 3])
    full = jax.grad(lambda x: losses.full_gaussian_kl(mean, x, 1.0, np.diag(variances)).sum())
    diagonal = jax.grad(lambda x: losses.gaussian_kl(mean, x, 1.0, np.log(variances)).sum())
    assert_allclose(full(log_var), diagonal(log_var), rtol=1e-4, atol=1e-6)
