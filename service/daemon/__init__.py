"""The three processes, and what keeps runs moving between them."""
