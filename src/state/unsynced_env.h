#pragma once

#include <memory>

namespace rocksdb {
class Env;
}

namespace headrace {

// RocksDB's usual environment, except that nothing is synced. Its folder is scratch, which no restart reads.
std::unique_ptr<rocksdb::Env> make_unsynced_env();

}  // namespace headrace
