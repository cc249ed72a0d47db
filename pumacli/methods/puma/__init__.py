"""PUMA (Perini, Vercruyssen and Davis, KDD 2023)."""
