name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - os: ubuntu-24.04
            programs: .
          - os: macos-15
            platform: macos
            programs: .
          # The programs with cases use GCC's attributes, so MSVC builds only the others.
          - os: windows-2022
            platform: windows
            programs: "^(compatibility|cpp_example|examples::(fountain|rollback)|lab::program)"
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    env:
      CMAKE_BUILD_PARALLEL_LEVEL: 3
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable --no-self-update && rustup default stable

      - name: Rust tests
        if: runner.os == 'Linux'
        run: cargo test --locked --lib --test model

      - name: C and C++ tests
        run: |
          cmake -S c_tests -B build -DTESSERA_CARGO_TARGET_DIR="$PWD/target" \
              -DTESSERA_TESTS='${{ matrix.programs }}' -DTESSERA_TESTS_PLATFORM='${{ matrix.platform }}'
          cmake --build build --config Debug
          cat build/not-run.txt
          ctest --test-dir build -C Debug --parallel 3 --output-on-failure --no-tests=error

      - name: C tests with clang-cl
        if: runner.os == 'Windows'
        run: |
          cmake -S c_tests -B clang-cl -T ClangCL -DTESSERA_CARGO_TARGET_DIR="$PWD/target" \
              -DTESSERA_TESTS_CXX=OFF -DTESSERA_TESTS_PLATFORM=windows
          cmake --build clang-cl --config Debug
          ctest --test-dir clang-cl -C Debug --parallel 3 --output-on-failure --no-tests=error

      - name: Make the archive, and run a program against it
        run: |
          mkdir unpacked
          tar -xzf "$(scripts/package)" -C unpacked --strip-components 1
          cmake -S .ci/fixtures/consumer/c_only -B consumer -DCMAKE_PREFIX_PATH="$PWD/unpacked" \
              -DCMAKE_RUNTIME_OUTPUT_DIRECTORY="$PWD/programs/\$<0:>"
          cmake --build consumer --config Release
          programs/c_program
          programs/c_shared

      - uses: actions/upload-artifact@v4
        with:
          name: tessera-${{ runner.os }}-${{ runner.arch }}
          path: target/archive/*.tar.gz
          if-no-files-found: error
