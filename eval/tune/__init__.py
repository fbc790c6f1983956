"""`python -m eval.tune`: a search for each sampler's best settings, with Optuna."""
