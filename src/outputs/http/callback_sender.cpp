#include "outputs/http/callback_sender.h"

#include <pthread.h>

#include <system_error>

namespace safegate::outputs {

CallbackSender::CallbackSender(net::Loop& shard, std::vector<net::Address> name_servers,
                               const http::ClientSettings& settings, size_t ring_size)
    : resolver_(loop_, std::move(name_servers)),
      client_(loop_, resolver_, settings),
      requests_(shard, loop_, ring_size),
      results_(loop_, shard, ring_size) {
  shard.each_turn([this] { return report_results(); });
  loop_.each_turn([this] { return send_requests(); });
}

CallbackSender::~CallbackSender() {
  if (!thread_.joinable()) return;
  loop_.stop();
  thread_.join();
}

Status CallbackSender::start() {
  if (thread_.joinable()) return Ok{};
  try {
    thread_ = std::thread([this] {
      pthread_setname_np(pthread_self(), "callbacks");
      loop_.run();
    });
  } catch (const std::system_error& error) {
    return Error{"The thread that sends callbacks cannot start: " + error.code().message()};
  }
  return Ok{};
}

void CallbackSender::send(http::ClientRequest request, http::Completion& completion) {
  SAFEGATE_CHECK(thread_.joinable());
  CallbackRequest& callback = callbacks_.emplace_front();
  callback.sender = this;
  callback.place = callbacks_.begin();
  callback.completion = &completion;
  request.method = callback.method.assign(request.method);
  request.target = callback.target.assign(request.target);
  request.headers = callback.headers.assign(request.headers);
  callback.request = std::move(request);
  requests_.put(&callback);
}

bool CallbackSender::send_requests() {
  for (CallbackRequest* callback = nullptr; requests_.take(callback);)
    client_.send(std::move(callback->request), *callback);
  return false;
}

void CallbackSender::CallbackRequest::done(http::Outcome&& outcome) {
  result.emplace(std::move(outcome));
  sender->results_.put({this, true});
}

// Returns true after reporting a result, so that the loop does not sleep: the result may have left work for a hook that
// has already run in this iteration.
bool CallbackSender::report_results() {
  bool any = false;
  for (Report report; results_.take(report); any = true) {
    CallbackRequest* callback = report.callback;
    if (!report.is_done) {
      callback->completion->on_body_released();
      continue;
    }
    callback->completion->done(std::move(*callback->result));
    callbacks_.erase(callback->place);
  }
  return any;
}

}  // namespace safegate::outputs
