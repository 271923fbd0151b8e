"""What each column and each cell means. Only this layer guesses that, and only it parses a cell."""
