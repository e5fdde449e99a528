"""What spans runs: the index, tokens, studies and choices."""
