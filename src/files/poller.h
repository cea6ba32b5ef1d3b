#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <thread>

#include "files/context.h"
#include "files/poll_status.h"
#include "files/settings.h"
#include "files/settling.h"
#include "outputs/common/blocking/interrupter.h"

namespace safegate::files {

// Polls the folder of one input while the gateway is the leader, on a thread of its own. The Pollers own it, and start
// and stop it from one thread at a time. Any thread may call the rest.
class Poller {
 public:
  // The context must outlive it. `has_owner` says whether a claim's input still polls the claim's location.
  Poller(std::string input, Context& context, std::function<bool(const Claim&)> has_owner);
  ~Poller() { stop(); }

  // The new settings hold from the next claim on.
  void configure(std::shared_ptr<const PollSettings> settings);
  void start();
  // The poller finishes the claim that it is at, unless it has to wait, and begins no other.
  void wind_down();
  bool is_at_a_claim() const { return is_at_a_claim_; }
  void stop();

  PollStatus status() const;
  // Reports whether the poller is at that location, or is about to be. It must have been configured.
  bool polls(const std::string& location) const;

 private:
  // The names of claimed files in a listing.
  using ClaimedNames = std::vector<std::string>;

  void run();
  bool adopt_settings();
  void stand_by();
  bool must_stop() const { return interrupter_.is_interrupted() || !context_.is_leader(); }
  bool may_go_on() const;
  bool sleep(Duration duration, bool wakes_for_settings);
  SourceStatus poll();
  SourceStatus resume_claims(ClaimedNames& names);
  bool may_yet_get_files(const Claim& claim);
  uint64_t count_abandoned(const ClaimedNames& names);
  SourceStatus take(std::span<const ListedFile>& files);
  SourceStatus run_claim(Claim& claim, const std::vector<size_t>& indexes);
  void report(const SourceStatus& polled);

  const std::string input_;
  Context& context_;
  const std::function<bool(const Claim&)> has_owner_;
  outputs::Interrupter interrupter_;
  std::atomic<bool> is_at_a_claim_{false};

  // Only the poller's thread uses these, but that any thread may read `settings_` under the mutex.
  std::shared_ptr<const PollSettings> settings_;
  std::unique_ptr<Source> source_;
  SettlingFiles settling_;
  bool has_unsettled_ = false;
  // When each claimed file was first seen that is not this poller's to take.
  TextMap<Instant> foreign_since_;
  bool may_have_claims_ = true;
  // Until when each claim is kept, by its token, though its files are not there under their claimed names.
  TextMap<Instant> kept_until_;

  // The mutex guards all that follows.
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::shared_ptr<const PollSettings> wanted_settings_;
  bool is_winding_down_ = false;
  PollStatus status_;
  std::thread thread_;
};

}  // namespace safegate::files
