"""Images drawn from other images: warps, mosaics, overlays and figures."""
