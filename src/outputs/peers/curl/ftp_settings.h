#pragma once

#include <memory>
#include <optional>
#include <string>

#include "outputs/peers/curl/curl_session.h"

namespace safegate::outputs {

// What is particular to an output whose type is ftp.
struct FtpSettings {
  CurlSecurity security;
  std::string key;
  std::string passphrase;
  // The file is read for each new connection. Its text is here instead if it was given as a secret.
  std::string known_hosts_file;
  std::string known_hosts;
};

// Where a message goes on the server. A file is written under its temporary name, and then renamed.
struct FilePlace {
  static Result<FilePlace> of(const Errand& errand);

  std::string temporary;
  std::string final;
};

// Its outcomes have a `status` where the server gave an FTP reply code, or its like.
std::unique_ptr<Session> new_sftp_session(const FtpSettings& settings, Tether& tether);

}  // namespace safegate::outputs
