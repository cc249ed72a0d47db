"""VAE-PU (Na et al., CIKM 2020) and its one-class extension (Wawrzenczyk and Mielniczuk, ECAI 2023)."""
