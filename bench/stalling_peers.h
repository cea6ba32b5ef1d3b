#pragma once

#include <deque>
#include <memory>
#include <string>
#include <string_view>

#include "base/text.h"
#include "bench/restartable_server.h"

// Targets and senders that begin an exchange and never end it. A scenario owns them, and the loop must outlive them.
namespace safegate::bench {

// A connection that sends a text, which must outlive it, and then stays silent. It discards what it reads.
class StallingConnection {
 public:
  // Each byte that is sent or read is added to `bytes_moved`.
  StallingConnection(net::Loop& loop, Descriptor socket, std::string_view text, uint64_t& bytes_moved);

  void start_sending() { writable_.enable(!unsent_.empty()); }
  // The text is sent once something has been read, if it has not been sent before.
  void start_reading() { readable_.enable(true); }
  // Only a connection that reads notices that its peer has closed it.
  bool is_open() const { return is_open_; }

 private:
  void read();
  void write();
  void end();

  Descriptor socket_;
  std::string_view unsent_;
  uint64_t& bytes_moved_;
  bool is_open_ = true;
  net::FdWatcher readable_, writable_;
};

// Stands for one target at each address of a port. A new connection to an address ends the one before it, so that the
// connections which the gateway has abandoned do not use up the harness's descriptors.
class StallingTargets {
 public:
  enum class Stall { before_reading, before_answering, within_answer };
  static Result<std::unique_ptr<StallingTargets>> listen(net::Loop& loop, const ReservedPort& port, Stall stall);

  // Returns how many of the targets the gateway has connected to.
  uint64_t reached() const { return connections_.size(); }
  uint64_t bytes_moved() const { return bytes_moved_; }

 private:
  StallingTargets(net::Loop& loop, Descriptor listener, Stall stall);
  void accept();

  net::Loop& loop_;
  Descriptor listener_;
  Stall stall_;
  std::string answer_;
  uint64_t bytes_moved_ = 0;
  TextMap<std::unique_ptr<StallingConnection>> connections_;
  net::FdWatcher acceptable_;
};

// Requests that each announce a body of 1 MiB. One in 25 stalls near its end and the others after 32 KiB, since the
// kernel has no room for thousands of whole bodies that the gateway does not read.
class StalledUploads {
 public:
  // `headers` is a header block without Host or Content-Length.
  StalledUploads(net::Loop& loop, const net::Address& gateway, std::string_view path, std::string_view headers);

  Status add();
  uint64_t started() const { return connections_.size(); }
  uint64_t still_open() const;
  uint64_t bytes_moved() const { return bytes_moved_; }

 private:
  net::Loop& loop_;
  net::Address gateway_;
  std::string request_;
  uint64_t bytes_moved_ = 0;
  std::deque<StallingConnection> connections_;
};

}  // namespace safegate::bench
