"""Runs Bromide beside Halide's autoschedulers, torch.compile and JAX: see bench/compare.py."""
