"""Tests that any model should pass, for your own pytest suite."""

import pytest

pytest.register_assert_rewrite("jaxrec.testing.contract")

from jaxrec.testing.contract import ModelContract  # noqa: E402

__all__ = ["ModelContract"]
