"""Support and queries to class scores."""
