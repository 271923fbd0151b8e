import itertools

import jax.numpy as jnp
import numpy as np
import optax
import pytest
from pandas.testing import assert_frame_equal
from scipy import sparse

import jaxrec
from jaxrec.base.model import TrainingData
from jaxrec.base.records import best_of
from jaxrec.blocks import user_blocks
from jaxrec.training.loop import train
from jaxrec.training.run import Run

EXAMPLES = TrainingData(jaxrec.read(sparse.csr_array(np.eye(7))))
SMALL = {"hidden": 16, "latent": 4, "batch_size": 70}


class Climber(jaxrec.GradientModel):
    """Raises each user's parameter whenever that user is in a batch."""

    def init(self, key, examples):
        return jnp.zeros(examples.likes.shape[0])

    def batches(self, examples, rng):
        return user_blocks(examples.likes, 3)

    def steps_per_epoch(self, examples):
        return 3

    def score(self, state, query, key):
        return query.history.dense

    def loss(self, params, batch, key, step):
        return -jnp.sum(params[batch.numbers] * batch.mask)


def trained(model, steps):
    return train(model, EXAMPLES, steps, Run()).params


def test_the_ragged_last_block_trains_and_no_extra_step_is_taken():
    assert (trained(Climber(), 2) > 0).tolist() == [True] * 6 + [False]
    assert (trained(Climber(), 3) > 0).all()


def test_stops_when_patience_runs_out_after_the_best_score():
    scores = iter([0.1, 0.3, 0.2, 0.4, 0.4, 0.1, 0.9])
    model = Climber(validate_every=4, patience=2)
    params, steps, curve = train(model, EXAMPLES, 100, Run(), lambda _: next(scores))
    assert [point.step for point in curve] == [4, 8, 12, 16, 20, 24]
    assert best_of(curve).step == steps == 16
    assert np.array_equal(params, trained(model, 16))


def test_averaging_weighs_each_step_by_its_age():
    path = np.array([trained(Climber(), steps) for steps in range(1, 6)])
    expected = np.average(path, axis=0, weights=0.7 ** np.arange(5)[::-1])
    np.testing.assert_allclose(trained(Climber(averaging=0.7), 5), expected, rtol=1e-5)


@pytest.mark.parametrize("name", ["jova_hinge", "mult_vae", "vae_hprior"])
def test_the_step_compiles_once_over_ragged_epochs(name, reviews, compilations):
    data = jaxrec.read(reviews[reviews.user != "u0"])  # 299 users do not fill five blocks
    fitted = jaxrec.fit(data, name, epochs=7, validation=0, **SMALL)
    assert fitted.training.steps == 7 * 5 and not fitted.training.curve
    assert compilations.count("jit(advance)") == 1


def test_the_final_model_is_trained_on_all_rows_for_the_best_length(reviews):
    options = {**SMALL, "validate_every": 5, "patience": 2, "learning_rate": 0.03}
    stopped = jaxrec.fit(reviews, "mult_vae", **options)
    steps = stopped.training.steps
    assert steps == best_of(stopped.training.curve).step < stopped.training.curve[-1].step
    direct = jaxrec.fit(reviews, "mult_vae", epochs=steps // 5, validation=0, **options)
    assert_frame_equal(stopped.recommend(), direct.recommend(), check_exact=True)


def test_a_budget_ends_training_early(reviews, caplog):
    fitted = jaxrec.fit(
        reviews, "mult_vae", steps=10**6, budget=2.5, clock=itertools.count().__next__, **SMALL
    )
    assert fitted.training.steps == 30 and "budget ran out" in caplog.text


def test_a_last_step_that_overflows_is_not_saved(reviews, tmp_path):
    with pytest.raises(jaxrec.InputError, match="not finite"):
        jaxrec.fit(reviews, "mult_vae", steps=1, learning_rate=1e39, out=tmp_path / "m", **SMALL)
    assert not (tmp_path / "m").exists()


def test_a_failed_fit_leaves_a_folder_that_the_user_made(reviews, tmp_path):
    (out := tmp_path / "private").mkdir(mode=0o700)
    with pytest.raises(jaxrec.InputError, match="Review text is needed"):
        jaxrec.fit(reviews.drop(columns="review"), "text_knn", out=out)
    assert out.stat().st_mode & 0o777 == 0o700 and not any(out.iterdir())


def test_divergence_is_an_error_with_advice(reviews):
    with pytest.raises(jaxrec.InputError, match="learning_rate below"):
        jaxrec.fit(reviews, "mult_vae", validation=0, learning_rate=1e6, **SMALL)


def test_the_callback_gets_terms_that_add_up_and_each_validation_score(reviews):
    calls = []
    fitted = jaxrec.fit(
        reviews, "jova_hinge", epochs=7, callback=lambda *call: calls.append(call), **SMALL
    )
    steps = [step for step, _ in calls]
    assert steps == sorted(set(steps)) and steps[-1] == 35 + fitted.training.steps
    scores = {
        step: metrics.pop("validation_ndcg@100") for step, metrics in calls if len(metrics) == 7
    }
    assert scores == {point.step: point.score for point in fitted.training.curve}
    for _, metrics in calls:
        assert metrics.keys() == {"loss", "user_nll", "user_kl", "item_nll", "item_kl", "hinge"}
        assert metrics.pop("loss") == pytest.approx(sum(metrics.values()), rel=1e-5)


@pytest.mark.parametrize(
    ("optimizer", "expected"),
    [
        (optax.sgd(0.5), 0.5),
        (optax.chain(optax.add_decayed_weights(1.0), optax.sgd(0.5)), 0.125),
        (optax.polyak_sgd(f_min=-3, max_learning_rate=9), 1),
    ],
)
def test_any_optax_optimiser_takes_the_steps(optimizer, expected):
    # The first user is in the first of three steps only.
    state = jaxrec.fit(EXAMPLES.interactions, Climber(), steps=3, optimizer=optimizer).state
    assert state[0] == pytest.approx(expected)
