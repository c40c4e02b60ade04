"""k-means: the parts of a Lloyd iteration, and the solver for coresets."""
