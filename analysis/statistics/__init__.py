"""From worms to well means, dose-response curves, EC10 and LOAEL."""
