#pragma once

#include <string>

#include "base/time.h"
#include "message/message.h"

namespace safegate::cluster {

// Returns an entry of the Error Queue that keeps what a queue held in place of a gateway's message. Any thread may
// call.
Message message_of_unreadable_bytes(const MessageId& id, std::string bytes, ClockReading now);
// The id follows from the bytes, so that the entry is stored once however often they are read.
Message message_of_unreadable_bytes(std::string bytes, ClockReading now);

}  // namespace safegate::cluster
