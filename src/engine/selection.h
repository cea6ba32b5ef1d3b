#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/search_filter.h"
#include "message/copy_tree.h"

// Which copies a filter selects. Searches, counts and jobs all ask here, so they cannot disagree. Nothing here reads
// more than its arguments, and any thread may call.
namespace safegate::engine {

// A message as one user sees it. Its copies have the same indexes and keys as those of the whole message, which must
// outlive it.
class ScopedMessage {
 public:
  ScopedMessage(const Message& whole, const AccessScope& scope)
      : part_(scope.is_unlimited() ? std::nullopt : std::optional(visible_part(whole, scope))),
        tree_(part_ ? *part_ : whole) {}
  ScopedMessage(const ScopedMessage&) = delete;

  const Message& message() const { return tree_.message(); }
  const CopyTree& tree() const { return tree_; }

 private:
  std::optional<Message> part_;
  CopyTree tree_;
};

// Returns the indexes of the selected copies, in rising order. The tree must be of a view for the filter's scope. A
// copy that goes on as parts is selected only if none of them is.
std::vector<size_t> select_copies(const SearchFilter& filter, const CopyTree& tree);
bool selects_any(const SearchFilter& filter, const Message& whole);

// Cuts each body to kExcerptSize bytes, and more if the text needs it, round the first place that has the text. The
// filter selects the same copies afterwards.
void cut_to_excerpts(Message& message, std::string_view text);
inline constexpr size_t kExcerptSize = 240;

// Entity tags change with anything but a failed attempt. One is for a single version of a copy, and the other for all
// the copies within a suffix.
std::string etag_of_copy(const CopyTree& tree, size_t index);
std::string etag_within(const CopyTree& tree, std::string_view suffix);

}  // namespace safegate::engine
