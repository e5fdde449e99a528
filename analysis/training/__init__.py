"""Trains, adapts and evaluates the worm network."""
