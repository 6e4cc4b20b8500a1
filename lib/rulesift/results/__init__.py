"""Publishing and opening a result folder."""
