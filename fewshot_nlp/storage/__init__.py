"""Atomic files, the cache, downloads and tensors on disk."""
