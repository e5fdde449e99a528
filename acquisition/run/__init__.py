"""Takes a chip from request to stored plate."""
