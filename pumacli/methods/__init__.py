"""How scorers are fitted. Each method is a module with `DEFAULTS`, `PAPER` and `fit(task, settings) -> Fit`."""
