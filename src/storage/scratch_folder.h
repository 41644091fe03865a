#pragma once

#include <filesystem>
#include <thread>

#include "storage/descriptor.h"

namespace headrace {

// A private folder under the system's temporary one, removed with its content when this goes.
// It also removes those that killed processes left behind, since one can hold a whole state store.
class ScratchFolder {
 public:
  ScratchFolder();
  ~ScratchFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  Descriptor lock_;  // shows other processes that the folder is in use
  std::jthread sweeper_;
};

}  // namespace headrace
