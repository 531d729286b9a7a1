"""Learn the words by which a collection's index files descriptors: python -m models.vocabulary"""

import numpy as np
import safetensors.numpy

from models.materials import gather
from napari_craquelure.collection.signature import describe
from napari_craquelure.collection.vocabulary import BITS, PARTS, SHIPPED_VOCABULARY, WORDS, faiss
from napari_craquelure.features.network import DESCRIPTOR_SIZE
from napari_craquelure.features.symmetry import FIELD, channel_order
from napari_craquelure.imaging.image import Image


def main() -> None:
    rng = np.random.default_rng(0)
    materials = gather(None, 6, rng)
    pictures = [paint[..., :3].copy() for paint in materials.pictures + materials.brushwork + materials.prints]
    found = np.vstack([describe(Image((one,), rgb=True), {1: 500, 3: 200, 5: 60}).descriptors for one in pictures])
    posed = np.vstack([found[:, channel_order(symmetry, DESCRIPTOR_SIZE)] for symmetry in range(FIELD)])
    index = faiss.index_factory(DESCRIPTOR_SIZE, f"IVF{WORDS},PQ{PARTS}x{BITS}np")
    index.train(rng.permutation(posed)[:200_000])
    words = index.quantizer.reconstruct_n(0, index.nlist).astype(np.float16)
    remainders = faiss.vector_to_array(index.pq.centroids)
    safetensors.numpy.save_file({"words": words, "remainders": remainders}, SHIPPED_VOCABULARY)


if __name__ == "__main__":
    main()
