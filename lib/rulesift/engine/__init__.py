"""What every package needs from Spark, Arrow and numba, on classic Spark and Spark Connect alike."""
