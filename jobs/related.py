"""`rulesift related` for spark-submit."""

from rulesift.commands.cli import launch

if __name__ == "__main__":
    launch("related")
