#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "config/graph.h"
#include "engine/store.h"
#include "files/claim.h"
#include "net/address_policy.h"

namespace safegate::store {
class DataFolder;
}

namespace safegate::files {

// What the pollers take from the configuration, at the start and at each reload.
struct Environment {
  std::shared_ptr<const config::Graph> graph;
  net::AddressPolicy::Shared policy;
  uint64_t max_body = 0;
};

struct NewMessage {
  std::shared_ptr<Content> content;
  Properties properties;
};

// The gateway as the pollers see it: its configuration, and the store that keeps claims and messages. The Pollers own
// it. Any thread but a shard's may call, while the shards run.
class Context {
 public:
  // All of these must outlive it.
  struct Dependencies {
    const store::DataFolder& folder;
    // Submits the mutations in one go, and waits for their results.
    std::function<std::vector<engine::CommitResult>(std::vector<engine::Mutation>)> commit;
    std::function<std::vector<net::Ip>(const std::string& host, Duration limit)> look_up;
    std::function<bool(std::string_view input)> is_stopped;
    std::function<bool()> takes_messages;
    // Of the gateways that share their claims, only one polls.
    std::function<bool()> is_leader;
  };

  explicit Context(Dependencies deps) : deps_(std::move(deps)) {}

  // No message is stored while `configure_shards` runs. So the shards always have the graph that routed a message.
  void configure(Environment environment, const std::function<void()>& configure_shards);
  Environment environment() const;

  std::vector<net::Ip> look_up(const std::string& host, Duration limit) const { return deps_.look_up(host, limit); }
  bool is_stopped(std::string_view input) const { return deps_.is_stopped(input); }
  bool takes_messages() const { return deps_.takes_messages(); }
  bool is_leader() const { return deps_.is_leader(); }

  std::vector<Claim> read_claims() const;
  // Stores the claim and the messages of its input, all or none. It is a conflict if another poller has changed the
  // claim, or if the input is gone. After `unavailable`, only a new reading of the claim tells how far it has come.
  engine::CommitResult store(Claim& claim, std::span<const NewMessage> messages = {});
  bool erase(const Claim& claim);

 private:
  engine::CommitResult replace(const Claim& claim, const std::optional<std::string>& value,
                               std::vector<engine::Mutation> accepts = {}) const;

  const Dependencies deps_;
  // The mutex guards the environment, and is held during each commit of messages.
  mutable std::mutex mutex_;
  Environment environment_;
};

}  // namespace safegate::files
