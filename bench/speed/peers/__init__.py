"""The peers, each a program that `worker.serve` drives."""
