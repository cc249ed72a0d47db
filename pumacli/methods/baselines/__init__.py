"""The methods that the two papers compare themselves with.

`--preset paper` takes `iae` and `rf` from the PUMA paper; `upu` and `nnpu` from the code of Kiryo et al. 2017, without
batch normalisation; and `pan`, `pubn` and `two-models` from their authors' code, which for `pubn` varies tau with the
data set. Departures from the papers:

- Networks and logistic models reduce wide tables to 48 principal components, and a propensity sees all of them. The
  logistic models and `pusb` sample 20,000 rows.
- `iae` has PUMA's network and reliable negatives, and its error has a learned slope inside the smoothed AUC.
- `rf` draws at most 10,000 rows for each tree.
- `cif` and `puif` are fitted by L-BFGS with a positive slope, so both rank rows as the forest does.
- `pu-skc`, `lsdd` and `dsdd` have at most 300 kernel centres, on each bag's minima and maxima, and rounded hinges with
  L-BFGS in place of quadratic programs. `lsdd` drops a constant factor.
- `pumil` takes its bag weights from the last round's scores, with no evolutionary search.
- `pubn` takes the rows marked healthy as biased negatives, and with none is PUbN/N. Rows are drawn by their weights.
- `pusb` has at most 300 Gaussian bumps, and calls its top share positive through the threshold.
- `pan` uses the prior only to calibrate. Its logarithms are exact, where its authors put 0.01 inside both.
- `genpu` has the non-saturating loss for its generators, and weighs all terms alike.
- `joint` has an L2 penalty, and runs L-BFGS from a logistic fit of the labels.
- `ecod` freezes its distributions, at most 4,096 values for each feature, so a score ignores the rest of its batch.
"""
