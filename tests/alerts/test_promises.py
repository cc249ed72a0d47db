"""What holds of any machine's life."""

from functools import cache

import pytest
from lives import PROMISES, Life

life_of = cache(Life)


@pytest.mark.parametrize("promise", PROMISES)
def test_a_promise_holds_in_random_lives(promise):
    checks = [(seed, holds, what) for seed in range(20) for holds, what in promise(life_of(seed))]
    assert len(checks) >= 5 and not [check for check in checks if not check[1]]
