import json

import pins
import pytest

PINNED = json.loads(pins.FILE.read_text())


@pytest.mark.parametrize("case", pins.CASES)
def test_a_seeded_run_gives_what_it_gave(case):
    pins.start(case, "out")
    for name, found in pins.finish(case, "out").items():
        expected = PINNED[case][name]
        assert found == expected or found == pytest.approx(expected, rel=1e-6, abs=1e-9, nan_ok=True), (
            "see scripts/renew-pins"
        )
