"""Made-up files of the kinds that readers get wrong in silence."""

import csv
import json
from pathlib import Path

import pytest

CASES = Path(__file__).parent / "cases"
EXPECTED = list(csv.DictReader((CASES / "expected.csv").read_text().splitlines()))


@pytest.mark.parametrize("case", EXPECTED, ids=lambda case: case["file"])
def test_it_is_read_rightly_or_refused_for_the_right_reason(case, cli):
    status, out, err = cli("inspect", CASES / case["file"], "--json")
    if status:
        assert (
            status == 2
            and case["refusal_names"]
            and case["refusal_names"] in err.rpartition(case["file"])[2]
        )
    else:
        assert [str(json.loads(out)[n]) for n in ("users", "items", "liked")] == [
            case[n] for n in ("users", "items", "liked")
        ]
