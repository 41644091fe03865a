#include "storage/scratch_folder.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "common/error.h"
#include "common/text.h"

namespace headrace {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = "headrace-scratch-";

int open_folder(const fs::path& path) {
  return open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

bool try_lock(const Descriptor& folder) { return flock(folder.get(), LOCK_EX | LOCK_NB) == 0; }

// It has another name until it is locked, or a sweep could take it for an abandoned one.
fs::path unlocked_name(const fs::path& path) { return path.parent_path() / ("." + path.filename().string()); }

int make_folder(const fs::path& path) { return mkdir(path.c_str(), S_IRWXU) == 0 ? open_folder(path) : -1; }

void sweep(const fs::path& parent) {
  std::error_code failure, ignored;
  for (fs::directory_iterator entry(parent, failure), end; !failure && entry != end;
       entry.increment(failure)) {
    if (!entry->path().filename().string().starts_with(kPrefix)) continue;
    const Descriptor folder(open_folder(entry->path()));
    struct stat status{};
    if (fstat(folder.get(), &status) == 0 && status.st_uid == geteuid() && try_lock(folder)) {
      fs::remove_all(entry->path(), ignored);
    }
  }
}

}  // namespace

ScratchFolder::ScratchFolder()
    : path_(fs::temp_directory_path() / fmt::format("{}{}", kPrefix, random_uuid())),
      lock_(make_folder(unlocked_name(path_))) {
  if (!try_lock(lock_)) throw io_error(fmt::format("Cannot make the scratch folder {}.", path_.string()));
  fs::rename(unlocked_name(path_), path_);
  sweeper_ = std::jthread(sweep, path_.parent_path());
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace headrace
