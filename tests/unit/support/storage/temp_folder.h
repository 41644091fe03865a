#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "common/text.h"
#include "storage/path.h"

namespace headrace {

// A fresh folder on the real disk, removed with all in it when this goes.
class TempFolder {
 public:
  TempFolder() : path_(std::filesystem::temp_directory_path() / ("headrace-test-" + random_uuid())) {
    std::filesystem::create_directory(path_);
  }
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }
  std::string operator/(std::string_view name) const { return join_path(path_, name); }

 private:
  std::string path_;
};

}  // namespace headrace
