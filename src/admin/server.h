#pragma once

#include <memory>
#include <string>
#include <vector>

#include "admin/control.h"
#include "admin/documents.h"
#include "admin/sealing.h"
#include "admin/settings.h"
#include "base/descriptor.h"
#include "base/result.h"
#include "engine/message_reader.h"
#include "net/address_policy.h"

namespace safegate::admin {

// The admin listener: health, metrics, the REST API and the console. It runs a loop on a thread of its own, and thread
// pools for the calls that wait for the disk or for peers. Owned by the Gateway; any thread may call. The reader and
// the control must outlive it.
class Server {
 public:
  // Serves on the listening sockets. The policy judges the targets that operators edit in. It fails
  // if the token's file in the data folder can be neither read nor made, or if the audit file cannot be opened.
  // `documents` is null unless the gateway is in a cluster, and must outlive the server.
  static Result<std::unique_ptr<Server>> start(std::vector<Descriptor> sockets, const Settings& settings,
                                               std::shared_ptr<const net::AddressPolicy> policy,
                                               std::string data_folder, Sealing sealing,
                                               const engine::MessageReader& reader, Control& control,
                                               Documents* documents);

  // Ends the jobs and waits for the calls in progress, so the calls that they make to the control must still return.
  ~Server();

  // Applies the token, TLS and policy and reopens the audit file, or fails as start() does and changes nothing. Any
  // thread may call it, from inside Control::reload too.
  Status configure(const Settings& settings, std::shared_ptr<const net::AddressPolicy> policy);

 private:
  class Core;
  explicit Server(std::unique_ptr<Core> core);

  std::unique_ptr<Core> core_;
};

}  // namespace safegate::admin
