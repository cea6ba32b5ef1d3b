#include "app/alerts/tracker.h"

#include <algorithm>
#include <iterator>

#include "base/log.h"

namespace safegate::app {
namespace {

using admin::Alert;

constexpr size_t kMaxUnsent = 1000;

void log_news(const Alert& news) {
  const log::Level level = news.cleared                        ? log::Level::info
                           : news.level == Alert::Level::alarm ? log::Level::error
                                                               : log::Level::warn;
  log::at(level, "alert {} {} ({}): {}", news.name(), news.state_name(), news.level_name(), news.text);
}

void add_unsent(std::vector<Alert>& unsent, const std::vector<Alert>& more) {
  unsent.insert(unsent.end(), more.begin(), more.end());
  if (unsent.size() > kMaxUnsent) unsent.erase(unsent.begin(), unsent.end() - kMaxUnsent);
}

}  // namespace

AlertRecord AlertTracker::part_of(const AlertRecord& record) const {
  AlertRecord part;
  std::ranges::copy_if(record.raised, std::back_inserter(part.raised), judges_);
  return part;
}

void AlertTracker::follow(const AlertRecord& record) {
  const AlertRecord part = part_of(record);
  std::string encoded = part.encode();
  if (recorded_ == encoded) return;
  recorded_ = std::move(encoded);
  evaluator_ = AlertEvaluator(part.raised);
  changes_.clear();
}

void AlertTracker::update(const AlertSettings& settings, const GatewaySnapshot& seen) {
  const std::vector<Alert> news = evaluator_.update(settings, seen);
  std::ranges::for_each(news, log_news);
  add_unsent(changes_, news);
}

void AlertTracker::add_changes_to(AlertRecord& record) const {
  if (!has_changes()) return;
  std::erase_if(record.raised, judges_);
  std::ranges::move(raised(), std::back_inserter(record.raised));
  add_unsent(record.unsent, changes_);
}

void AlertTracker::note_stored(const AlertRecord& record) {
  recorded_ = part_of(record).encode();
  changes_.clear();
}

}  // namespace safegate::app
