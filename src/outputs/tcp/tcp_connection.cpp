#include "outputs/tcp/tcp_connection.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/units.h"
#include "outputs/tracker.h"

namespace safegate::outputs {
namespace {

using Trouble = http::Failure::Kind;

constexpr Duration kStaleWithin = 1s;
constexpr Duration kLookUpAgainAfter = 5s;
constexpr size_t kMostRepliesGivenUp = 1024;

Trouble trouble_of(net::ConnectFailure::Kind kind) {
  using Why = net::ConnectFailure::Kind;
  return kind == Why::denied ? Trouble::denied : kind == Why::no_descriptor ? Trouble::no_descriptor : Trouble::connect;
}

}  // namespace

TcpConnection::TcpConnection(TcpClient& client, TcpClient::Key key, const TcpRequest& first)
    : client_(client),
      loop_(client.loop()),
      key_(std::move(key)),
      host_(first.host),
      wire_(first.wire),
      connector_(std::make_unique<net::Connector>(
          loop_, client.resolver(),
          net::Connector::Target{first.host, first.port, wire_->tls, first.policy, first.purpose, first.deadline},
          [this](Result<net::Connected, net::ConnectFailure> result) { on_connected(std::move(result)); })),
      lookup_([this](const net::Resolution& resolution) { on_looked_up(resolution); }),
      frames_(wire_->framing, first.max_reply),
      idle_timer_([this] { close({}); }) {}

bool TcpConnection::has_room_for(const TcpRequest& request) const {
  return !retired_ && (wire_->shares_connection || is_idle()) && !(request.is_redialled && has_served_);
}

bool TcpConnection::is_fit_for(const TcpRequest& request) const {
  if (stream_ && request.policy->judge_address(host_, address_, request.purpose)) return false;
  // Without tracking, whatever is half read would pass for the next message's reply.
  if (!wire_->tracking && frames_.in_frame()) return false;
  return ledger_.is_clear_for(request.control_id, request.copy_id) &&
         ledger_.size() <= awaiting_.size() + kMostRepliesGivenUp;
}

void TcpConnection::retire() {
  retired_ = true;
  rest_if_idle();
}

void TcpConnection::rest_if_idle() {
  if (closed_ || !is_idle()) return;
  if (retired_ || !stream_) return loop_.soon(idle_timer_);
  loop_.timers().set(idle_timer_, loop_.now() + wire_->idle_timeout);
}

void TcpConnection::send(TcpRequest&& request) {
  idle_timer_.cancel();
  frames_.set_limit(request.max_reply);
  Job& job = unwritten_.emplace_back(*this, std::move(request));
  job.place = std::prev(unwritten_.end());
  job.reads_before = reads_;
  if (has_served_) job.stale_until = loop_.now() + kStaleWithin;
  loop_.timers().set(job.timer, job.request.deadline);
  if (wire_->awaits_replies) ledger_.sent(job.request.control_id, job.request.copy_id);
  if (!stream_) return;

  if (address_expires_ <= loop_.now() && !lookup_.pending()) {
    address_expires_ = loop_.now() + kLookUpAgainAfter;
    client_.resolver().resolve(host_, lookup_);
  }
  // No reply will show that the peer has gone, and a write to it would still succeed.
  if (!wire_->awaits_replies) on_readable();
  if (!closed_ && unwritten_.size() == 1) on_writable();
}

void TcpConnection::on_connected(Result<net::Connected, net::ConnectFailure> result) {
  if (!result) return close({trouble_of(result.error().kind), result.error().message});
  stream_ = std::move(result->stream);
  address_ = result->address;
  address_expires_ = result->address_expires;
  stream_->observe(*this);
  stream_->want_read(true);
  stream_->keep_alive();
  on_writable();
}

// While the name servers do not answer, a connection that works is kept.
void TcpConnection::on_looked_up(const net::Resolution& resolution) {
  if (resolution.verdict != net::Resolution::Verdict::found) return;
  address_expires_ = resolution.expires;
  if (std::ranges::count(resolution.addresses, address_.ip) == 0) retire();
}

void TcpConnection::on_writable() {
  while (!unwritten_.empty()) {
    Job& job = unwritten_.front();
    const TcpRequest& request = job.request;
    if (!std::exchange(job.begun, true) && wire_->awaits_replies) awaiting_[request.control_id] = &job;
    const net::Transfer sent = stream_->write(std::string_view(request.frame).substr(job.written));
    if (sent.state == net::Transfer::State::failed) return break_off(stream_->failure());
    job.written += sent.bytes;
    if (job.written < request.frame.size()) break;
    job.is_written = true;
    written_.splice(written_.end(), unwritten_, job.place);
    if (wire_->awaits_replies) {
      loop_.timers().set(job.timer, std::min(request.deadline, now() + request.response_timeout));
    } else {
      settle(job, std::string());
    }
  }
  stream_->want_write(!unwritten_.empty());
}

void TcpConnection::on_readable() {
  char buffer[16 * kKiB];
  const net::Transfer received = stream_->read(buffer);
  if (received.state == net::Transfer::State::closed) return break_off("the receiver closed it");
  if (received.state == net::Transfer::State::failed) return break_off(stream_->failure());
  if (received.bytes == 0 || !wire_->awaits_replies) return;
  ++reads_;
  for (std::string_view input(buffer, received.bytes); !closed_ && !input.empty();) {
    if (std::optional<net::Frame> frame = frames_.take(input)) on_reply(std::move(*frame));
  }
}

void TcpConnection::on_reply(net::Frame&& frame) {
  using engine::Stray;
  StrayReplies& strays = client_.strays();
  if (frame.kind == net::Frame::Kind::noise) return strays.note(wire_->output, Stray::unrecognized, ": it is not MLLP");
  const bool too_large = frame.kind == net::Frame::Kind::too_large;
  const std::optional<std::string> id = wire_->tracking ? answered_id(*wire_->tracking, frame.bytes) : std::string();
  if (!id) {
    return strays.note(wire_->output, Stray::unrecognized,
                       too_large ? ": it is larger than max_size" : ": it has no control id");
  }
  const auto awaited = awaiting_.find(*id);
  if (awaited == awaiting_.end()) return strays.note(wire_->output, ledger_.stray(*id));

  ledger_.credited(*id);
  Job& job = *awaited->second;
  const bool leaves_half = !job.is_written;
  if (too_large) {
    settle(job, http::Failure{Trouble::malformed, fmt::format("The receiver's reply is larger than max_size ({}).",
                                                              format_size(job.request.max_reply))});
  } else {
    settle(job, std::move(frame.bytes));
  }
  if (leaves_half) break_off("the receiver answered a message before it had all of it");
}

void TcpConnection::on_overdue(Job& job) {
  const TcpRequest& request = job.request;
  http::Failure failure{Trouble::timeout};
  if (!job.is_written) {
    failure.message = "timed out " + (stream_ ? "sending to " + address_.text() : connector_->activity());
  } else if (loop_.now() >= request.deadline) {
    failure.message = "timed out waiting for a reply from " + address_.text();
  } else {
    failure = {Trouble::unanswered, fmt::format("no reply from {} within response_timeout ({})", address_.text(),
                                                format_duration(request.response_timeout))};
  }
  // Only tracking can tell a late reply from the next one. Bytes that the peer has not even acknowledged suggest that
  // it has vanished, which the kernel would take many minutes to conclude.
  const bool must_close = job.begun && (!job.is_written || !wire_->tracking || request.closes_if_unanswered ||
                                        (written_.size() == 1 && stream_->has_unacknowledged_bytes()));
  settle(job, std::move(failure));
  if (must_close) break_off("the gateway closed it when another message timed out");
}

void TcpConnection::settle(Job& job, TcpResult result) {
  has_served_ |= job.is_written;
  if (const auto awaited = awaiting_.find(job.request.control_id);
      awaited != awaiting_.end() && awaited->second == &job) {
    awaiting_.erase(awaited);
  }
  const std::function<void(TcpResult)> done = std::move(job.request.done);
  (job.is_written ? written_ : unwritten_).erase(job.place);
  rest_if_idle();
  done(std::move(result));
}

void TcpConnection::break_off(std::string_view why) {
  close({Trouble::broken, fmt::format("the connection to {} ended: {}", address_.text(), why)});
}

void TcpConnection::close(const http::Failure& failure) {
  closed_ = true;
  idle_timer_.cancel();
  lookup_.cancel();
  connector_->cancel();
  if (stream_) stream_->close();
  client_.remove(key_, *this);
  while (!is_idle()) {
    Job& job = written_.empty() ? unwritten_.front() : written_.front();
    if (job.request.is_redialled || job.reads_before != reads_ || loop_.now() >= job.stale_until) {
      settle(job, failure);
      continue;
    }
    TcpRequest again = std::move(job.request);
    (job.is_written ? written_ : unwritten_).erase(job.place);
    again.is_redialled = true;
    client_.send(std::move(again));
  }
}

}  // namespace safegate::outputs
