# Builds, audits and publishes a release. By hand and not on a tag, it does all but publish.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

env:
  DOTNET_CLI_TELEMETRY_OPTOUT: 1
  # A recording of the US government, from whisper.cpp's samples.
  CLIP_URL: https://raw.githubusercontent.com/ggml-org/whisper.cpp/233fe1fc9/samples/jfk.wav
  CLIP_SHA256: 59dfb9a4acb36fe2a2affc14bacbee2920ff435cb13cc314a08c13f66ba7860e
  TEXT: >-
    And so my fellow Americans, ask not what your country can do for you,
    ask what you can do for your country.
  VAD: inputs/models/fsmn-vad/fsmn-vad.gguf
  SENSEVOICE: inputs/models/sensevoice/sensevoice-small-q8.gguf
  WHISPER: inputs/models/whisper-tiny

defaults:
  run:
    shell: bash

jobs:
  build:
    runs-on: ubuntu-24.04
    container: debian:12
    env:
      XDG_CACHE_HOME: /root/.cache # Wine refuses a folder that another user owns, as $HOME is here
    timeout-minutes: 180
    steps:
      - name: Install what the actions need
        run: |
          apt-get update
          apt-get install -y --no-install-recommends ca-certificates curl git
          git config --global --add safe.directory '*'
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - name: Build the archives and packages
        run: packaging/build-archives --cuda13
      - name: Compile with a newer toolkit
        run: CUDAARCHS=120-real packaging/build-kernels 13.2
      - name: Compare the tag with the version
        if: github.ref_type == 'tag'
        run: ls "dist/harken-${GITHUB_REF_NAME#v}-linux-x64.tar.gz"
      - name: Download the clip, and the models with the new program
        run: |
          curl --fail --location --create-dirs --output inputs/clip.wav "$CLIP_URL"
          echo "$CLIP_SHA256  inputs/clip.wav" | sha256sum --check
          mkdir unpacked
          tar -xf dist/*-linux-x64.tar.gz -C unpacked --strip-components 1
          HARKEN_HOME="$PWD/inputs" unpacked/harken models pull fsmn-vad sensevoice whisper-tiny
      - name: Audit and test
        run: >-
          packaging/check-archives --vad "$VAD"
          --case "$SENSEVOICE" inputs/clip.wav "$TEXT" --case "$WHISPER" inputs/clip.wav "$TEXT"
      - uses: actions/upload-artifact@v4
        with:
          name: linux
          if-no-files-found: error
          path: |
            dist/
            build-audit/audit.json
            inputs/clip.wav

  windows:
    needs: build
    runs-on: windows-2022
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/setup-dotnet@v4
        with:
          dotnet-version: "8.0.x"
      - uses: actions/download-artifact@v4
        with:
          name: linux
      - run: python -m pip install -r packaging/requirements.txt
      - name: Download the models with the new program and Windows' own certificates
        run: |
          python -m zipfile --extract dist/*-windows-x64.zip .
          mv harken-*-windows-x64 unpacked
          HARKEN_HOME="$GITHUB_WORKSPACE/inputs" unpacked/harken.exe models pull fsmn-vad sensevoice whisper-tiny
      - name: Audit
        run: >-
          python packaging/audit dist --report audit-windows.json --vad "$VAD"
          --case "$SENSEVOICE" inputs/clip.wav "$TEXT" --case "$WHISPER" inputs/clip.wav "$TEXT"
      # Wine cannot show that an untrusted certificate is refused, that long paths work within
      # Windows' limits, or that Visual Studio links the library. These tests do, here.
      # They also run the .NET example with each backend package, and the Python one with the wheel.
      - name: Test
        run: >-
          HARKEN_TEST_VAD="$VAD" HARKEN_TEST_MODEL="$WHISPER" HARKEN_TEST_CLIP=inputs/clip.wav
          HARKEN_TEST_TEXT="$TEXT" python -m pytest tests/packaging
      - uses: actions/upload-artifact@v4
        with:
          name: windows
          if-no-files-found: error
          path: audit-windows.json

  publish:
    needs: [build, windows]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    env:
      HAS_NUGET_KEY: ${{ secrets.NUGET_API_KEY != '' }}
      HAS_PYPI_KEY: ${{ secrets.PYPI_TOKEN != '' }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - name: Write the notes
        run: >-
          python3 packaging/release_notes.py build-audit/audit.json audit-windows.json |
          tee notes.md "$GITHUB_STEP_SUMMARY"
      - name: Publish
        if: github.ref_type == 'tag'
        env:
          GH_TOKEN: ${{ github.token }}
        run: >-
          gh release create "$GITHUB_REF_NAME" dist/* --verify-tag
          --title "Harken ${GITHUB_REF_NAME#v}" --notes-file notes.md
      - name: Publish the NuGet packages, if the owner has supplied a key
        if: github.ref_type == 'tag' && env.HAS_NUGET_KEY == 'true'
        env:
          KEY: ${{ secrets.NUGET_API_KEY }}
          SOURCE: ${{ vars.NUGET_SOURCE }}
        run: >-
          dotnet nuget push 'dist/*.nupkg' --api-key "$KEY" --skip-duplicate
          --source "${SOURCE:?set the variable NUGET_SOURCE to the address of the feed}"
      - name: Publish the wheels, if the owner has supplied a key
        if: github.ref_type == 'tag' && env.HAS_PYPI_KEY == 'true'
        env:
          TWINE_USERNAME: __token__
          TWINE_PASSWORD: ${{ secrets.PYPI_TOKEN }}
        run: pipx run twine upload --non-interactive dist/*.whl
