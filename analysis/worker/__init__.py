"""Analyses fields: live beside the camera, in a batch, or on a cluster."""
