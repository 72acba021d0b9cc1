"""The papers' regressions: incomplete covariates are normal, and EM finds the exact maximum."""
