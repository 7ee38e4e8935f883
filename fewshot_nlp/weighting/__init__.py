"""How the tasks of a batch make one update."""
