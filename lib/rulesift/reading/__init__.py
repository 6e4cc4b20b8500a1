"""Files and tables to baskets or labelled rows."""
