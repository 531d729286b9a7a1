"""Work on many images: batches, their reports, and mosaics."""
