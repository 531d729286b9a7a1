"""An examination as a folder for a browser: a page, IIIF tiles and a IIIF manifest."""
