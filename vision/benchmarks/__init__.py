"""The image benchmarks."""
