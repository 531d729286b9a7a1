"""Hand an examination on: as layers, as a web page and as a dossier."""
