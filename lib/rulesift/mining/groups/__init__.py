"""--by: small groups share tasks, and a large one is distributed like a log of its own."""
