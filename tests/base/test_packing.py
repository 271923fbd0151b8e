import numpy as np
import pytest

from jaxrec.base.packing import packed, rounded, unpacked


@pytest.mark.parametrize("shape", [(2000, 40), (40, 2000)])
@pytest.mark.parametrize("bits", [8, 16])
def test_a_rounded_table_is_near_the_original_and_packs_small(shape, bits):
    table = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    table[:1, :] = table[:, :1] = 0
    coarse = rounded(table, bits)
    assert 0 < np.abs(coarse - table).max() <= np.abs(table).max() / (2 ** (bits - 1) - 1)
    parts = packed({"table": coarse})
    assert sum(part.nbytes for part in parts.values()) < table.nbytes * (bits + 1) / 32
    assert np.array_equal(unpacked(parts)["table"], coarse)


def test_packing_loses_nothing():
    rng = np.random.default_rng(0)
    half_rounded = rng.normal(size=(2000, 40)).astype(np.float32)
    half_rounded[:1000] = 1
    arrays = {
        "plain": half_rounded,
        "narrow": rng.integers(0, 2**16, 10**5, np.int32),
        "wide": rng.integers(0, 2**17, 10**5, np.int32),
        "negative": rng.integers(-1, 9, 10**5, np.int32),
    }
    back = unpacked(packed(arrays))
    assert back.keys() == arrays.keys()
    for name, array in arrays.items():
        assert back[name].dtype == array.dtype and np.array_equal(back[name], array)
