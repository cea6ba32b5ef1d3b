#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "config/graph.h"
#include "engine/intake.h"
#include "engine/metrics.h"
#include "engine/readiness.h"
#include "http/server.h"
#include "inputs/http_input.h"
#include "inputs/input_api.h"
#include "inputs/settings.h"
#include "inputs/submission.h"
#include "inputs/token_map.h"
#include "net/address_policy.h"

namespace safegate::inputs {

// One shard's HTTP intake: /http-safe/in, /in/NAME, /healthz and /readyz. The Shard owns it, and only that shard's
// thread may call it. It must outlive every commit of a message that it has handed over, unless the loop has stopped
// for good.
class HttpIntake final : private http::Handler {
 public:
  // All of these must outlive the intake.
  struct Dependencies {
    net::Loop& loop;
    engine::Intake& intake;
    const engine::Readiness& readiness;
    engine::ShardMetrics& metrics;
    // Reports whether the named input is stopped. It is called for every message.
    std::function<bool(std::string_view)> is_stopped;
  };

  // The API, if there is one, must outlive the intake too.
  explicit HttpIntake(Dependencies deps, InputApi* api = nullptr);

  // Call this before the first request, and at each reload. The pointers must not be null.
  void configure(const Settings& settings, std::shared_ptr<const config::Graph> graph,
                 std::shared_ptr<const net::AddressPolicy> policy);

  // The shard uses the server to start and stop listening.
  http::Server& server() { return server_; }

 private:
  // One named sender, all the anonymous ones, or all that sign. It gets the results of its commits, so it stays even if
  // a reload removes the sender.
  struct Caller final : engine::CommitListener {
    explicit Caller(HttpIntake& owner) : intake(owner) {}
    void on_commit_result(uint64_t request_id, engine::CommitResult commit_result, const MessageId& id) override {
      intake.answer_commit(*this, http::RequestId{request_id}, commit_result, id);
    }
    void on_awaiting(uint64_t request_id) override {
      intake.deps_.metrics.accepted.add();
      intake.server_.release(http::RequestId{request_id});
    }
    void on_answer(uint64_t request_id, const MessageId& id, const engine::Answer& answer) override {
      intake.send_answer(*this, http::RequestId{request_id}, id, answer);
    }

    HttpIntake& intake;
    // The sender is null for the anonymous ones.
    std::shared_ptr<const NamedSender> sender;
    net::AddressPolicy::Shared policy;
  };

  std::optional<http::Refusal> on_head(const http::Request& request) override;
  void on_request(http::Request&& request, http::RequestId request_id) override;
  void reword(const http::Request& request, http::Refusal& refusal) override;
  void on_refused(int status) override;
  void on_peer_refused(net::PeerRefusal reason) override;

  // Returns null if the request needs a token, and has none that is known.
  Caller* identify(const http::Request& request);
  // Returns the caller that the token and the certificate agree on, or null.
  Caller* find_caller(std::string_view token, const net::ClientCertificate* certificate) const;
  std::optional<ApiTarget> api_target_of(const http::Request& request) const;
  // Returns null if the path is not that of an http input, or of http-safe.
  const config::Component* input_at(std::string_view route) const;
  // Returns the input, or a refusal if there is none, the caller may not use it or it is stopped.
  Result<const config::Component*, http::Refusal> find_open_input(const Caller* caller, const config::Component* input,
                                                                  const http::Request& request) const;
  // Answers the request itself, and returns false, unless it is a signed event. Otherwise it sets `shown`.
  bool admit_signed(const HttpInputSettings& settings, const http::Request& request, http::RequestId request_id,
                    http::ShownSignature& shown);
  http::Refusal refuse_signature(const http::Request& request, const http::SignatureScheme& scheme);
  std::optional<engine::DedupClaim> claim_event(const config::Component& input, const http::Request& request,
                                                const http::ShownSignature& shown,
                                                const engine::EnqueueOptions& options) const;
  Result<std::shared_ptr<Content>, http::Refusal> read_message(const Caller& caller, const config::Component& input,
                                                               http::Request&& request,
                                                               const http::ShownSignature& shown,
                                                               SubmitOptions& submit_options);
  void answer_probe(std::string_view route, std::string_view method, http::RequestId request_id);
  void answer_commit(const Caller& caller, http::RequestId request_id, engine::CommitResult commit_result,
                     const MessageId& id);
  void send_answer(const Caller& caller, http::RequestId request_id, const MessageId& id, const engine::Answer& answer);
  void count_refusal(const Caller* caller, engine::RefusalReason reason);

  Dependencies deps_;
  InputApi* api_;
  bool has_api_inputs_ = false;
  Caller anonymous_{*this};
  Caller signing_{*this};
  TextMap<Caller> named_;
  TokenMap<Caller*> callers_;
  TextMap<Caller*> callers_by_certificate_;
  bool asks_for_token_ = false;
  Duration dedup_window_{};
  StoreRefusalSettings store_;
  std::shared_ptr<const config::Graph> graph_;
  const config::Component* http_safe_ = nullptr;
  SubmissionReader reader_;
  std::string id_header_;  // Reused for each answer, to save an allocation.
  http::Server server_;
};

}  // namespace safegate::inputs
