#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "cluster/broker/queues.h"

namespace safegate::cluster {

// All that the cluster knows of RabbitMQ: a session with one of the brokers, which is opened again whenever it ends.
// Anything unexpected ends it. The broker then hands out again what was not acknowledged, and no callback of that
// session is called any more, so there is one way to recover. Call it only on its loop's thread, and, but for start(),
// acknowledge() and the const methods, only while it is connected. No callback comes from within a call.
class Broker {
 public:
  class Observer {
   public:
    virtual void on_connected() = 0;
    // This may come from within fail().
    virtual void on_disconnected() = 0;

   protected:
    ~Observer() = default;
  };

  enum class Confirmation : uint8_t {
    taken,     // A majority of brokers has the bytes.
    refused,   // The queue is full, or has no leader.
    no_queue,  // The queue is gone.
  };

  struct Delivery {
    uint64_t tag = 0;
    // The broker has delivered it to some node before.
    bool is_repeat = false;
    // The entry's offset, if the queue is a stream.
    uint64_t offset = 0;
    std::string bytes;
  };

  struct Count {
    // The messages that no reader holds.
    uint32_t messages = 0;
    uint32_t readers = 0;
  };

  // A reader's number is never zero, and never used again.
  using Reader = uint64_t;

  // The trouble before the first session has either begun or failed.
  static constexpr const char* kConnecting = "This node is connecting to a broker.";

  virtual ~Broker() = default;

  // Begins to connect. The observer must outlive the broker.
  virtual void start(Observer& observer) = 0;
  virtual bool is_connected() const = 0;
  // Returns why the broker takes no messages, if it does not. The text is a literal.
  virtual std::optional<std::string_view> trouble() const = 0;
  // Whether the trouble is that the broker is short of room, which emptying its queues may end.
  virtual bool is_blocked() const { return false; }
  // Ends the session, if there is one, and tries the next broker.
  virtual void fail(const std::string& reason) = 0;

  // These three are carried out one at a time, in order. The count is missing if the queue is.
  virtual void declare(const Queue& queue, std::function<void()> done) = 0;
  virtual void count(const Queue& queue, std::function<void(std::optional<Count>)> done) = 0;
  virtual void erase(const Queue& queue, std::function<void()> done) = 0;

  // A queue keeps the order of one session's messages. The caller bounds how much is unconfirmed. Do not call it while
  // the queue is refusing, which a stream never is.
  virtual void publish(const Queue& queue, std::string_view bytes, std::function<void(Confirmation)> done) = 0;
  // True from when the broker refuses a message for this queue until a second later.
  virtual bool is_refusing(const Queue& queue) const = 0;

  // The broker sends `window` messages ahead of their acknowledgements. A stream is read from `offset`, or from its
  // first entry if that is later.
  virtual Reader read(const Queue& queue, uint16_t window, uint64_t offset,
                      std::function<void(Delivery&&)> on_delivery) = 0;
  // It does nothing if the reader has been closed, or belongs to an earlier session.
  virtual void acknowledge(Reader reader, uint64_t tag) = 0;
  // After cancel() only what is on its way comes. After close() nothing does, and the rest goes back to the queue.
  virtual void cancel(Reader reader) = 0;
  virtual void close(Reader reader) = 0;
  // While it is paused, no reader gets anything, and nothing but publish() is answered.
  virtual void pause(bool paused) = 0;
  // Calls back once the broker has read every acknowledgement so far, which closing the socket might otherwise cut off,
  // and the readers have all that their channels had been given.
  virtual void flush(std::function<void()> done) = 0;
};

}  // namespace safegate::cluster
