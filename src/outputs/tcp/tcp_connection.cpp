#include "outputs/tcp/tcp_connection.h"

#include <fmt/core.h>
#include <poll.h>

#include <algorithm>
#include <span>

#include "base/units.h"

namespace safegate::outputs {
namespace {

using FailureKind = net::ConnectionFailure::Kind;

constexpr Duration kStaleWithin = 1s;
constexpr Duration kLookUpAgainAfter = 5s;
constexpr size_t kMaxRepliesGivenUp = 1024;
constexpr int kMostReadsAtOnce = 8;
// How long a connection stays open for a refusal that a message has not asked for. It is short, since a receiver that
// takes one connection at a time keeps the next waiting meanwhile.
constexpr Duration kLingerForRefusals = 1s;
// To ask the kernel what has been delivered is a system call, so it is done once for this many messages.
constexpr size_t kSendsBetweenDeliveryChecks = 64;
// No readiness event tells that the receiver's host has acknowledged bytes.
constexpr Duration kDeliveryPollInterval = 20ms;

// Polls for a hang-up, which a read cannot show once it has met the end of the stream.
bool has_hung_up(const net::Stream& stream) {
  pollfd socket{.fd = stream.fd()};
  return ::poll(&socket, 1, 0) > 0;
}

}  // namespace

TcpConnection::TcpConnection(TcpClient& client, TcpClient::Key key, const TcpRequest& first)
    : client_(client),
      loop_(client.loop()),
      key_(std::move(key)),
      host_(first.host),
      protocol_(first.protocol),
      dialled_under_(first.policy),
      dialer_(std::make_unique<net::Dialer>(
          loop_, client.resolver(),
          net::Dialer::Target{first.host, first.port, protocol_->tls, first.policy, first.purpose, first.deadline},
          [this](Result<net::DialedConnection, net::ConnectionFailure> result) { on_connected(std::move(result)); })),
      lookup_([this](const net::Resolution& resolution) { on_looked_up(resolution); }),
      frames_(protocol_->framing, first.max_reply),
      idle_timer_([this] { close_when_settled(); }) {}

bool TcpConnection::has_room_for(const TcpRequest& request) const {
  // Until the address is known, only a request under the policy that judges it can wait for this connection.
  if (!stream_ && request.purpose != net::Purpose::configured && request.policy != dialled_under_) return false;
  return !retired_ && (protocol_->shares_connection || is_idle()) && !(request.is_redialled && has_served_);
}

bool TcpConnection::is_fit_for(const TcpRequest& request) const {
  if (stream_ && request.policy->judge_address(host_, address_, request.purpose)) return false;
  // Without tracking, whatever is half read would pass for the next message's reply.
  if (!protocol_->tracking && frames_.in_frame()) return false;
  const auto is_due = [&](const std::string& id) { return provisional_.is_due(id); };
  if (is_due(request.control_id) || std::ranges::any_of(request.expectation.other_ids, is_due)) return false;
  return outstanding_.is_clear_for(request.control_id, request.copy_id) &&
         outstanding_.size() <= awaiting_.size() + kMaxRepliesGivenUp;
}

void TcpConnection::retire() {
  retired_ = true;
  arm_idle_timer();
}

void TcpConnection::abandon() {
  awaiting_.clear();
  unwritten_.clear();
  written_.clear();
  break_off("the gateway stopped");
}

void TcpConnection::arm_idle_timer() {
  if (ended_ || !is_idle()) return;
  if (!stream_ || retired_) return loop_.soon(idle_timer_);
  loop_.timers().set(idle_timer_, loop_.now() + protocol_->idle_timeout);
}

void TcpConnection::send(TcpRequest&& request) {
  idle_timer_.cancel();
  frames_.set_limit(request.max_reply);
  PendingRequest& pending = unwritten_.emplace_back(*this, std::move(request));
  pending.place = std::prev(unwritten_.end());
  pending.reads_before = reads_;
  if (has_served_) pending.stale_until = loop_.now() + kStaleWithin;
  loop_.timers().set(pending.timer, pending.request.deadline);
  tracking_ = pending.request.protocol->tracking;
  if (pending.request.awaits_reply) outstanding_.sent(pending.request.control_id, pending.request.copy_id);
  if (!stream_) return;

  if (address_expires_ <= loop_.now() && !lookup_.pending()) {
    address_expires_ = loop_.now() + kLookUpAgainAfter;
    client_.resolver().resolve(host_, lookup_);
  }
  // Without a reply, nothing would show that the receiver has gone, and a write would still succeed. So the stream is
  // read first, past any unasked replies, to find its end.
  if (!pending.request.awaits_reply) read_what_has_come();
  if (!ended_ && unwritten_.size() == 1) on_writable();
}

void TcpConnection::on_connected(Result<net::DialedConnection, net::ConnectionFailure> result) {
  if (!result) return close(result.error());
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
  if (resolution.code != net::Resolution::Code::found) return;
  address_expires_ = resolution.expires;
  if (std::ranges::count(resolution.addresses, address_.ip) == 0) retire();
}

void TcpConnection::on_writable() {
  while (!unwritten_.empty()) {
    PendingRequest& pending = unwritten_.front();
    const TcpRequest& request = pending.request;
    if (!std::exchange(pending.begun, true) && request.awaits_reply) {
      awaiting_[request.control_id] = &pending;
      for (const std::string& id : request.expectation.other_ids) awaiting_.emplace(id, &pending);
    }
    const net::IoResult sent = stream_->write(std::string_view(request.frame).substr(pending.written));
    if (sent.state == net::IoResult::State::failed) {
      // The receiver may have refused a message before it hung up.
      const std::string why = stream_->failure();
      read_what_has_come();
      if (!ended_) break_off(why);
      return;
    }
    pending.written += sent.bytes;
    bytes_written_ += sent.bytes;
    if (pending.written < request.frame.size()) break;
    pending.is_written = true;
    pending.end = bytes_written_;
    written_.splice(written_.end(), unwritten_, pending.place);
    if (request.awaits_reply) {
      loop_.timers().set(pending.timer, std::min(request.deadline, now() + request.response_timeout));
    } else {
      settle_unanswered(pending);
    }
  }
  stream_->want_write(!unwritten_.empty());
}

void TcpConnection::on_readable() {
  char buffer[16 * kKiB];
  const net::IoResult received = stream_->read(buffer);
  if (received.state == net::IoResult::State::closed) return on_end_of_stream();
  if (received.state == net::IoResult::State::failed) return break_off(stream_->failure());
  bytes_read_ += received.bytes;
  if (received.bytes == 0 || !protocol_->awaits_replies) return;
  ++reads_;
  for (std::string_view input(buffer, received.bytes); !ended_ && !input.empty();) {
    if (std::optional<net::Frame> frame = frames_.take(input)) on_reply(std::move(*frame));
  }
  if (ended_) return;
  client_.replies().update(reply_account_, frames_.buffered());
  client_.replies().note_traffic(reply_account_, received.bytes);
}

void TcpConnection::on_reply_too_slow() {
  // Neither a small reply nor one that is alone in the budget is what makes memory short.
  if (frames_.buffered() <= net::BufferBudget::kSmall || frames_.buffered() > client_.replies().total() / 2) return;
  const net::ConnectionFailure failure = broken("the receiver stalled in a reply while others needed the memory");
  client_.warnings().warn("output {}: {}", protocol_->output, failure.message);
  close(failure);
}

void TcpConnection::read_what_has_come() {
  for (int reads = 0; reads < kMostReadsAtOnce && !ended_; ++reads) {
    const uint64_t before = bytes_read_;
    on_readable();
    if (bytes_read_ == before) break;
  }
}

void TcpConnection::on_reply(net::Frame&& frame) {
  using engine::StrayReplyKind;
  StrayReplyCounter& strays = client_.strays();
  if (frame.kind == net::Frame::Kind::noise)
    return strays.note(protocol_->output, StrayReplyKind::unrecognized, ": it is not MLLP");
  // Without tracking, every message and reply has the empty id.
  const TrackedReply reply = tracking_ ? TrackedReply::read(*tracking_, frame.bytes) : TrackedReply{.ids = {""}};
  if (reply.is_refusal_without_id() && on_refusal_without_id(reply, frame)) return arm_idle_timer();
  const bool is_about_sent = on_reply_to_sent(reply, frame.bytes);
  if (PendingRequest* pending = request_answered_by(reply)) return on_reply_to(*pending, reply, std::move(frame));
  if (is_about_sent) return arm_idle_timer();
  if (!reply.ids.empty()) return strays.note(protocol_->output, outstanding_.stray(reply.ids.front()));
  strays.note(protocol_->output, StrayReplyKind::unrecognized,
              frame.kind == net::Frame::Kind::too_large ? ": it is larger than max_size" : ": it has no control id");
}

TcpConnection::PendingRequest* TcpConnection::request_answered_by(const TrackedReply& reply) {
  for (const std::string& id : reply.ids) {
    if (const auto awaited = awaiting_.find(id); awaited != awaiting_.end()) return awaited->second;
  }
  return nullptr;
}

bool TcpConnection::on_refusal_without_id(const TrackedReply& reply, net::Frame& frame) {
  std::vector<PendingRequest*> requests;
  for (PendingRequest& pending : written_) requests.push_back(&pending);
  if (!unwritten_.empty() && unwritten_.front().begun) requests.push_back(&unwritten_.front());
  std::vector<ProvisionalSends::Shared> sends = provisional_.unrefused();
  // Messages that are past their time for an answer are candidates only if no other is.
  const auto is_past = [this](const ProvisionalSends::Shared& send) { return send->answerable_until <= loop_.now(); };
  if (!requests.empty() || !std::ranges::all_of(sends, is_past)) std::erase_if(sends, is_past);

  const size_t candidates = requests.size() + sends.size();
  for (const ProvisionalSends::Shared& send : sends) refuse_late(*send, frame.bytes, candidates);
  if (candidates == 1 && sends.empty()) {
    on_reply_to(*requests.front(), reply, std::move(frame));
    return true;
  }
  const bool leaves_half = !requests.empty() && !requests.back()->is_written;
  for (PendingRequest* pending : requests) settle(*pending, TcpReply{frame.bytes, candidates});
  if (leaves_half) break_off("the receiver refused a message while another was being sent");
  return candidates > 0;
}

void TcpConnection::on_reply_to(PendingRequest& pending, const TrackedReply& reply, net::Frame&& frame) {
  outstanding_.credited(pending.request.control_id);
  const bool leaves_half = !pending.is_written;
  if (frame.kind == net::Frame::Kind::too_large) {
    settle(pending, net::ConnectionFailure{FailureKind::malformed,
                                           fmt::format("The receiver's reply is larger than max_size ({}).",
                                                       format_size(pending.request.max_reply))});
  } else {
    const bool has_more_to_say =
        reply.is_provisional || (pending.request.expectation.other_messages > 0 && !reply.is_batch);
    if (!reply.refuses && has_more_to_say) expect_later_replies(pending, reply);
    settle(pending, TcpReply{std::move(frame.bytes)});
  }
  if (leaves_half) break_off("the receiver answered a message before it had all of it");
}

bool TcpConnection::on_reply_to_sent(const TrackedReply& reply, std::string_view bytes) {
  bool is_known = false;
  for (const std::string& id : reply.ids) {
    if (awaiting_.contains(id) || !provisional_.has(id)) continue;
    is_known = true;
    if (reply.is_provisional && !reply.refuses) continue;
    const ProvisionalSends::Shared send = provisional_.take(id);
    if (reply.refuses) refuse_late(*send, bytes, 1);
  }
  return is_known;
}

void TcpConnection::refuse_late(ProvisionalSends::Send& send, std::string_view reply, size_t candidates) {
  if (std::exchange(send.has_failed, true)) return;
  engine::Outcome outcome = outcome_of_refusal(*tracking_, reply, send.control_id, candidates);
  client_.fail_late({send.copy, outcome.cause, std::move(outcome.detail), std::move(outcome.properties)});
}

ProvisionalSends::Shared TcpConnection::expect_later_replies(const PendingRequest& pending, const TrackedReply& reply) {
  const TcpRequest& request = pending.request;
  const ReplyExpectation& expectation = request.expectation;
  auto send = std::make_shared<ProvisionalSends::Send>(ProvisionalSends::Send{request.copy, request.control_id});
  const Instant overdue = loop_.now() + request.response_timeout;
  // A receiver that cannot parse a message does not see that it asks for no answer.
  if (expectation.hears_later_error || reply.ids.empty()) send->answerable_until = overdue;
  send->awaited_until = expectation.hears_later_error ? overdue : loop_.now() + kLingerForRefusals;
  const auto expect = [&](const std::string& id) {
    const bool has_last_word = !reply.is_provisional && !reply.ids.empty() && reply.ids.front() == id;
    if (!has_last_word) provisional_.expect_reply(id, send, expectation.hears_later_error);
  };
  if (tracking_) expect(request.control_id);
  std::ranges::for_each(std::span(expectation.other_ids).first(expectation.other_messages), expect);
  return send;
}

void TcpConnection::settle_unanswered(PendingRequest& pending) {
  provisional_.expect_delivery(pending.end, expect_later_replies(pending, {}));
  delivery_timeout_ = pending.request.timeout;
  delivery_deadline_ = loop_.now() + delivery_timeout_;
  if (provisional_.undelivered() % kSendsBetweenDeliveryChecks == 0) forget_delivered();
  settle(pending, TcpReply{});
}

void TcpConnection::on_overdue(PendingRequest& pending) {
  const TcpRequest& request = pending.request;
  if (pending.is_written && !request.expectation.wants_success_ack) {
    outstanding_.credited(request.control_id);
    return settle_unanswered(pending);
  }
  net::ConnectionFailure failure{FailureKind::timeout};
  if (!pending.is_written) {
    failure.message = "timed out " + (stream_ ? "sending to " + address_.text() : dialer_->activity());
  } else if (loop_.now() >= request.deadline) {
    failure.message = "timed out waiting for a reply from " + address_.text();
  } else {
    failure = {FailureKind::unanswered, fmt::format("no reply from {} within response_timeout ({})", address_.text(),
                                                    format_duration(request.response_timeout))};
  }
  // Only tracking can tell a late reply from the next one. Bytes that the receiver's host has not even acknowledged
  // suggest that it has vanished, which the kernel would take many minutes to conclude.
  const bool must_close =
      pending.begun && (!pending.is_written || !protocol_->tracking || request.closes_if_unanswered ||
                        (written_.size() == 1 && stream_->unacknowledged_bytes() > 0));
  settle(pending, std::move(failure));
  if (must_close) break_off("the gateway closed it when another message timed out");
}

void TcpConnection::settle(PendingRequest& pending, TcpResult result) {
  has_served_ |= pending.is_written;
  const auto stop_awaiting = [&](const std::string& id) {
    if (const auto awaited = awaiting_.find(id); awaited != awaiting_.end() && awaited->second == &pending) {
      awaiting_.erase(awaited);
    }
  };
  stop_awaiting(pending.request.control_id);
  std::ranges::for_each(pending.request.expectation.other_ids, stop_awaiting);
  const std::function<void(TcpResult)> done = std::move(pending.request.done);
  (pending.is_written ? written_ : unwritten_).erase(pending.place);
  arm_idle_timer();
  done(std::move(result));
}

void TcpConnection::forget_delivered() {
  if (provisional_.undelivered() == 0) return;
  const uint64_t delivered = bytes_written_ - std::min<uint64_t>(stream_->unacknowledged_bytes(), bytes_written_);
  if (delivered > bytes_delivered_) {
    bytes_delivered_ = delivered;
    delivery_deadline_ = loop_.now() + delivery_timeout_;
  }
  provisional_.forget_delivered(bytes_delivered_);
}

// The socket stays open, since a receiver may close its own half and go on reading.
void TcpConnection::on_end_of_stream() {
  ended_ = retired_ = true;
  stream_->want_read(false);
  stream_->want_write(false);
  fail_or_redial_requests(broken("the receiver closed it"));
  close_when_settled();
}

void TcpConnection::close_when_settled() {
  if (const Instant until = ended_ ? Instant() : provisional_.awaited_until(); loop_.now() < until) {
    return loop_.timers().set(idle_timer_, until);
  }
  forget_delivered();
  if (provisional_.undelivered() == 0) return close({});
  if (has_hung_up(*stream_)) return break_off("the receiver closed it");
  if (loop_.now() >= delivery_deadline_) {
    return break_off(fmt::format("the receiver took nothing within timeout ({})", format_duration(delivery_timeout_)));
  }
  loop_.timers().set(idle_timer_, loop_.now() + kDeliveryPollInterval);
}

net::ConnectionFailure TcpConnection::broken(std::string_view why) const {
  return {FailureKind::broken, fmt::format("the connection to {} ended: {}", address_.text(), why)};
}

// The socket is not reset, although the kernel may then deliver what has failed here: at a reset, some systems discard
// bytes that they have acknowledged and their program has yet to read.
void TcpConnection::close(const net::ConnectionFailure& failure) {
  ended_ = true;
  idle_timer_.cancel();
  lookup_.cancel();
  client_.replies().release(reply_account_);
  dialer_->cancel();
  forget_delivered();
  for (const ProvisionalSends::Shared& send : provisional_.take_undelivered()) {
    if (std::exchange(send->has_failed, true)) continue;
    client_.fail_late({send->copy, Cause::retries_exceeded,
                       fmt::format("The receiver's host had not taken the whole message when {}.", failure.message)});
  }
  if (stream_) stream_->close();
  client_.remove(key_, *this);
  fail_or_redial_requests(failure);
}

void TcpConnection::fail_or_redial_requests(const net::ConnectionFailure& failure) {
  while (!is_idle()) {
    PendingRequest& pending = written_.empty() ? unwritten_.front() : written_.front();
    if (pending.request.is_redialled || pending.reads_before != reads_ || loop_.now() >= pending.stale_until) {
      settle(pending, failure);
      continue;
    }
    TcpRequest again = std::move(pending.request);
    (pending.is_written ? written_ : unwritten_).erase(pending.place);
    again.is_redialled = true;
    client_.send(std::move(again));
  }
}

}  // namespace safegate::outputs
