"""The second stage: from a rough alignment to a fraction of a pixel, across bulges, joins and uneven scans."""
