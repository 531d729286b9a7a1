"""One reader or writer for each image format. Each is imported only when a file needs it."""
