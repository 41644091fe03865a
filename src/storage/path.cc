#include "storage/path.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <filesystem>

#include <fmt/format.h>

#include "common/error.h"
#include "common/text.h"

namespace headrace {
namespace {

bool is_alphanumeric(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; }

// What follows "file:" and its authority, or all of a location that has no scheme.
std::string_view without_scheme(std::string_view location) {
  const size_t colon = location.find(":/");
  const std::string_view scheme = location.substr(0, colon);
  const auto in_scheme = [](char c) { return is_alphanumeric(c) || c == '+' || c == '-' || c == '.'; };
  if (colon == std::string_view::npos || scheme.empty() || !std::ranges::all_of(scheme, in_scheme)) {
    return location;
  }
  if (!equals_ignoring_case(scheme, "file")) {
    throw unsupported(fmt::format("The file system \"{}\" of {}", scheme, location));
  }
  std::string_view rest = location.substr(colon + 1);
  if (rest.starts_with("//")) {
    const std::string_view host = rest.substr(2, rest.find('/', 2) - 2);
    if (!host.empty() && host != "localhost") {
      throw unsupported(fmt::format("The host \"{}\" in {}", host, location));
    }
    rest.remove_prefix(2 + host.size());
  }
  return rest.empty() ? "/" : rest;
}

}  // namespace

std::string normalize_path(std::string_view location) {
  if (location.empty() || location.contains('\0')) {
    throw Error(ErrorKind::kIllegalArgument, "HEADRACE_INVALID_PATH",
                "A path can neither be empty nor hold a NUL character.");
  }
  // As in Hadoop, a user's URI is taken literally: "%20" is three characters.
  std::string path = std::filesystem::absolute(without_scheme(location)).lexically_normal().string();
  if (path.size() > 1 && path.ends_with('/')) path.pop_back();
  return path;
}

std::string join_path(std::string_view folder, std::string_view name) {
  std::string path;
  path.reserve(folder.size() + name.size() + 1);
  path += folder;
  if (!folder.ends_with('/')) path += '/';
  path += name;
  return path;
}

std::string_view parent_path(std::string_view path) {
  const size_t slash = path.rfind('/');
  return slash == std::string_view::npos ? std::string_view() : path.substr(0, std::max<size_t>(slash, 1));
}

std::string_view file_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string path_to_uri(std::string_view path) { return "file://" + percent_encode(path); }

std::string uri_to_path(std::string_view uri) { return percent_decode(without_scheme(uri)); }

std::string percent_encode(std::string_view path) {
  constexpr std::string_view kAllowed = "/-_.!~*'()=,&$@+;";
  std::string text;
  text.reserve(path.size());
  for (const char c : path) {
    if (is_alphanumeric(c) || kAllowed.contains(c)) {
      text += c;
    } else {
      text += fmt::format("%{:02X}", static_cast<unsigned char>(c));
    }
  }
  return text;
}

std::string percent_decode(std::string_view text) {
  std::string path;
  path.reserve(text.size());
  for (size_t i = 0; i < text.size(); ++i) {
    unsigned char byte = 0;
    if (text[i] == '%' && i + 2 < text.size()) {
      const char* digits = text.data() + i + 1;
      if (std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2) {
        path += static_cast<char>(byte);
        i += 2;
        continue;
      }
    }
    path += text[i];
  }
  return path;
}

}  // namespace headrace
