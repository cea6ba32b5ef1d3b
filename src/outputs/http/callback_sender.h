#pragma once

#include <list>
#include <optional>
#include <string>
#include <thread>

#include "http/client.h"
#include "net/cross_loop_queue.h"
#include "net/loop.h"

namespace safegate::outputs {

// Runs an http::Client on a thread and loop of its own, so that callbacks take no time from a shard's deliveries. Owned
// by a Context; it is called, and calls back, on the shard's thread. It adds a hook to the shard's loop, which must not
// run after the sender is destroyed.
class CallbackSender {
 public:
  static constexpr size_t kRingSize = 1024;

  CallbackSender(net::Loop& shard, std::vector<net::Address> name_servers, const http::ClientSettings& settings,
                 size_t ring_size = kRingSize);
  // Stops the thread, and drops the exchanges in flight without completing them.
  ~CallbackSender();

  // Starts the thread, unless it runs already.
  Status start();

  // Has the contract of http::Client::send. start() must have succeeded.
  void send(http::ClientRequest request, http::Completion& completion);

 private:
  // The shard's thread makes and frees a request. From `requests_` until its last report, only the sender's thread
  // changes it.
  struct CallbackRequest final : http::Completion {
    void done(http::Outcome&& outcome) override;
    void on_body_released() override { sender->results_.put({this, false}); }

    CallbackSender* sender = nullptr;
    std::list<CallbackRequest>::iterator place;
    http::Completion* completion = nullptr;
    http::ClientRequest request;
    std::string method, target, headers;  // What the request's views point to.
    std::optional<http::Outcome> result;
  };

  struct Report {
    CallbackRequest* callback = nullptr;
    bool is_done = false;  // Otherwise its body is released.
  };

  bool send_requests();
  bool report_results();

  std::list<CallbackRequest> callbacks_;
  // The loop is made with the shard, since there may be no descriptors to spare when the first callback comes.
  net::Loop loop_;
  net::Resolver resolver_;
  http::Client client_;
  net::CrossLoopQueue<CallbackRequest*> requests_;
  net::CrossLoopQueue<Report> results_;
  std::thread thread_;
};

}  // namespace safegate::outputs
