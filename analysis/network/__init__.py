"""The worm network: its architecture, its file format, and inference."""
