"""Generated parts and rendered scenes, for the demo, tests and benchmarks."""
