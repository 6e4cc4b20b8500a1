"""Files, catalog tables and frames, opened as columns and rows."""
