#include "outputs/context.h"

#include "outputs/callback_sender.h"
#include "script/pool.h"

namespace safegate::outputs {

Context::Context(net::Loop& loop, const http::ClientSettings& settings)
    : loop_(loop),
      client_(loop, settings),
      callbacks_(std::make_unique<CallbackSender>(loop, settings)),
      scripts_(std::make_unique<script::Pool>(loop)),
      policy_(std::make_shared<const net::AddressPolicy>()) {}

Context::~Context() = default;

void Context::stop_workers() { scripts_.reset(); }

void Context::configure(std::shared_ptr<const net::AddressPolicy> policy, uint64_t max_reply) {
  policy_ = std::move(policy);
  max_reply_ = max_reply;
}

}  // namespace safegate::outputs
