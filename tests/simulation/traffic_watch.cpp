#include "simulation/traffic_watch.h"

#include <algorithm>

namespace safegate::simulation {
namespace {

// The pacer makes up for starts that it missed by less than this.
constexpr Duration kCatchUp = 10ms;

}  // namespace

void TrafficWatch::Book::set_breaker(const std::optional<config::BreakerSettings>& settings, Instant now) {
  breaker = settings;
  if (!breaker) close(now);
}

void TrafficWatch::Book::close(Instant now) {
  failures = 0;
  if (std::exchange(cooled_at, std::nullopt)) closed_at = now;
}

void TrafficWatch::on_setup(const Setup& setup) {
  for (const auto& [name, output] : setup.graph->components) books_[name].set_breaker(output.breaker, stage_.now);
  for (const char* origin : kOrigins) {
    const engine::DestinationLimits& limits = setup.destinations.limits(origin);
    Book& book = books_[origin];
    book.set_breaker(limits.breaker, stage_.now);
    if (std::exchange(book.spacing, limits.spacing) != limits.spacing) book.starts.clear();
  }
}

void TrafficWatch::on_exit(const std::set<std::string>& stopped) {
  books_.clear();
  switches_.clear();
  stopped_ = stopped;
}

void TrafficWatch::on_verdict(uint64_t ticket, engine::Verdict verdict) {
  const auto change = switches_.extract(ticket);
  if (!change || verdict != engine::Verdict::stored) return;
  const auto& [name, stop] = change.mapped();
  if (stop) {
    stopped_.insert(name);
  } else {
    stopped_.erase(name);
  }
}

void TrafficWatch::on_send(const Copy& copy) {
  const uint64_t number = copy.receipt.sequence;
  stage_.require(!stopped_.contains(copy.destination), "#{} was sent to a paused destination", number);
  for (const std::string& name : {copy.component, copy.destination}) {
    Book& book = books_[name];
    check_rate(name, book);
    if (!book.cooled_at) continue;
    stage_.saw(name == copy.component ? "a probe of an output" : "a probe of a destination");
    stage_.require(stage_.now >= *book.cooled_at, "#{} was sent while the breaker of {} cooled", number, name);
    stage_.require(std::exchange(book.probe, &copy) == nullptr, "#{} is a second probe of {}", number, name);
  }
}

void TrafficWatch::check_rate(const std::string& origin, Book& book) {
  if (book.spacing == 0ns) return;
  auto gaps = std::ssize(book.starts);
  for (const Instant start : book.starts) {
    const Duration window = stage_.now - start;
    stage_.require(gaps * book.spacing <= window + kCatchUp, "{} had {} starts in {} us", origin, gaps + 1,
                   window.count());
    if (gaps > 2 && gaps * book.spacing > window - kCatchUp) stage_.saw("a destination at its full rate");
    --gaps;
  }
  book.starts.push_back(stage_.now);
}

// Every connection error of the simulated network says that the receiver is down, and every other answer that it is up.
void TrafficWatch::on_finish(const Copy& copy, const engine::Outcome& outcome) {
  using Kind = engine::Outcome::Kind;
  for (const std::string& name : {copy.component, copy.destination}) {
    Book& book = books_[name];
    const bool was_probe = book.probe == &copy;
    if (was_probe) book.probe = nullptr;
    if (outcome.kind == Kind::postponed || !book.breaker) continue;
    if (outcome.kind != Kind::connection_error) {
      book.close(stage_.now);
    } else if (book.cooled_at ? was_probe : ++book.failures >= book.breaker->failures) {
      stage_.trace("the breaker of {} opens", name);
      book.cooled_at = stage_.now + book.breaker->cooldown;
    }
  }
}

Instant TrafficWatch::free_from(const config::Graph& graph, const Copy& copy) {
  if (stopped_.contains(copy.destination)) {
    stage_.saw("a copy that waited at a paused destination");
    return kNever;
  }
  const Instant by_output = books_[copy.component].cooled_at.value_or(Instant());
  const config::Component* output = graph.find(copy.component);
  if (output == nullptr || (by_output > std::max(stage_.now, copy.due) && !output->on_failure.empty())) return {};
  return std::max(by_output, books_[copy.destination].cooled_at.value_or(Instant()));
}

bool TrafficWatch::breaker_was_open_since(const std::string& output, Instant time) {
  const Book& book = books_[output];
  return book.cooled_at || (book.closed_at != Instant() && book.closed_at >= time);
}

}  // namespace safegate::simulation
