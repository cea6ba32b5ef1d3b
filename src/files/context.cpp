#include "files/context.h"

#include "engine/decisions.h"
#include "files/settings.h"
#include "store/document_mutations.h"

namespace safegate::files {
namespace {

using engine::CommitResult;
using engine::Mutation;

constexpr std::string_view kClaimPrefix = "claim/";

}  // namespace

void Context::configure(Environment environment, const std::function<void()>& configure_shards) {
  const std::lock_guard lock(mutex_);
  configure_shards();
  environment_ = std::move(environment);
}

Environment Context::environment() const {
  const std::lock_guard lock(mutex_);
  return environment_;
}

// The files of a damaged claim stay in their folder, where they are reported as another gateway's.
std::vector<Claim> Context::read_claims() const {
  std::vector<Claim> claims;
  for (const store::Document& document : store::read_documents(deps_.folder, kClaimPrefix, "", false, SIZE_MAX)) {
    std::optional<Claim> claim = document.damaged ? std::nullopt : Claim::decode(document.value);
    if (claim) claims.emplace_back(std::move(*claim)).as_stored = document.value;
  }
  return claims;
}

CommitResult Context::store(Claim& claim, std::span<const NewMessage> messages) {
  const std::lock_guard lock(mutex_);
  const config::Component* input = environment_.graph->find(claim.input);
  if (input == nullptr || !PollSettings::of(*input)) return CommitResult::conflict;
  std::vector<Mutation> mutations;
  for (const NewMessage& message : messages) {
    const ClockReading now = Clock().read();
    message.content->arrival = {claim.input, now.wall};
    mutations.push_back(engine::admit(*environment_.graph, message.content, {}, now, message.properties));
  }
  std::string encoded = claim.encode();
  const CommitResult result = replace(claim, encoded, std::move(mutations));
  if (result == CommitResult::stored) claim.as_stored = std::move(encoded);
  return result;
}

bool Context::erase(const Claim& claim) { return replace(claim, std::nullopt) == CommitResult::stored; }

// Values are compared, since a version that is read after a commit may already be that of the next leader's.
CommitResult Context::replace(const Claim& claim, const std::optional<std::string>& value,
                              std::vector<Mutation> accepts) const {
  const std::string key = std::string(kClaimPrefix) + claim.token;
  const store::Document before = store::read_document_or_new(deps_.folder, key);
  if (before.damaged || before.value != claim.as_stored) return CommitResult::conflict;
  std::optional<store::Document> after;
  if (value) after = store::Document{.key = key, .value = *value};
  return deps_.commit(store::document_mutations(before, std::move(after), std::move(accepts))).front();
}

}  // namespace safegate::files
