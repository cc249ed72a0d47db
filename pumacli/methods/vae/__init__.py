"""VAE-PU (Na et al., CIKM 2020) and its one-class extension (Wawrzenczyk and Mielniczuk, ECAI 2023).

The VAE has a code h_y for the class, and a code h_o for being observed. The classifier is g.
`plain.py` has the schedule of VAE-PU, `occ.py` the published one-class loop, and `additions.py` ours.

Departures, also under `--preset paper`:

- The prior is given or estimated. With `patience`, cycles stop on recall squared over the share called positive, on
  held-out labels. The authors use true labels for both.
- For less noise, a batch holds at least a fifth labelled rows, and with picks, risk terms that cancel are left out.
- g learns from batches in each cycle. The authors take one step a cycle, on all rows at once.
- To save time, a generated row's h_o comes from the nearest unlabeled row in a batch, and not of all.
- `ocsvm` has nu 0.1 and scikit-learn's gamma, which follows the data's scale, on at most 2,000 rows. The authors fix nu
  at 0.004 and gamma at 0.1.

Departures of the defaults:

- 48 principal components of the features' inverse hyperbolic sines, so that no long tail rules a distance. At most
  20,000 rows, smaller networks, fewer steps, and a learned decoder variance.
- The one-class model reads h_y. g starts anew, since it has learned to spot generated rows. It learns with noise on its
  inputs, which moves its boundary to a gap, and makes the later picks; `repick=generator` cycles as the slides do.
- One run finds a good or a bad split by chance. So three VAEs each give three first picks, by the one-class model and
  by two distances to generated rows, and the g with the lowest final risk is kept.
- On a series, the features are monitors and g is linear: see `methods/monitored.py`.
"""
