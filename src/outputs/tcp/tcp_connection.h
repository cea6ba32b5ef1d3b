#pragma once

#include <list>
#include <memory>
#include <string>

#include "net/dialer.h"
#include "outputs/tcp/outstanding_replies.h"
#include "outputs/tcp/provisional_sends.h"
#include "outputs/tcp/tcp_client.h"

namespace safegate::outputs {

// One connection of a tcp output, from the lookup of its host on. Owned by the TcpClient, from which it removes itself
// when it closes; call only on that client's thread.
class TcpConnection final : public net::Disposable, private net::Stream::Observer {
 public:
  // Starts to connect for the request, which must then be given to send().
  TcpConnection(TcpClient& client, TcpClient::Key key, const TcpRequest& first);

  bool has_room_for(const TcpRequest& request) const;
  bool is_fit_for(const TcpRequest& request) const;
  void send(TcpRequest&& request);

  // Stops taking requests, and closes once the messages that were sent cannot fail any more. It never closes from
  // inside this call.
  void retire();
  // Closes at once, and drops the requests that are under way.
  void abandon();

 private:
  struct PendingRequest;
  using PendingRequests = std::list<PendingRequest>;
  struct PendingRequest {
    PendingRequest(TcpConnection& connection, TcpRequest&& given)
        : request(std::move(given)), timer([&connection, this] { connection.on_overdue(*this); }) {}

    TcpRequest request;
    Timer timer;
    PendingRequests::iterator place;
    // Part of the frame may have been written, so the stream can carry nothing else until the rest is.
    bool begun = false;
    size_t written = 0;
    bool is_written = false;
    // How many bytes the connection had written once it had written this frame.
    uint64_t end = 0;
    // If the connection ends before this time with nothing more read, the receiver is taken to have closed it for being
    // idle.
    Instant stale_until;
    uint64_t reads_before = 0;
  };

  void on_connected(Result<net::DialedConnection, net::ConnectionFailure> result);
  void on_looked_up(const net::Resolution& resolution);
  void on_writable() override;
  void on_readable() override;
  void read_what_has_come();
  void on_reply_too_slow();
  void on_reply(net::Frame&& frame);
  // Returns false if the refusal can be meant for no message.
  bool on_refusal_without_id(const TrackedReply& reply, net::Frame& frame);
  void on_reply_to(PendingRequest& pending, const TrackedReply& reply, net::Frame&& frame);
  // Returns false if the reply is about no message that already counts as sent.
  bool on_reply_to_sent(const TrackedReply& reply, std::string_view bytes);
  void on_overdue(PendingRequest& pending);
  PendingRequest* request_answered_by(const TrackedReply& reply);
  void settle_unanswered(PendingRequest& pending);
  // Keeps the request's messages for a later refusal, except those for which this reply is final.
  ProvisionalSends::Shared expect_later_replies(const PendingRequest& pending, const TrackedReply& reply);
  void refuse_late(ProvisionalSends::Send& send, std::string_view reply, size_t candidates);
  void forget_delivered();
  void settle(PendingRequest& pending, TcpResult result);
  void arm_idle_timer();
  void on_end_of_stream();
  void close_when_settled();
  net::ConnectionFailure broken(std::string_view why) const;
  void break_off(std::string_view why) { close(broken(why)); }
  // The only way to close the socket. It fails every message whose bytes the receiver's host has not acknowledged.
  void close(const net::ConnectionFailure& failure);
  void fail_or_redial_requests(const net::ConnectionFailure& failure);
  bool is_idle() const { return unwritten_.empty() && written_.empty(); }

  TcpClient& client_;
  net::Loop& loop_;
  const TcpClient::Key key_;
  const std::string host_;
  const std::shared_ptr<const TcpProtocol> protocol_;
  const net::AddressPolicy::Shared dialled_under_;
  std::unique_ptr<net::Dialer> dialer_;
  std::unique_ptr<net::Stream> stream_;
  net::Address address_;
  Instant address_expires_ = kNever;
  net::DnsLookup lookup_;

  PendingRequests unwritten_;
  PendingRequests written_;
  // The requests whose writing has begun, by control id.
  TextMap<PendingRequest*> awaiting_;
  OutstandingReplies outstanding_;
  ProvisionalSends provisional_;
  // The scheme of the latest request, since a reload may change the codes and keep the connection.
  std::shared_ptr<const config::TrackingScheme> tracking_;
  uint64_t bytes_written_ = 0;
  uint64_t bytes_delivered_ = 0;
  // How long a connection that is due to close waits for the receiver's host to take more bytes, and until when.
  Duration delivery_timeout_{};
  Instant delivery_deadline_;
  uint64_t bytes_read_ = 0;
  net::FrameReader frames_;
  net::BufferBudget::Account reply_account_{[this] { on_reply_too_slow(); }};
  uint64_t reads_ = 0;

  bool has_served_ = false;
  bool retired_ = false;
  // The connection reads and writes no more, though its socket may stay open for bytes that are on their way.
  bool ended_ = false;
  Timer idle_timer_;
};

}  // namespace safegate::outputs
