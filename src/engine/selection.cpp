#include "engine/selection.h"

#include <fmt/core.h>
#include <xxhash.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <set>
#include <tuple>

#include "base/charset.h"
#include "base/units.h"
#include "config/graph.h"
#include "message/body_headers.h"
#include "message/content_encoding.h"
#include "message/hl7_charset.h"
#include "message/properties.h"
#include "message/trace_context.h"

namespace safegate::engine {
namespace {

constexpr size_t kExcerptLead = 64;
// This is as large as a plain body can be.
constexpr uint64_t kMaxDecodedForSearch = 64 * kMiB;

bool is_in_state(const Copy& copy, MessageState state) {
  constexpr CopyState kOfCopies[] = {CopyState::pending, CopyState::error, CopyState::finished, CopyState::cancelled,
                                     CopyState::discarded};
  return copy.state == kOfCopies[static_cast<size_t>(state)];
}

// A reply is routed from an output that it has never been at.
bool has_been_at(const Copy& copy, std::string_view output) {
  return copy.component == output || std::ranges::any_of(copy.events, [&](const Event& event) {
           return event.component == output && event.type != EventType::routed;
         });
}

bool has_outcome(const Copy& copy, const SearchFilter& filter) {
  return std::ranges::any_of(copy.events, [&](const Event& event) {
    if (filter.output ? event.component != *filter.output : event.component == config::kCallback) return false;
    if (!*filter.sent) return event.type == EventType::failed;
    return event.succeeded && (filter.output || !std::ranges::binary_search(filter.internal_outputs, event.component));
  });
}

bool has_cause(const Copy& copy, const SearchFilter& filter) {
  const auto is_wanted = [&](const auto& item) { return filter.wants_failure(item.component, item.cause); };
  return (copy.state == CopyState::error && is_wanted(copy)) ||
         std::ranges::any_of(copy.events,
                             [&](const Event& event) { return event.time < filter.as_of && is_wanted(event); });
}

bool has_failed_with_status(const Copy& copy, const SearchFilter& filter) {
  return std::ranges::any_of(copy.events, [&](const Event& event) {
    return event.type == EventType::attempt && !event.succeeded && event.status == *filter.status &&
           event.time < filter.as_of && (!filter.output || *filter.output == event.component);
  });
}

bool has_owner(const Copy& copy, const SearchFilter& filter) {
  return (!filter.sender || copy.owner.sender == *filter.sender) && (!filter.flow || copy.owner.flow == *filter.flow);
}

bool is_in_trace(const Copy& copy, const SearchFilter& filter) {
  return !filter.trace || trace_id_of(copy) == parse_trace_id(*filter.trace);
}

bool has_properties(const Copy& copy, const SearchFilter& filter) {
  return std::ranges::all_of(filter.properties, [&](const auto& wanted) {
    const auto values = property_values(copy, wanted.first);
    return std::ranges::find(values, wanted.second) != values.end();
  });
}

// Unlike string::find, memmem takes linear time on any body.
size_t find_text(std::string_view body, std::string_view text) {
  const void* found = ::memmem(body.data(), body.size(), text.data(), text.size());
  return found == nullptr ? body.npos : static_cast<const char*>(found) - body.data();
}

// Looks for the text's own bytes, and then for its spelling in the set that the Content-Type or MSH-18 names.
size_t find_text_in_charset(const Copy& copy, std::string_view body, std::string_view text) {
  const size_t found = find_text(body, text);
  if (found != body.npos) return found;
  const std::string type = property_text(copy, "http:header:content-type").value_or("");
  std::string charset(charset_of(type));
  if (charset.empty() && !hl7::is_plain_ascii(text)) charset = hl7_charset_of(body);
  if (charset.empty() || is_utf8_name(charset)) return found;
  const Result<std::string> spelt = convert_charset(text, "UTF-8", charset);
  return spelt && *spelt != text ? find_text(body, *spelt) : found;
}

bool has_text(const Copy& copy, std::string_view text) {
  const std::string encoding = body_encoding(copy);
  const std::string& body = copy.content->body;
  if (encoding.empty()) return find_text_in_charset(copy, body, text) != text.npos;
  const Result<DecodedContent> decoded = decode_content(body, encoding, kMaxDecodedForSearch);
  return find_text_in_charset(copy, decoded ? decoded->bytes : body, text) != text.npos;
}

bool is_wanted_error(const Copy& copy, const SearchFilter& filter) {
  return copy.state == CopyState::error && filter.wants_failure(copy.component, copy.cause) &&
         filter.is_in_period(copy.error_time);
}

bool is_wanted_mark(const FailureMark& mark, const SearchFilter& filter) {
  return mark.archived == (filter.queue == FailureQueue::failed_archive) &&
         filter.wants_failure(mark.output, mark.cause) && filter.is_in_period(mark.time);
}

// Narrows the current copies down, one condition after another.
class Selector {
 public:
  Selector(const SearchFilter& filter, const CopyTree& tree)
      : filter_(filter),
        tree_(tree),
        queue_(filter.implied_queue()),
        asks_where_it_is_(queue_ == FailureQueue::error ||
                          (!queue_ && (filter.state == MessageState::pending || filter.state == MessageState::error))) {
    for (size_t i = 0; i < tree.size(); ++i) {
      if (tree.is_current(i) && (!tree.is_report(i) || asks_for_report(tree[i]))) left_.push_back(i);
    }
  }

  std::vector<size_t> select() && {
    keep([&](const Copy& copy) { return has_owner(copy, filter_) && is_in_trace(copy, filter_); });
    if (filter_.state) keep([&](const Copy& copy) { return is_in_state(copy, *filter_.state); });
    queue_ ? keep_those_in_queue() : keep_by_arrival_output_and_cause();
    if (filter_.sent) keep_with_history([&](const Copy& copy) { return has_outcome(copy, filter_); });
    if (filter_.status) keep_by_status();
    if (filter_.destination) keep([&](const Copy& copy) { return has_destination(copy); });
    keep([&](const Copy& copy) { return has_properties(copy, filter_); });
    if (filter_.text) keep_with_any_version([&](const Copy& copy) { return has_text(copy, *filter_.text); });
    drop_those_with_selected_parts();
    return std::move(left_);
  }

 private:
  // Callbacks are selected only on request. Otherwise every message with a callback would be listed, counted and resent
  // twice.
  bool asks_for_report(const Copy& copy) const {
    return filter_.text || (is_callback(copy) && (filter_.output == config::kCallback || filter_.destination));
  }

  // A message that a fallback took is still found by the target that its sender named.
  bool has_destination(const Copy& copy) const {
    if (copy.destination == filter_.destination) return true;
    const bool asks_for_history = queue_ ? queue_ != FailureQueue::error : !is_unfinished(copy);
    return asks_for_history && copy.content->delivery && copy.content->delivery->origin == filter_.destination;
  }

  void keep_those_in_queue() {
    if (queue_ == FailureQueue::error) return keep([&](const Copy& copy) { return is_wanted_error(copy, filter_); });
    // The parts of a fan-out share a mark, which is in the Failed Queue while any of them waits.
    std::set<std::tuple<WallTime, std::string_view, Cause>> waiting;
    for (const Copy& copy : tree_.message().copies) {
      for (const FailureMark& mark : copy.marks) {
        if (!mark.archived) waiting.emplace(mark.time, mark.output, mark.cause);
      }
    }
    keep_with_any_version([&](const Copy& copy) {
      return std::ranges::any_of(copy.marks, [&](const FailureMark& mark) {
        return is_wanted_mark(mark, filter_) &&
               (!mark.archived || !waiting.contains({mark.time, mark.output, mark.cause}));
      });
    });
  }

  void keep_by_arrival_output_and_cause() {
    if (!filter_.is_in_period(tree_.message().root().content->arrival.time)) left_.clear();
    if (filter_.cause) keep_with_history([&](const Copy& copy) { return has_cause(copy, filter_); });
    if (!filter_.output) return;
    if (asks_where_it_is_) return keep([&](const Copy& copy) { return copy.component == *filter_.output; });
    keep_with_history([&](const Copy& copy) { return has_been_at(copy, *filter_.output); });
  }

  void keep_by_status() {
    if (asks_where_it_is_)
      return keep([&](const Copy& copy) { return failure_status(copy, filter_.as_of) == filter_.status; });
    keep_with_history([&](const Copy& copy) { return has_failed_with_status(copy, filter_); });
  }

  void drop_those_with_selected_parts() {
    if (left_.empty() || tree_.size() < 2) return;
    std::vector<size_t> parts = left_;
    // A part that was deleted after the count still stands for its whole, which the count left out.
    for (size_t i = 0; i < tree_.size(); ++i) {
      if (tree_[i].state == CopyState::deleted && tree_.changed_at(i) >= filter_.as_of) parts.push_back(i);
    }
    std::vector<bool> has_selected_part(tree_.size());
    for (const size_t selected : parts) {
      for (size_t i = tree_.parent(selected); i != CopyTree::kNone && !has_selected_part[i]; i = tree_.parent(i)) {
        has_selected_part[i] = true;
      }
    }
    // A source stays while a part is pending, since that part cannot be deleted yet.
    const bool includes_sources = filter_.includes_sources && std::ranges::none_of(left_, [&](size_t i) {
                                    return tree_[i].state == CopyState::pending;
                                  });
    // A fan-out's copies share their source's body, which stays for those that are not selected.
    std::set<const Content*> kept_bodies;
    for (size_t i = 0; includes_sources && i < tree_.size(); ++i) {
      const bool is_leaf = tree_[i].state != CopyState::continued && tree_[i].state != CopyState::deleted;
      if (is_leaf && !std::ranges::binary_search(left_, i)) kept_bodies.insert(tree_[i].content.get());
    }
    const auto is_source_with_text = [&](const Copy& copy) {
      return includes_sources && !kept_bodies.contains(copy.content.get()) && has_text(copy, *filter_.text);
    };
    std::erase_if(left_, [&](size_t i) {
      return has_selected_part[i] && tree_[i].state == CopyState::continued && !is_source_with_text(tree_[i]);
    });
  }

  void keep(const auto& test) {
    std::erase_if(left_, [&](size_t i) { return !test(tree_[i]); });
  }
  void keep_inherited(size_t (CopyTree::*previous)(size_t) const, const auto& test) {
    if (left_.empty()) return;
    const std::vector<bool> holds = tree_.inherit(previous, test);
    std::erase_if(left_, [&](size_t i) { return !holds[i]; });
  }
  void keep_with_history(const auto& test) { keep_inherited(&CopyTree::parent, test); }
  void keep_with_any_version(const auto& test) {
    keep_inherited(&CopyTree::earlier_version,
                   [&](const Copy& copy) { return copy.state != CopyState::deleted && test(copy); });
  }

  const SearchFilter& filter_;
  const CopyTree& tree_;
  const std::optional<FailureQueue> queue_;
  const bool asks_where_it_is_;
  std::vector<size_t> left_;
};

uint64_t add_to_digest(uint64_t digest, const CopyTree& tree, size_t index) {
  const Copy& copy = tree[index];
  const uint64_t facts[] = {tree.key(index), static_cast<uint64_t>(copy.state), tree.is_current(index),
                            copy.marks.size(),
                            static_cast<uint64_t>(tree.changed_at(index).time_since_epoch().count())};
  return XXH3_64bits_withSeed(facts, sizeof facts, digest);
}

std::string quoted_digest(uint64_t digest) { return fmt::format("\"{:016x}\"", digest); }

}  // namespace

std::vector<size_t> select_copies(const SearchFilter& filter, const CopyTree& tree) {
  return Selector(filter, tree).select();
}

bool selects_any(const SearchFilter& filter, const Message& whole) {
  return !select_copies(filter, ScopedMessage(whole, filter.scope).tree()).empty();
}

void cut_to_excerpts(Message& message, std::string_view text) {
  std::map<std::shared_ptr<const Content>, std::shared_ptr<const Content>> cut;
  for (Copy& copy : message.copies) {
    std::shared_ptr<const Content>& excerpt = cut[copy.content];
    if (!excerpt) {
      const Content& whole = *copy.content;
      const size_t found = find_text_in_charset(copy, whole.body, text);
      // A multiple of four does not split a character of UTF-16 or UTF-32.
      const size_t start = found == text.npos || found < kExcerptLead ? 0 : (found - kExcerptLead) / 4 * 4;
      excerpt =
          std::make_shared<Content>(Content{whole.arrival, whole.method, whole.path, whole.headers,
                                            whole.body.substr(start, kExcerptSize + text.size()), whole.delivery});
    }
    copy.content = excerpt;
  }
}

std::string etag_of_copy(const CopyTree& tree, size_t index) { return quoted_digest(add_to_digest(0, tree, index)); }

std::string etag_within(const CopyTree& tree, std::string_view suffix) {
  uint64_t digest = 1;
  for (size_t i = 0; i < tree.size(); ++i) {
    if (is_within(tree[i], suffix) && tree[i].state != CopyState::deleted) digest = add_to_digest(digest, tree, i);
  }
  return quoted_digest(digest);
}

}  // namespace safegate::engine
