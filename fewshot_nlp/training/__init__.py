"""The loop, evaluation and the run folder."""
