"""Lists to act on, each a view of the sound rules and the log."""
