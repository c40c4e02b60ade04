"""A file for each command, or group of commands. `cli.catalog` names their functions."""
