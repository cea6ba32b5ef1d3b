#include "files/poller.h"

#include <pthread.h>

#include <algorithm>

#include "base/log.h"
#include "base/units.h"
#include "files/claim_run.h"
#include "files/local_source.h"
#include "files/names.h"
#include "files/remote_source.h"

namespace safegate::files {
namespace {

// This bounds how long it takes to notice the start of the input, room in the store, or that the gateway leads.
constexpr Duration kPauseWhileWaiting = 100ms;
// This bounds how long it takes to notice that another gateway leads, and to try again after a commit has failed.
constexpr Duration kLongestPollerSleep = 1s;
// The files of a claim share its commits and its syncs of the folder.
constexpr size_t kLocalFilesInClaim = 1000, kRemoteFilesInClaim = 50;
constexpr uint64_t kBytesInClaim = 16 * kMiB;
// Another gateway that polls the same folder is expected to be done with a file within this time.
constexpr Duration kAbandonedAfter = 10min;

PollStatus status_before_polling(const std::string& input) {
  PollStatus status;
  status.health.output = input;
  return status;
}

}  // namespace

Poller::Poller(std::string input, Context& context, std::function<bool(const Claim&)> has_owner)
    : input_(std::move(input)),
      context_(context),
      has_owner_(std::move(has_owner)),
      status_(status_before_polling(input_)) {}

void Poller::configure(std::shared_ptr<const PollSettings> settings) {
  const std::lock_guard lock(mutex_);
  wanted_settings_ = std::move(settings);
  changed_.notify_one();
}

void Poller::start() {
  if (!thread_.joinable()) thread_ = std::thread([this] { run(); });
}

void Poller::wind_down() {
  const std::lock_guard lock(mutex_);
  is_winding_down_ = true;
  changed_.notify_one();
}

void Poller::stop() {
  wind_down();
  interrupter_.interrupt();
  if (thread_.joinable()) thread_.join();
}

PollStatus Poller::status() const {
  const std::lock_guard lock(mutex_);
  return context_.is_leader() ? status_ : status_before_polling(input_);
}

bool Poller::polls(const std::string& location) const {
  const std::lock_guard lock(mutex_);
  return wanted_settings_->location() == location || (settings_ && settings_->location() == location);
}

void Poller::run() {
  pthread_setname_np(pthread_self(), "files");
  bool was_early = false;
  Instant due = now();
  while (sleep(std::clamp<Duration>(due - now(), {}, kLongestPollerSleep), true)) {
    if (adopt_settings()) due = now();
    const bool leads = context_.is_leader();
    if (!leads) stand_by();
    if (!leads || context_.is_stopped(input_)) due = now() + kPauseWhileWaiting;
    if (now() < due) continue;
    if (!source_)
      source_ =
          settings_->server ? open_remote_source(settings_, context_, interrupter_) : open_local_source(settings_);
    const SourceStatus polled = poll();
    report(polled);
    is_at_a_claim_ = false;
    // With a long interval, a new file gets one early look, so that it need not wait for a second interval.
    was_early = has_unsettled_ && !was_early && settings_->settle < settings_->interval;
    Duration pause = was_early ? settings_->settle : settings_->interval;
    if (!polled && polled.error().message.empty()) pause = std::min(pause, kLongestPollerSleep);
    due = now() + pause;
  }
  source_.reset();
}

// Returns whether the settings are new.
bool Poller::adopt_settings() {
  std::unique_lock lock(mutex_);
  if (settings_ == wanted_settings_) return false;
  const std::shared_ptr<const PollSettings> before = std::exchange(settings_, wanted_settings_);
  lock.unlock();
  if (before && before->location() != settings_->location()) settling_ = {};
  source_.reset();
  may_have_claims_ = true;
  return true;
}

// What this poller knows of the folder and the claims will be out of date by the time that it polls again.
void Poller::stand_by() {
  source_.reset();
  settling_ = {};
  foreign_since_.clear();
  kept_until_.clear();
  may_have_claims_ = true;
  const std::lock_guard lock(mutex_);
  status_ = status_before_polling(input_);
}

bool Poller::may_go_on() const {
  if (must_stop() || !context_.takes_messages() || context_.is_stopped(input_)) return false;
  const std::lock_guard lock(mutex_);
  return !is_winding_down_ && settings_ == wanted_settings_;
}

// Returns false once the poller winds down.
bool Poller::sleep(Duration duration, bool wakes_for_settings) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, duration,
                    [&] { return is_winding_down_ || (wakes_for_settings && settings_ != wanted_settings_); });
  return !is_winding_down_;
}

SourceStatus Poller::poll() {
  has_unsettled_ = false;
  const Instant began = now();
  Result<Listing, SourceError> listing = source_->list([this](const std::string& name) {
    return token_in(name) || is_set_aside(name) || matches_any(settings_->patterns, name);
  });
  if (!listing) return listing.error();
  ClaimedNames claimed;
  std::vector<ListedFile> fresh;
  for (ListedFile& file : listing->files) {
    if (token_in(file.name)) {
      claimed.push_back(std::move(file.name));
    } else if (!is_set_aside(file.name)) {
      fresh.push_back(std::move(file));
    }
  }
  const uint64_t set_aside = listing->files.size() - claimed.size() - fresh.size();
  const SettlingFiles::Verdict verdict = settling_.update(std::move(fresh), began, now(), settings_->settle);
  has_unsettled_ = verdict.has_unsettled;
  {
    const uint64_t abandoned = count_abandoned(claimed);
    const std::lock_guard lock(mutex_);
    status_.has_listed = true;
    status_.set_aside = set_aside + abandoned;
    if (abandoned > 0) status_.set_aside_reason = "Its name says that it is claimed, but this input has no such claim.";
  }
  is_at_a_claim_ = true;
  if (const SourceStatus resumed = resume_claims(claimed); !resumed) return resumed;
  for (std::span<const ListedFile> left = verdict.settled; !left.empty() && may_go_on();) {
    if (const SourceStatus taken = take(left); !taken) return taken;
  }
  const std::string& complaint = verdict.refusal.empty() ? listing->complaint : verdict.refusal;
  return complaint.empty() ? SourceStatus(Ok{}) : SourceError{complaint};
}

uint64_t Poller::count_abandoned(const ClaimedNames& names) {
  const TextMap<Instant> before = std::exchange(foreign_since_, {});
  return std::ranges::count_if(names, [&](const std::string& name) {
    const auto known = before.find(name);
    return now() - (foreign_since_[name] = known == before.end() ? now() : known->second) >= kAbandonedAfter;
  });
}

// The claim of an input that is gone, or polls elsewhere now, passes to an input that would take the same files, as
// after a change of name. An input with another pattern must leave it, since its routes and its locker are for others.
SourceStatus Poller::resume_claims(ClaimedNames& names) {
  if (names.empty() && !may_have_claims_) return Ok{};
  std::ranges::sort(names);
  may_have_claims_ = false;
  for (Claim& claim : context_.read_claims()) {
    if (must_stop()) {
      may_have_claims_ = true;
      return SourceError{};
    }
    const bool is_own = claim.input == input_, is_anothers = !is_own && has_owner_(claim);
    const auto is_wanted = [this](const ClaimedFile& file) { return matches_any(settings_->patterns, file.name); };
    if (!is_own && !is_anothers && !std::ranges::all_of(claim.files, is_wanted)) continue;
    std::vector<size_t> indexes;
    for (size_t i = 0; i < claim.files.size(); ++i) {
      const std::string name = claimed_name(claim.files[i].name, claim.token, i);
      if (!std::ranges::binary_search(names, name)) continue;
      indexes.push_back(i);
      foreign_since_.erase(name);
    }
    if (is_anothers) continue;
    const auto is_half_stored = [](const ClaimedFile& file) { return file.stored > 0 && !file.is_stored; };
    // A file that is half stored may only be out of sight, as when a share is not mounted, so its claim is kept.
    if (indexes.empty() &&
        (claim.location != settings_->location() || std::ranges::any_of(claim.files, is_half_stored)))
      continue;
    claim.input = input_;
    claim.location = settings_->location();
    const SourceStatus ran = indexes.empty() && may_yet_get_files(claim) ? Ok{} : run_claim(claim, indexes);
    if (!ran || may_yet_get_files(claim) || !context_.erase(claim)) {
      may_have_claims_ = true;
    } else {
      kept_until_.erase(claim.token);
    }
    if (!ran) return ran;
  }
  return Ok{};
}

// A former leader that has not yet noticed may still be renaming the files of its claim, and without the claim no
// poller would take them.
bool Poller::may_yet_get_files(const Claim& claim) {
  if (std::ranges::all_of(claim.files, &ClaimedFile::is_stored)) return false;
  return now() < kept_until_.try_emplace(claim.token, now() + kAbandonedAfter).first->second;
}

// Claims and takes some files from the front of the span, and removes them from it.
SourceStatus Poller::take(std::span<const ListedFile>& files) {
  Claim claim{new_token(), input_, settings_->location(), settings_->split,
              settings_->max_size.value_or(context_.environment().max_body)};
  const size_t max_files = source_->is_remote() ? kRemoteFilesInClaim : kLocalFilesInClaim;
  for (uint64_t bytes = 0; !files.empty() && claim.files.size() < max_files; files = files.subspan(1)) {
    const ListedFile& file = files.front();
    if (!claim.files.empty() && bytes + file.state.size > kBytesInClaim) break;
    if (!source_->is_remote()) {
      const Result<bool, SourceError> has_changed = source_->has_changed(file.name, file.state);
      if (!has_changed || *has_changed) continue;
    }
    bytes += file.state.size;
    claim.files.push_back({file.name, file.state});
  }
  if (claim.files.empty()) return Ok{};
  if (const engine::CommitResult result = context_.store(claim); result != engine::CommitResult::stored) {
    may_have_claims_ |= result == engine::CommitResult::unavailable;
    return SourceError{};
  }

  std::vector<size_t> indexes;
  SourceStatus taken = Ok{};
  for (size_t i = 0; taken && i < claim.files.size(); ++i) {
    const std::string& name = claim.files[i].name;
    const SourceStatus renamed =
        must_stop() ? SourceStatus(SourceError{}) : source_->rename(name, claimed_name(name, claim.token, i));
    if (renamed) {
      indexes.push_back(i);
      settling_.forget(name);
    } else if (renamed.error().is_refusal) {
      settling_.note_refusal(name, renamed.error().message, now());
    } else {
      taken = renamed;
    }
  }
  if (taken) taken = run_claim(claim, indexes);
  // A rename that seemed to fail may have taken effect, so then only the next listing can end the claim.
  if (!taken || indexes.size() < claim.files.size() || !context_.erase(claim)) {
    may_have_claims_ = true;
    kept_until_[claim.token] = now();
  }
  return taken;
}

SourceStatus Poller::run_claim(Claim& claim, const std::vector<size_t>& indexes) {
  const auto note_set_aside = [this](std::string reason) {
    const std::lock_guard lock(mutex_);
    ++status_.set_aside;
    status_.set_aside_reason = std::move(reason);
  };
  return ClaimRun({.context = context_,
                   .source = *source_,
                   .has_done_folder = settings_->done.has_value(),
                   .wait = [this] { return sleep(kPauseWhileWaiting, false) && !must_stop(); },
                   .must_stop = [this] { return must_stop(); },
                   .on_set_aside = note_set_aside},
                  claim)
      .run(indexes);
}

void Poller::report(const SourceStatus& polled) {
  if (must_stop() || (!polled && polled.error().message.empty())) return;
  const std::lock_guard lock(mutex_);
  status_.has_polled = true;
  engine::LaneHealth& health = status_.health;
  if (polled) {
    if (std::exchange(health.failures, 0) > 0) log::info("input {} is no longer failing", input_);
    health.last_success = wall_now();
    return;
  }
  if (!health.failing()) log::warn("input {} is failing, and goes on trying: {}", input_, polled.error().message);
  health.last_error = polled.error().message;
  health.last_error_time = wall_now();
  if (health.failures++ == 0) health.failing_since = health.last_error_time;
}

}  // namespace safegate::files
