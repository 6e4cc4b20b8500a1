"""The RBOS paper's experiment: samplers compared by the G-mean of a classifier."""
