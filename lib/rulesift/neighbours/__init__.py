"""The exact search for nearest rows."""
