"""Compare's views that read the aligned images, each with its own controls."""
