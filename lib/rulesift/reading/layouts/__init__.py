"""From a source's rows to blocks of baskets, for each way in which a log is laid out."""
