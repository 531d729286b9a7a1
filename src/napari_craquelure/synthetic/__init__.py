"""Generated paintings and prints with known truth, for the sample data, the tests and training."""
