#pragma once

#include <cstdint>

#include "plan/relation.h"

namespace headrace {

// A table whose rows change over time. A stream that joins it reads it again only when it has.
class VersionedTable : public Table {
 public:
  // The newest version. It differs from an earlier answer if the rows may have changed since.
  virtual int64_t version() const = 0;
};

}  // namespace headrace
