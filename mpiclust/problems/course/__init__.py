"""The parts of a run that all problems share. `problems.base` puts them in order."""
