"""How scorers are fitted. Each method is a module with `Settings`, `PAPER` and `fit(task, settings) -> Fit`."""
