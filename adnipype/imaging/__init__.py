"""Volumes in, volumes and measures out."""
