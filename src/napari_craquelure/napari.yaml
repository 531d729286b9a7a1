name: napari-craquelure
display_name: Craquelure
categories: [Registration, Visualization, IO]
contributions:
  commands:
    - id: napari-craquelure.examination
      title: Examine a painting
      python_name: napari_craquelure.plugin.widgets.examination.dock:ExaminationWidget
    - id: napari-craquelure.register
      title: Register images
      python_name: napari_craquelure.plugin.widgets.register.dock:RegisterWidget
    - id: napari-craquelure.compare
      title: Compare images
      python_name: napari_craquelure.plugin.widgets.compare:CompareWidget
    - id: napari-craquelure.apply
      title: Apply a registration
      python_name: napari_craquelure.plugin.widgets.apply:ApplyWidget
    - id: napari-craquelure.mosaic
      title: Join plates into a mosaic
      python_name: napari_craquelure.plugin.widgets.mosaic:MosaicWidget
    - id: napari-craquelure.batch
      title: Register a batch of files
      python_name: napari_craquelure.plugin.widgets.batch:BatchWidget
    - id: napari-craquelure.collection
      title: Search a collection by image
      python_name: napari_craquelure.plugin.widgets.study.collection:CollectionWidget
    - id: napari-craquelure.prints
      title: Study woodcuts
      python_name: napari_craquelure.plugin.widgets.study.prints:PrintsWidget
    - id: napari-craquelure.silhouettes
      title: Classify by silhouette
      python_name: napari_craquelure.plugin.widgets.study.silhouettes:SilhouettesWidget
    - id: napari-craquelure.shape_model
      title: Fit a shape model
      python_name: napari_craquelure.plugin.widgets.study.shape_model:ShapeModelWidget
    - id: napari-craquelure.colour
      title: Transfer colours
      python_name: napari_craquelure.plugin.widgets.study.colour:ColourWidget
    - id: napari-craquelure.read
      title: Open an image, a cube, a volume or an examination
      python_name: napari_craquelure.plugin.files:get_reader
    - id: napari-craquelure.write
      title: Save an image at full resolution
      python_name: napari_craquelure.plugin.files:write_layer
    - id: napari-craquelure.sample
      title: Generated painting
      python_name: napari_craquelure.plugin.files:sample_layers
  widgets:
    - { command: napari-craquelure.examination, display_name: Examination }
    - { command: napari-craquelure.register, display_name: Register }
    - { command: napari-craquelure.compare, display_name: Compare }
    - { command: napari-craquelure.apply, display_name: Apply }
    - { command: napari-craquelure.mosaic, display_name: Mosaic }
    - { command: napari-craquelure.batch, display_name: Batch }
    - { command: napari-craquelure.collection, display_name: "Study: collection" }
    - { command: napari-craquelure.prints, display_name: "Study: prints" }
    - { command: napari-craquelure.silhouettes, display_name: "Study: silhouettes" }
    - { command: napari-craquelure.shape_model, display_name: "Study: shape model" }
    - { command: napari-craquelure.colour, display_name: "Study: colour" }
  menus:
    napari/layers/register:
      - command: napari-craquelure.examination
      - command: napari-craquelure.register
    napari/layers/visualize:
      - command: napari-craquelure.compare
    napari/layers/classify:
      - command: napari-craquelure.silhouettes
    napari/layers/segment:
      - command: napari-craquelure.shape_model
  readers:
    - command: napari-craquelure.read
      accepts_directories: true
      filename_patterns:
        ["*.tif", "*.tiff", "*.btf", "*.tf8", "*.png", "*.jpg", "*.jpeg", "*.jp2", "*.j2k", "*.jpx", "*.jpf", "*.webp",
         "*.bmp", "*.dcm", "*.dicom", "*.diconde", "*.hdr", "*.rpl", "*.raw", "*.img", "*.bil", "*.bip", "*.bsq",
         "*.dat", "*.hyspex", "*.zarr", "*.nii", "*.nii.gz", "*.nrrd", "*.mha", "*.mhd", "*.psd", "*.psb", "*.h5",
         "*.hdf5", "*.nxs", "*.dng", "*.cr2", "*.cr3", "*.nef", "*.arw", "*.orf", "*.rw2", "*.raf", "*.iiq", "*.3fr",
         "*.fff", "*.pef"]
  writers:
    - command: napari-craquelure.write
      display_name: Full resolution
      layer_types: [image]
      filename_extensions: [.tif, .tiff, .zarr, .png, .jpg, .jpeg, .hdr]
  sample_data:
    - command: napari-craquelure.sample
      key: generated_painting
      display_name: Generated painting (visible, infrared, UV, X-ray)
