"""What holds of any machine's life."""

from lives import PROMISES, Life


def test_the_promises_hold_in_random_lives():
    lives = [Life(seed) for seed in range(8)]
    for promise in PROMISES:
        checks = [(seed, *check) for seed, life in enumerate(lives) for check in promise(life)]
        assert len(checks) >= 5 and not [check for check in checks if not check[1]], promise.__name__
