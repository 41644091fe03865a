# The compiler, libraries and tools that Headrace is built and tested with. ./dev installs them.
name: headrace
channels:
  - conda-forge
dependencies:
  # Toolchain
  - gcc=15
  - gxx=15
  - cmake
  - ninja
  - ccache
  - mold
  - clang-tools=22
  - clangxx=22
  # Libraries
  - libarrow=24
  - libarrow-compute
  - libparquet
  - libgrpc
  - libprotobuf
  - libabseil
  - rocksdb
  - simdjson
  - nlohmann_json
  - fmt
  - re2
  - pcre2
  - spdlog
  - cli11
  - gtest
  - gmock
  - xxhash
  - tzdata
  # Python: the stock client, the independent Delta reader, tests and linters
  - python=3.12
  - pyspark=4.1.2
  - pyarrow
  - pandas<3
  - grpcio
  - grpcio-status
  - googleapis-common-protos
  - protobuf>=6.33
  - zstandard
  - deltalake
  - python-duckdb
  - pytest
  - ruff
  - mypy
