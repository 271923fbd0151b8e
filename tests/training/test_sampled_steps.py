"""Sampled steps against exact ones, and the public sampled losses against their definitions."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import jaxrec
from jaxrec import losses
from jaxrec.base.model import side_features
from jaxrec.blocks import Nonzeros
from jaxrec.models.vae import likelihoods
from jaxrec.side import SideFeatures
from jaxrec.training.sampled import ColumnSampler, SampledNonzeros
from jaxrec.training.steps import objective
from jaxrec.training.tables import adagrad, gathered, joined, separated

KEY = jax.random.key(0)
LOSSES = {
    "multinomial": (losses.sampled_multinomial_nll, losses.multinomial_nll),
    "logistic": (losses.sampled_logistic_nll, losses.logistic_nll),
}


def close(left, right):
    jax.tree.map(lambda a, b: assert_allclose(a, b, rtol=2e-4, atol=2e-5), left, right)


@pytest.mark.parametrize("likelihood", LOSSES)
def test_a_public_loss_and_its_gradient_are_exact_when_every_column_is_drawn(likelihood):
    (sampled, exact), rng = LOSSES[likelihood], np.random.default_rng(0)
    logits, counts, where = rng.normal(size=(4, 9)), rng.random((4, 9)) < 0.3, np.arange(9) < 7
    close(
        jax.value_and_grad(lambda x: sampled(x, counts, 1.0, where=where).sum())(logits),
        jax.value_and_grad(lambda x: exact(x, counts, where=where).sum())(logits),
    )


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("mult_vae", {}),
        ("vae_hprior", {"text_width": 8}),
        ("jova_hinge", {}),
        ("jova_hinge", {"likelihood": "multinomial", "hidden": ()}),
    ],
)
def test_a_step_and_its_gradient_are_exact_when_every_column_is_drawn(split, name, options):
    model = jaxrec.configure(name, {"hidden": 6, "latent": 4, "sampled_items": 10**4} | options)
    data = jaxrec.TrainingData(split[0], side_features(model, split[0], SideFeatures()))
    exact, batch = (
        model.replace(sampled_items=0),
        next(model.batches(data, np.random.default_rng(0))),
    )

    def unsampled(part):
        if not isinstance(part, SampledNonzeros):
            return part
        return Nonzeros(part.rows, part.columns, part.values, part.shape)

    def by_rows(params, batch):
        rest, tables = separated(params, model.tables)
        tables = {p: table.T if "output/kernel" in p else table for p, table in tables.items()}
        params = joined(rest, gathered(tables, model.table_rows(batch)))
        return objective(model, params, batch, KEY, 0)[0]

    def whole(params, batch):
        batch = jax.tree.map(unsampled, batch, is_leaf=lambda part: isinstance(part, Nonzeros))
        return objective(exact, params, batch, KEY, 0)[0]

    params = exact.init(KEY, data)
    close(*(jax.jit(jax.value_and_grad(loss))(params, batch) for loss in (by_rows, whole)))


@pytest.mark.parametrize("likelihood", LOSSES)
def test_a_step_on_a_real_sample_gives_the_public_loss(likelihood):
    rng = np.random.default_rng(0)
    likes = sparse.csr_array(rng.random((6, 40)) < np.linspace(0, 0.4, 6)[:, None], dtype="f4")
    block = ColumnSampler.of(likes.sum(axis=0), 12, rng).beside(Nonzeros.of(likes, 6))
    features, vectors, bias = (rng.normal(size=size) for size in ((6, 3), (40, 3), 40))
    rows = likelihoods.OutputRows(block.columns, block.sample)
    output = gathered({"kernel": vectors, "bias": bias}, {"kernel": rows, "bias": rows})
    logits = likelihoods.sampled_logits(jnp.asarray(features), output, block, "float32")
    ours = likelihoods.sampled(likelihood, logits, block).nll
    inclusion = np.zeros(40)
    inclusion[block.sample] = block.inclusion
    drawn = (inclusion > 0) | (likes.toarray() > 0)
    close(
        ours,
        LOSSES[likelihood][0](features @ vectors.T + bias, likes.toarray(), inclusion, where=drawn),
    )


def test_columns_are_drawn_once_each_and_as_often_as_is_said():
    rng, counts = np.random.default_rng(0), np.array([0, 1, 2, 5, 9, 30, 80, 10**5] * 3)
    nothing = Nonzeros.on_host(sparse.csr_array((1, 24)), 1)
    samples = [ColumnSampler.of(counts, 9, rng).beside(nothing).sample for _ in range(3000)]
    assert {len(set(sample)) for sample in samples} == {9}
    said = ColumnSampler.of(counts, 9, rng).inclusion
    assert said.max() == 1 and said.min() > 0
    assert_allclose(np.bincount(np.ravel(samples)) / 3000, said, atol=0.03)


def test_row_updates_are_adagrads_and_touch_no_other_row():
    table, rows = jnp.arange(6.0), jnp.array([1, 4])
    oracle = optax.adagrad(0.1, initial_accumulator_value=0, eps=1e-7)
    ours, squares, theirs, state = table, jnp.zeros(6), table, oracle.init(table)
    for grads in (jnp.array([0.5, -2]), jnp.array([1.0, 0.3])):
        ours, squares = adagrad(ours, squares, rows, grads, 0.1)
        updates, state = oracle.update(jnp.zeros(6).at[rows].set(grads), state)
        theirs += updates
    close(ours, theirs)
    assert np.flatnonzero(ours != table).tolist() == [1, 4]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("jova_hinge", {"sampled_items": 64, "batch_size": 100}),
        ("sequence_vae", {"row_updates": True, "window": 12, "learning_rate": 0.01}),
    ],
)
@pytest.mark.slow
def test_sampled_steps_learn_and_their_model_is_saved(split, name, options, tmp_path):
    fitted = jaxrec.fit(split[0], name, steps=120, latent=8, out=tmp_path, **options)
    ours, popular = (
        each.evaluate(split[1])["ndcg@10"]
        for each in (jaxrec.load(tmp_path), jaxrec.fit(split[0], "popular"))
    )
    assert ours > 2 * popular and fitted.item_vectors().shape == (split[0].shape[1], 8)


def test_steps_are_sampled_by_size_unless_told_otherwise(split):
    large = jaxrec.TrainingData(jaxrec.read(sparse.eye_array(20_000, 30_000)))
    for name, size in [("mult_vae", 8192), ("jova_hinge", 4096)]:
        model = jaxrec.configure(name, {})
        assert (model.sized(large).sampled_items, model.sized(large).hidden) == (size, ())
        assert model.sized(jaxrec.TrainingData(split[0])).sampled_items == 0
        assert model.replace(hidden=600).sized(large).hidden == (600,)
        assert model.replace(sampled_items=0).sized(large).hidden != ()
    with pytest.raises(jaxrec.InputError, match="sampled_items=0"):
        jaxrec.fit(large.interactions, "mult_vae", steps=1, optimizer=optax.sgd(0.1))


def test_a_variant_with_its_own_decoder_is_trained_and_scored_through_it(split):
    class Cooled(jaxrec.MODELS["mult_vae"]):
        def decode(self, params, z):
            return 3 * super().decode(params, z)

    large = jaxrec.TrainingData(jaxrec.read(sparse.eye_array(20_000, 30_000)))
    assert Cooled().sized(large).sampled_items == 0
    fitted = jaxrec.fit(split[0], Cooled(hidden=(), latent=4), steps=3)
    lists = fitted.recommend("u17")
    close(fitted.scores("u17", lists["item"])[0], lists.score.to_numpy())


def test_a_repeated_row_adds_up_the_squares_of_its_gradients():
    table, squares = adagrad(jnp.zeros(2), jnp.zeros(2), jnp.array([1, 1]), jnp.array([3.0, 4]), 1)
    close(squares, jnp.array([0, 25.0]))
    close(table, jnp.array([0, -7 / 5]))
