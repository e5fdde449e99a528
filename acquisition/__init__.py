"""Drives the rig and writes the run folder."""
