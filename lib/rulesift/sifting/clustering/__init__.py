"""The paper's method: measures that agree form clusters, and each cluster names its best rules."""
