#include "delta/time_travel.h"

#include <algorithm>

#include <arrow/api.h>
#include <fmt/format.h>

#include "common/arrow_status.h"
#include "functions/cast.h"

namespace headrace::delta {
namespace {

Instant parse_time(const std::string& text, const Settings& settings) {
  const ArrayPtr time = cast(unwrap(arrow::MakeArrayFromScalar(arrow::StringScalar(text), 1)),
                             TypeId::kString, TypeId::kTimestamp, CastMode::kTry, settings);
  if (time->IsNull(0)) {
    throw analysis_error(
        "DELTA_TIMESTAMP_INVALID",
        fmt::format("The provided timestamp ({}) cannot be converted to a valid timestamp.", text));
  }
  return Instant(
      std::chrono::floor<Millis>(Micros(static_cast<const arrow::TimestampArray&>(*time).Value(0))));
}

// The first commit at or after `time`.
std::pair<Version, Instant> find_commit(const std::map<Version, Instant>& times, Instant time,
                                        const std::string& text) {
  const auto commit = std::ranges::find_if(times, [&](const auto& entry) { return entry.second >= time; });
  if (commit == times.end()) {
    throw analysis_error(
        "DELTA_TIMESTAMP_GREATER_THAN_COMMIT",
        fmt::format("The provided timestamp ({}) is after the latest version available to this table.",
                    text));
  }
  return *commit;
}

}  // namespace

Version last_version_until(const Log& log, const std::string& time, const Settings& settings) {
  const auto times = log.commit_times();
  const Instant wanted = parse_time(time, settings);
  const auto [version, committed] = find_commit(times, wanted, time);
  if (committed == wanted) return version;
  if (version == times.begin()->first) {
    throw analysis_error(
        "DELTA_TIMESTAMP_EARLIER_THAN_COMMIT_RETENTION",
        fmt::format("The provided timestamp ({}) is before the earliest version available to this table.",
                    time));
  }
  return version - 1;
}

Version first_version_since(const Log& log, const std::string& time, const Settings& settings) {
  return find_commit(log.commit_times(), parse_time(time, settings), time).first;
}

}  // namespace headrace::delta
