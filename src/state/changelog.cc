#include "state/changelog.h"

#include <arrow/io/interfaces.h>

#include "common/arrow_status.h"
#include "common/bytes.h"

namespace headrace {
namespace {

// The file is this, the header's size in 32 bits, the sealed header, and then the sections' records.
constexpr std::string_view kMagic = "HRCL";
constexpr int64_t kPreambleBytes = 8;

class ChangelogReader {
 public:
  ChangelogReader(Storage& storage, const std::string& path) : path_(path) {
    const std::optional<FileInfo> info = storage.stat(path);
    if (!info) throw damaged_file(path, "it is missing.");
    size_ = info->size;
    file_ = storage.open(path);
    const std::string preamble = next(kPreambleBytes);
    if (!preamble.starts_with(kMagic)) throw damaged_file(path, "it is not a changelog.");
    header_ = unseal(next(load<uint32_t>(&preamble[kMagic.size()])), path);
    int64_t expected = position_;
    for (const Json& section : header_.at("sections")) expected += section.at("size").get<int64_t>();
    if (expected != size_) throw damaged_file(path, "its size is not the one that its header gives.");
  }

  const Json& header() const { return header_; }

  std::string next(int64_t size) {
    if (size > size_ - position_) throw damaged_file(path_, "it is cut short.");
    std::string bytes(size, '\0');
    position_ += unwrap(file_->ReadAt(position_, size, bytes.data()));
    return bytes;
  }

 private:
  const std::string& path_;
  std::shared_ptr<arrow::io::RandomAccessFile> file_;
  int64_t size_ = 0;
  int64_t position_ = 0;
  Json header_;
};

}  // namespace

int64_t write_changelog(Storage& storage, const std::string& path, const ChangelogHeader& header,
                        const std::vector<ChangelogSection>& sections) {
  Json index = Json::array();
  for (const ChangelogSection& section : sections) {
    index.push_back({{"firstSlot", section.first_slot},
                     {"lastSlot", section.last_slot},
                     {"size", section.records.size()},
                     {"checksum", checksum(section.records)}});
  }
  const std::string sealed = seal({{"previous", header.previous ? Json(header.previous->name()) : Json()},
                                   {"timestampMs", epoch_millis(header.time)},
                                   {"nextWatermarkMs", epoch_millis(header.next_watermark)},
                                   {"tables", summaries_to_json(header.tables)},
                                   {"sections", std::move(index)}});
  std::string head(kMagic);
  append_raw(head, static_cast<uint32_t>(sealed.size()));
  head += sealed;

  const std::shared_ptr<arrow::io::OutputStream> file = storage.create(path);
  check(file->Write(head));
  int64_t size = std::ssize(head);
  for (const ChangelogSection& section : sections) {
    check(file->Write(section.records));
    size += std::ssize(section.records);
  }
  check(file->Close());
  return size;
}

ChangelogHeader read_changelog_header(Storage& storage, const std::string& path) {
  const ChangelogReader reader(storage, path);
  const Json& json = reader.header();
  const Json& previous = json.at("previous");
  return {previous.is_null() ? std::nullopt : StateVersion::parse(previous.get<std::string>()),
          Instant(Millis(json.at("timestampMs").get<int64_t>())),
          Instant(Millis(json.at("nextWatermarkMs").get<int64_t>())), summaries_from_json(json.at("tables"))};
}

std::vector<ChangelogSection> read_changelog_sections(Storage& storage, const std::string& path) {
  ChangelogReader reader(storage, path);
  std::vector<ChangelogSection> sections;
  for (const Json& section : reader.header().at("sections")) {
    sections.push_back({section.at("firstSlot"), section.at("lastSlot"), reader.next(section.at("size"))});
    if (checksum(sections.back().records) != section.at("checksum").get<std::string>()) {
      throw damaged_file(path, "a checksum does not match.");
    }
  }
  return sections;
}

}  // namespace headrace
