#pragma once

#include <memory>
#include <optional>
#include <unordered_map>

#include "inputs/http_intake.h"
#include "inputs/input_api.h"
#include "webhooks/api/call.h"

namespace safegate::webhooks {

class Service;
struct Route;

// One shard's part of the webhooks inputs. It makes messages itself, and hands every call that waits to the Service's
// threads. The Shard owns it, and only that shard's thread may call. It must outlive the Service's threads, and every
// commit of a message that it has handed over, unless the loop has stopped for good.
class ApiIntake final : public inputs::InputApi, private engine::CommitListener {
 public:
  ApiIntake(inputs::HttpIntake::Dependencies deps, Service& service) : deps_(std::move(deps)), service_(service) {}

  std::optional<http::Refusal> on_head(const inputs::ApiTarget& target, const http::Request& request) override;
  void on_request(const inputs::ApiTarget& target, http::Request&& request, http::Server& server,
                  http::RequestId request_id) override;
  void reword(http::Refusal& refusal) override;

 private:
  // A message whose commit is awaited.
  struct Submitted {
    std::shared_ptr<const Content> content;
    std::shared_ptr<const engine::Addressing> addressing;
    std::shared_ptr<const inputs::NamedSender> sender;
    bool echoes_payload;
  };

  void hand_over(const Route& route, std::shared_ptr<Call> call, std::string token, http::RequestId request_id);
  void conclude(const Call& call, Reply reply, http::RequestId request_id);
  void on_commit_result(uint64_t request_id, engine::CommitResult commit_result, const MessageId& id) override;
  void answer_repeat(Submitted submitted, const MessageId& id, http::RequestId request_id);
  void answer(http::RequestId request_id, const Reply& reply, const inputs::NamedSender* sender);
  void refuse(http::RequestId request_id, http::Refusal refusal, const inputs::NamedSender* sender,
              engine::RefusalReason reason);

  inputs::HttpIntake::Dependencies deps_;
  Service& service_;
  http::Server* server_ = nullptr;
  std::unordered_map<uint64_t, Submitted> submitted_;
};

}  // namespace safegate::webhooks
