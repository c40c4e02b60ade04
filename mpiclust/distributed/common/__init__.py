"""The steps on the rows of all ranks that algorithms are made of."""
