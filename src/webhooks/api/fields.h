#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "webhooks/api_error.h"
#include "webhooks/json.h"
#include "webhooks/model.h"

// Reads what a call says in its body and its query. Each getter throws an ApiError that names the field if its value is
// wrong. Both readers are locals of one thread.
namespace safegate::webhooks {

// Whether the text can be a uid, an event type, a channel or a tag.
bool is_plain_name(std::string_view text);

// A JSON object. A field that is absent or null reads as empty, and unknown fields are ignored, as Svix does.
class Fields {
 public:
  // An empty body counts as an empty object.
  explicit Fields(std::string_view body, bool is_patch = false);

  bool has(std::string_view name) const { return find(name) != nullptr; }
  // Whether the call sets the field. One that is not a patch sets every field, to its default if it is absent.
  bool sets(std::string_view name) const { return !is_patch_ || object_->contains(name); }

  // Throws unless the field is there.
  const Fields& with(std::string_view name) const;
  std::string text(std::string_view name, size_t longest) const;
  std::string plain_name(std::string_view name) const;
  // A uid must not begin as an id does.
  std::string uid(std::string_view name, std::string_view id_prefix) const;
  std::vector<std::string> texts(std::string_view name, size_t most) const;
  std::vector<std::string> plain_names(std::string_view name, size_t most) const;
  bool flag(std::string_view name) const;
  std::optional<uint64_t> number(std::string_view name, uint64_t least, uint64_t most) const;
  std::optional<WallTime> time(std::string_view name) const;
  Labels labels(std::string_view name) const;
  std::optional<Fields> object(std::string_view name) const;
  // Reads `throttleRate`, or its older name `rateLimit`, if the call sets it.
  void read_rate(uint64_t& rate) const;

  ApiError invalid(std::string_view name, const std::string& detail) const;

 private:
  const Json* find(std::string_view name) const;

  std::shared_ptr<const Json> object_;
  std::string location_ = "body";
  bool is_patch_;
};

class Query {
 public:
  explicit Query(std::string_view target);

  // Returns an empty text if the parameter is absent.
  std::string text(std::string_view name) const;
  // A list may be separated by commas, or be given by repeating its name.
  std::vector<std::string> list(std::string_view name) const;
  bool flag(std::string_view name, bool usual) const;
  std::optional<uint64_t> number(std::string_view name, uint64_t least, uint64_t most) const;
  std::optional<WallTime> time(std::string_view name) const;
  size_t limit() const { return number("limit", 1, 250).value_or(50); }
  bool is_descending(bool usual) const;

  static ApiError invalid(std::string_view name, const std::string& detail);

 private:
  std::vector<std::pair<std::string, std::string>> parameters_;
};

}  // namespace safegate::webhooks
