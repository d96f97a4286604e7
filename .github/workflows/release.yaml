# A tag such as v1.2.3 publishes the images, the chart and the archives, by the Makefile's own targets.
# The repository needs the variable IMAGE, which is the agent's image without a tag, and an environment
# "release" with the secrets REGISTRY_USERNAME and REGISTRY_PASSWORD.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

# No job has both the registry's password and a token that can write to the repository.
permissions: {}

concurrency:
  group: release

env:
  VERSION: ${{ github.ref_name }}
  IMAGE: ${{ vars.IMAGE }}

jobs:
  archives:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - name: Check the repository's settings
        run: ': "${IMAGE:?set the repository variable IMAGE, as in registry.example.com/team/numascout}"'
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: actions/setup-go@7a3fe6cf4cb3a834922a1244abfce67bcef6a0c5 # v6.2.0
        with:
          go-version: "1.26"
          check-latest: true
          # A release is built from source alone, not from what other workflows have cached.
          cache: false
      - run: make check-version
      - run: make dist chart BASE_URL="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$VERSION"
      - uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
        with:
          name: archives
          path: dist
          if-no-files-found: error
          retention-days: 7

  registry:
    needs: archives
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    environment: release
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: actions/setup-go@7a3fe6cf4cb3a834922a1244abfce67bcef6a0c5 # v6.2.0
        with:
          go-version: "1.26"
          check-latest: true
          cache: false
      - name: Build everything before anything is pushed
        run: make image chart
      - name: Log in to the registry
        env:
          REGISTRY_USERNAME: ${{ secrets.REGISTRY_USERNAME }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: printenv REGISTRY_PASSWORD | docker login --username "$REGISTRY_USERNAME" --password-stdin "${IMAGE%%/*}"
      - name: Push the images, and then the chart that names them
        run: make push push-chart

  release:
    needs: registry
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        with:
          name: archives
          path: dist
      - name: Publish the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          PRERELEASE: ${{ contains(github.ref_name, '-') }}
        run: |
          gh release create "$VERSION" dist/* --verify-tag --title "$VERSION" --prerelease="$PRERELEASE" \
            --notes "Read [the changelog]($GITHUB_SERVER_URL/$GH_REPO/blob/$VERSION/CHANGELOG.md) before you upgrade."
