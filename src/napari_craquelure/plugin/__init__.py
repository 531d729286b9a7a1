"""All that knows napari and Qt: the docks, the windows that they open, and the reader and the writer."""
