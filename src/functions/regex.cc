#include "functions/regex.h"

#include <array>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <fmt/format.h>
#include <pcre2.h>

#include "common/error.h"
#include "functions/utf8.h"

namespace headrace {
namespace {

template <class T, void (*kFree)(T*)>
using Owned = std::unique_ptr<T, decltype([](T* object) { kFree(object); })>;

PCRE2_SPTR units_of(std::string_view text) {
  return reinterpret_cast<PCRE2_SPTR>(text.empty() ? "" : text.data());
}

std::string describe(int code) {
  std::array<PCRE2_UCHAR, 200> message{};
  pcre2_get_error_message(code, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

// Java's names for the POSIX classes.
constexpr std::pair<std::string_view, std::string_view> kPosixClasses[] = {
    {"Lower", "lower"}, {"Upper", "upper"},   {"ASCII", "ascii"}, {"Alpha", "alpha"}, {"Digit", "digit"},
    {"Alnum", "alnum"}, {"Punct", "punct"},   {"Graph", "graph"}, {"Print", "print"}, {"Blank", "blank"},
    {"Cntrl", "cntrl"}, {"XDigit", "xdigit"}, {"Space", "space"},
};

// Rewrites the few things that Java and PCRE2 spell differently.
class Translation {
 public:
  explicit Translation(std::string_view java) : rest_(java) {
    while (!rest_.empty()) {
      if (rest_.starts_with('\\')) {
        escape();
      } else if (class_depth_ == 0 && rest_.starts_with("(?")) {
        flags();
      } else {
        plain();
      }
    }
  }

  std::string pattern;
  uint32_t options = PCRE2_UTF | PCRE2_MATCH_INVALID_UTF | PCRE2_NEVER_BACKSLASH_C;

 private:
  std::string_view take(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  void escape() {
    if (rest_.starts_with("\\Q")) {
      pattern += take(std::min(rest_.find("\\E"), rest_.size()) + 2);
    } else if (rest_.starts_with("\\u") && rest_.size() >= 6) {
      pattern += fmt::format("\\x{{{}}}", take(6).substr(2));
    } else if ((rest_.starts_with("\\p{") || rest_.starts_with("\\P{")) && rest_.contains('}')) {
      property(take(rest_.find('}') + 1));
    } else {
      const bool is_class = rest_.size() > 1 && std::string_view("dDsSwW").contains(rest_[1]);
      pattern += take(2);
      if (is_class && class_depth_ > 0 && rest_.starts_with('-'))
        pattern += '\\' + std::string(take(1));  // no range
    }
  }

  void property(std::string_view written) {
    std::string_view name = written.substr(3, written.size() - 4);
    for (const auto& [java_name, posix_name] : kPosixClasses) {
      if (name != java_name) continue;
      const std::string posix = fmt::format("[:{}{}:]", written[1] == 'P' ? "^" : "", posix_name);
      pattern += class_depth_ > 0 ? posix : '[' + posix + ']';
      return;
    }
    if (name.starts_with("Is")) name.remove_prefix(2);
    pattern += fmt::format("\\{}{{{}}}", written[1], name == "Letter" ? "L" : name);
  }

  void flags() {
    pattern += take(2);
    for (const char flag : take(rest_.find_first_not_of("idmsuxU-"))) {
      if (flag == 'U') options |= PCRE2_UCP;
      ignores_case_ |= flag == 'i';
      folds_unicode_ |= flag == 'u' || flag == 'U';
      if (flag != 'U' && flag != 'u' && flag != 'd') pattern += flag;
    }
  }

  void plain() {
    if (class_depth_ > 0 && (rest_.starts_with('[') || rest_.starts_with("&&")))
      options |= PCRE2_ALT_EXTENDED_CLASS;
    if (rest_.starts_with('[')) ++class_depth_;
    if (rest_.starts_with(']') && class_depth_ > 0) --class_depth_;
    const std::string_view character = take_character(rest_);
    // Without the flag u, Java ignores the case of ASCII letters only.
    const bool keeps_case = character.size() > 1 && class_depth_ == 0 && ignores_case_ && !folds_unicode_;
    pattern += keeps_case ? fmt::format("(?-i:{})", character) : std::string(character);
  }

  std::string_view rest_;
  int class_depth_ = 0;
  bool ignores_case_ = false;
  bool folds_unicode_ = false;
};

}  // namespace

struct Regex::Compiled {
  Owned<pcre2_code, pcre2_code_free> code;
  Owned<pcre2_match_data, pcre2_match_data_free> match;
  const PCRE2_SIZE* offsets = nullptr;  // two for each group
};

Regex::Regex(std::string_view pattern) : compiled_(std::make_unique<Compiled>()) {
  const Translation translated(pattern);
  const Owned<pcre2_compile_context, pcre2_compile_context_free> context(
      pcre2_compile_context_create(nullptr));
  if (!context) throw std::bad_alloc();
  pcre2_set_newline(context.get(), PCRE2_NEWLINE_ANYCRLF);
  int error = 0;
  PCRE2_SIZE offset = 0;
  compiled_->code.reset(pcre2_compile(units_of(translated.pattern), translated.pattern.size(),
                                      translated.options, &error, &offset, context.get()));
  if (!compiled_->code) {
    throw Error(ErrorKind::kRuntime, "INVALID_PARAMETER_VALUE.PATTERN",
                fmt::format("The regular expression '{}' is invalid: {}.", pattern, describe(error)),
                {{"value", std::string(pattern)}});
  }
  pcre2_jit_compile(compiled_->code.get(), PCRE2_JIT_COMPLETE);  // if it fails, the pattern is interpreted
  compiled_->match.reset(pcre2_match_data_create_from_pattern(compiled_->code.get(), nullptr));
  if (!compiled_->match) throw std::bad_alloc();
  compiled_->offsets = pcre2_get_ovector_pointer(compiled_->match.get());
}

Regex::Regex(Regex&&) noexcept = default;

Regex::~Regex() = default;

void Regex::reset(std::string_view text) {
  text_ = text;
  next_ = 0;
}

bool Regex::find() {
  if (next_ > text_.size()) return false;
  const auto match = [&](uint32_t options) {
    return pcre2_match(compiled_->code.get(), units_of(text_), text_.size(), next_, options,
                       compiled_->match.get(), nullptr);
  };
  int outcome = match(0);
  if (outcome == PCRE2_ERROR_JIT_STACKLIMIT) outcome = match(PCRE2_NO_JIT);
  if (outcome == PCRE2_ERROR_NOMATCH) return false;
  if (outcome < 0) {
    throw Error(ErrorKind::kRuntime, "HEADRACE_REGEX_TOO_COSTLY",
                fmt::format("A regular expression was given up: {}.", describe(outcome)));
  }
  next_ = compiled_->offsets[1];
  if (group(0).empty()) next_ += std::max<size_t>(first_characters(text_.substr(next_), 1).size(), 1);
  return true;
}

int Regex::group_count() const {
  return static_cast<int>(pcre2_get_ovector_count(compiled_->match.get())) - 1;
}

std::optional<int> Regex::group_named(std::string_view name) const {
  const std::string terminated(name);
  const int index = pcre2_substring_number_from_name(compiled_->code.get(), units_of(terminated));
  return index < 0 ? std::nullopt : std::optional(index);
}

std::string_view Regex::group(int index) const {
  const PCRE2_SIZE* span = compiled_->offsets + 2 * index;
  return span[0] == PCRE2_UNSET ? text_.substr(0, 0) : text_.substr(span[0], span[1] - span[0]);
}

}  // namespace headrace
