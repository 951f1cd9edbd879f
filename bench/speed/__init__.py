"""The benchmarks of bench/run. Only `data` and `peers`, which run in the scratch environment, need any package."""
