// The ftp output over SSH.
#include <fmt/core.h>
#include <sys/mman.h>

#include "base/descriptor.h"
#include "config/file.h"
#include "outputs/peers/curl/ftp_settings.h"
#include "outputs/peers/curl/known_hosts.h"

namespace safegate::outputs {
namespace {

constexpr uint16_t kFileRefused = 550;

// libcurl takes keys only as files, and these must not touch a disk.
class MemoryFile {
 public:
  Status fill(std::string_view text) {
    file_ = Descriptor(memfd_create("ssh", MFD_CLOEXEC));
    if (file_ && write(file_.get(), text.data(), text.size()) == std::ssize(text)) return Ok{};
    return Error{errno_text(errno)};
  }
  std::string path() const { return fmt::format("/proc/self/fd/{}", file_.get()); }

 private:
  Descriptor file_;
};

// As an argument of one of libcurl's SFTP commands.
std::string sftp_argument(std::string_view path) {
  std::string argument = path.starts_with("~/") ? "\"." : "\"/";
  for (const char c : path.substr(path.starts_with("~/") ? 1 : 0)) {
    if (c == '"' || c == '\\') argument += '\\';
    argument += c;
  }
  return argument + '"';
}

// libcurl has one code for every failure of a command, so only its words tell them apart.
bool command_failed_with(const std::string& error, std::initializer_list<std::string_view> reasons) {
  return std::ranges::any_of(reasons, [&](std::string_view reason) { return error.ends_with(reason); });
}

class SftpSession final : public CurlSession {
 public:
  SftpSession(const FtpSettings& settings, Tether& tether) : CurlSession(tether), settings_(settings) {}

  engine::Outcome send(const Errand& errand) override {
    const Result<FilePlace> place = FilePlace::of(errand);
    if (!place) return cannot_send(place.error());
    if (const Status loaded = load_keys(errand.call.peer); !loaded) return broken(errand, loaded.error().message);
    Transfer transfer = store(errand, *place, false);
    // OpenSSH will not rename onto a file that exists, as one does after an attempt whose reply was lost. The upload is
    // repeated too, so that the file is never removed unless its successor is known to be there.
    if (is_in_the_way(transfer)) transfer = store(errand, *place, true);
    if (transfer.succeeded()) return {};
    if (transfer.code == CURLE_QUOTE_ERROR) return rename_failure(errand, *place, transfer);
    if (!transfer.logged_in) return login_failure(errand, transfer);
    if (transfer.code == CURLE_REMOTE_ACCESS_DENIED || transfer.code == CURLE_REMOTE_FILE_NOT_FOUND)
      return refusal(transfer);
    return failure(errand, transfer);
  }

 private:
  Status load_keys(const Peer& peer) {
    if (has_keys_) return Ok{};
    const Result<std::string> known_hosts =
        settings_.known_hosts_file.empty() ? settings_.known_hosts : config::read_text_file(settings_.known_hosts_file);
    if (!known_hosts) return Error{fmt::format("Cannot read known_hosts: {}.", known_hosts.error().message)};
    const std::string host_keys = host_keys_of(*known_hosts, peer.host, peer.port);
    if (host_keys.empty()) {
      return Error{fmt::format("known_hosts has no host key for {}; ssh-keyscan prints the lines to add.",
                               known_host_name(peer.host, peer.port))};
    }
    Status filled = host_keys_.fill(host_keys);
    if (filled && !settings_.key.empty()) filled = key_.fill(settings_.key + "\n");
    if (!filled) return Error{fmt::format("Cannot hand the keys to libcurl: {}.", filled.error().message)};
    has_keys_ = true;
    return Ok{};
  }

  // It never uses an agent, nor the keys in the home folder of whoever runs the gateway.
  void begin_sftp(const Errand& errand, std::string_view path) {
    begin(errand, path);
    set(CURLOPT_SSH_KNOWNHOSTS, host_keys_.path().c_str());
    long methods = errand.call.peer.password.empty() ? 0 : CURLSSH_AUTH_PASSWORD | CURLSSH_AUTH_KEYBOARD;
    if (!settings_.key.empty()) {
      methods |= CURLSSH_AUTH_PUBLICKEY;
      set(CURLOPT_SSH_PRIVATE_KEYFILE, key_.path().c_str());
      set(CURLOPT_KEYPASSWD, settings_.passphrase.c_str());
    }
    set(CURLOPT_SSH_AUTH_TYPES, methods);
  }

  Transfer store(const Errand& errand, const FilePlace& place, bool makes_way) {
    begin_sftp(errand, place.temporary);
    upload(errand.copy.content->body);
    const std::string final = sftp_argument(place.final);
    std::vector<std::string> commands = {fmt::format("rename {} {}", sftp_argument(place.temporary), final)};
    if (makes_way) commands.insert(commands.begin(), "*rm " + final);
    const CurlList after = curl_list(commands);
    set(CURLOPT_POSTQUOTE, after.get());
    return perform();
  }

  static bool is_in_the_way(const Transfer& transfer) {
    return transfer.code == CURLE_QUOTE_ERROR &&
           command_failed_with(transfer.error, {"Operation failed", "already exists"});
  }

  // When the connection breaks in a command, libcurl repeats the reason of the last one that was refused. So a refusal
  // is believed only if the same connection then serves to remove the temporary file.
  engine::Outcome rename_failure(const Errand& errand, const FilePlace& place, const Transfer& transfer) {
    if (is_in_the_way(transfer) ||
        command_failed_with(transfer.error, {"Permission denied", "not supported by SFTP server"})) {
      begin_sftp(errand, "");
      const CurlList commands = curl_list({"*rm " + sftp_argument(place.temporary)});
      set(CURLOPT_QUOTE, commands.get());
      set(CURLOPT_NOBODY, 1L);
      long new_connections = 0;
      if (perform().succeeded() && curl_easy_getinfo(handle(), CURLINFO_NUM_CONNECTS, &new_connections) == CURLE_OK &&
          new_connections == 0) {
        return refusal(transfer);
      }
    }
    return failure(errand, transfer);
  }

  engine::Outcome login_failure(const Errand& errand, const Transfer& transfer) {
    const std::string server = errand.call.peer.address();
    if (transfer.code == CURLE_PEER_FAILED_VERIFICATION) {
      return broken(errand, fmt::format("The host key of {} is not the one in known_hosts.", server));
    }
    engine::Outcome outcome = failure(errand, transfer);
    if (transfer.code == CURLE_LOGIN_DENIED && !settings_.key.empty()) {
      outcome.detail +=
          " Check the key and its passphrase; an RSA key may not work with a recent server, so use ed25519.";
    } else if (transfer.error.find("exchange encryption keys") != std::string::npos) {
      outcome.detail += " If known_hosts has only the server's RSA key, add its other keys.";
    }
    return outcome;
  }

  static engine::Outcome refusal(const Transfer& transfer) {
    return {.kind = Kind::message_error,
            .detail = "The server refused the file: " + peer_words(transfer.error),
            .status = kFileRefused};
  }

  const FtpSettings& settings_;
  bool has_keys_ = false;
  MemoryFile host_keys_;
  MemoryFile key_;
};

}  // namespace

std::unique_ptr<Session> new_sftp_session(const FtpSettings& settings, Tether& tether) {
  return std::make_unique<SftpSession>(settings, tether);
}

}  // namespace safegate::outputs
