"""Many runs to an answer: comparisons, recipes and tuning."""
