"""k-median and facility location on one weighted set. Start reading at `instance`."""
