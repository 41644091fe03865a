#pragma once

#include <functional>
#include <optional>
#include <string>

#include "delta/actions.h"
#include "storage/storage.h"

namespace headrace::delta {

// A checkpoint, a part of one or a sidecar: Parquet with one action a row.
Actions read_checkpoint(Storage& storage, const std::string& path);
// Its sidecars alone.
std::vector<std::string> read_sidecar_paths(Storage& storage, const std::string& path);

// The files that a checkpoint takes over from an earlier one, which write_checkpoint() wrote for the same
// protocol and metadata. They are decoded a batch at a time.
struct CarriedFiles {
  std::string checkpoint;
  int64_t count = 0;  // that it was written with
  std::function<bool(const std::string& uri, const std::optional<DeletionVector>&)> is_superseded;
  int64_t deleted_before = 0;  // older tombstones are dropped
};

struct CheckpointSize {
  int64_t actions = 0;
  int64_t files = 0;  // those of the actions that add or remove one
};

// The carried files come before those of `state`. Throws, having written nothing, if some are not there.
CheckpointSize write_checkpoint(Storage& storage, const std::string& path, const Actions& state,
                                const std::optional<CarriedFiles>& carried = std::nullopt);

}  // namespace headrace::delta
