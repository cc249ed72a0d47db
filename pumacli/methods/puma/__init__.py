"""PUMA (Perini, Vercruyssen and Davis, KDD 2023).

An autoencoder's error is Platt-scaled, and pooled by a rank-weighted noisy-OR. It is trained on the reconstruction of
unlabeled bags (Lu) plus the likelihood of flagged bags and reliable negatives (Lp). The paper's experiments are the
settings `pooling`, `negatives` and `trim`. `model.py` and `losses.py` have its equations, and `training.py` its loop.

Departures, also under `--preset paper`:

- The slope is learned as its logarithm, since a negative one would turn the scores upside down.
- Each batch estimates the whole loss, so that the balance of Lu and Lp ignores the batch size.
- Thresholds come from held-out scores, since 0.5 does not carry over between bag sizes.

By default, Lu is also averaged over the features, so that the balance ignores the table's width. The other differences
between `DEFAULTS` and `PAPER` in `training.py` make it more accurate and quicker.
"""
