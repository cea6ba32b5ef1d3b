#include "admin/pager.h"

#include <algorithm>

#include "admin/cursor.h"
#include "admin/query.h"

namespace safegate::admin {
namespace {

// This budget leaves time to finish a range, and to respond within 50 ms.
constexpr Duration kPageTimeBudget = 20ms;
// The first range has just enough keys for the page, and each later one has this many.
constexpr size_t kKeysInLaterRange = 500;
// With this many ranges in every page, a short list is never cut, however busy the machine is.
constexpr size_t kMinRanges = 2;

}  // namespace

Result<ListFilter> read_list_filter(const Parameters& parameters) {
  constexpr std::string_view kTruths[] = {"false", "true"};
  ListFilter filter;
  for (const auto& [name, text] : parameters) {
    if (name == "search") filter.search = to_lower(trim(text));
    if (name == "sender") filter.sender = trim(text);
    if (name != "troubled" && name != "paused") continue;
    const Result<size_t> choice = read_choice(name, text, kTruths);
    if (!choice) return choice.error();
    (name == "paused" ? filter.paused : filter.troubled) = *choice == 1;
  }
  return filter;
}

Result<Pager> Pager::start(const ApiRequest& request, std::string prefix) {
  Parameters paging = request.parameters;
  std::erase_if(paging, [](const auto& each) { return each.first != "limit" && each.first != "cursor"; });
  const Result<SearchRequest> page = read_search(paging);
  if (!page) return page.error();
  Pager pager;
  pager.prefix_ = std::move(prefix);
  pager.limit_ = page->limit;
  pager.cursor_secret_ = request.cursor_secret;
  pager.deadline_ = now() + kPageTimeBudget;
  if (page->cursor.empty()) return pager;
  std::optional<std::string> key = key_in_cursor(page->cursor, request.cursor_secret);
  if (!key) return Error{"cursor must be the `next` of the page before; begin again without one"};
  pager.visited_ = std::move(*key);
  return pager;
}

std::optional<engine::KeyRange> Pager::next_range() {
  if (phase_ == Phase::filling && keys_left_ > 0) phase_ = Phase::at_end;
  if (phase_ == Phase::filling && ranges_ >= kMinRanges && now() >= deadline_) phase_ = Phase::more_follows;
  if (phase_ != Phase::filling) return std::nullopt;
  // One key beyond the page tells whether another page follows.
  keys_left_ = ranges_++ == 0 ? limit_ + 1 : kKeysInLaterRange;
  // No key has a control character, so none lies between the visited one and this.
  return engine::KeyRange{std::max(prefix_, visited_ + '\x01'), keys_left_};
}

bool Pager::visit(const std::string& key) {
  if (phase_ == Phase::filling && !key.starts_with(prefix_)) phase_ = Phase::at_end;
  if (phase_ != Phase::filling) return false;
  --keys_left_;
  visited_before_ = std::exchange(visited_, key);
  return true;
}

void Pager::add(Json row) {
  if (rows_.size() < limit_) return rows_.push_back(std::move(row));
  phase_ = Phase::more_follows;
  visited_ = visited_before_;
}

ApiResponse Pager::response() {
  return list_response(std::move(rows_), phase_ == Phase::more_follows ? cursor_after(visited_, cursor_secret_) : "");
}

}  // namespace safegate::admin
