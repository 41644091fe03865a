find_package(RocksDB CONFIG REQUIRED)
find_library(XXHASH_LIBRARY xxhash REQUIRED)
target_link_libraries(headrace_state PRIVATE RocksDB::rocksdb-shared ${XXHASH_LIBRARY})
