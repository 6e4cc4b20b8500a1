"""Our method: the rules that beat chance, and the few of them that repeat no other."""
