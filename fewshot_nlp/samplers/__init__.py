"""Which episodes to train on."""
