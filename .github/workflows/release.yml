name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  tests:
    uses: ./.github/workflows/tests.yml

  build:
    needs: tests
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - name: Add this repository's links, under the names that napari hub looks for
        run: |
          home="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
          cat >> pyproject.toml <<END

          [project.urls]
          "Source Code" = "$home"
          "Bug Tracker" = "$home/issues"
          "User Support" = "$home/issues"
          "Documentation" = "$home#manual"
          END
      - run: pipx run build
      - name: Check that the tag is the package's version
        run: test -f "dist/napari_craquelure-${GITHUB_REF_NAME#v}.tar.gz"
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist

  publish:
    needs: build
    runs-on: ubuntu-latest
    environment: pypi
    permissions:
      id-token: write # PyPI's trusted publishing
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist
      - uses: pypa/gh-action-pypi-publish@release/v1
