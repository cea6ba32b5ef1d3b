// Stores a message as a file, over FTP, FTPS or SFTP.
#include <fmt/core.h>

#include "config/file.h"
#include "outputs/peers/curl/ftp_settings.h"
#include "outputs/types.h"

namespace safegate::outputs {
namespace {

constexpr PeerScheme kFtpSchemes[] = {{"sftp", 22}, {"ftp", 21}, {"ftps", 990}};
constexpr size_t kLongestFileName = 255, kLongestFilePath = 4096;
constexpr uint16_t kAwaitsNewName = 350;

class FtpSession final : public CurlSession {
 public:
  FtpSession(const FtpSettings& settings, Tether& tether) : CurlSession(tether), settings_(settings) {}

  engine::Outcome send(const Errand& errand) override {
    const Result<FilePlace> place = FilePlace::of(errand);
    if (!place) return cannot_send(place.error());
    Transfer transfer = store(errand, *place, false);
    // Some servers will not rename onto a file that exists, as one does after an attempt whose reply was lost.
    if (transfer.earlier_code == kAwaitsNewName && transfer.reply_code >= 500) transfer = store(errand, *place, true);
    if (transfer.succeeded()) return {};
    engine::Outcome outcome = failure(errand, transfer);
    if (outcome.kind == Kind::message_error && transfer.code == CURLE_QUOTE_ERROR) remove(errand, place->temporary);
    return outcome;
  }

 private:
  void begin_ftp(const Errand& errand, std::string_view path) {
    begin(errand, path);
    secure(settings_.security, errand.call.peer.scheme == "ftps" || settings_.security.upgrades(false));
    set(CURLOPT_FTP_FILEMETHOD, static_cast<long>(CURLFTPMETHOD_NOCWD));
  }

  Transfer store(const Errand& errand, const FilePlace& place, bool makes_way) {
    begin_ftp(errand, place.temporary);
    upload(errand.copy.content->body);
    std::vector<std::string> commands = {"RNFR " + place.temporary, "RNTO " + place.final};
    if (makes_way) commands.insert(commands.begin(), "*DELE " + place.final);
    const CurlList after = curl_list(commands);
    set(CURLOPT_POSTQUOTE, after.get());
    return perform();
  }

  void remove(const Errand& errand, const std::string& path) {
    begin_ftp(errand, "");
    const CurlList commands = curl_list({"*DELE " + path});
    set(CURLOPT_QUOTE, commands.get());
    set(CURLOPT_NOBODY, 1L);
    perform();
  }

  const FtpSettings& settings_;
};

class FtpBlueprint final : public BlockingBlueprint {
 public:
  FtpBlueprint(const config::Table& table, config::Component& component) {
    const std::optional<Peer> sample =
        read_peer(table, component, {.example_url = "sftp://files.example.com/inbox/${id}.xml", .concurrency = 8});
    settings_.security = CurlSecurity::read(table);
    settings_.key = table["key"].pem().value_or("");
    settings_.passphrase = table["passphrase"].secret().value_or(config::Secret()).text;
    read_known_hosts(table["known_hosts"]);
    if (!settings_.key.empty() && settings_.key.find("PRIVATE KEY-----") == std::string::npos) {
      table["key"].mistake("expected a private key as ssh-keygen writes it; not the .pub file, nor PuTTY's form");
    }
    if (sample) check_keys_suit(*sample, table);
  }

  std::unique_ptr<Session> new_session(const Peer& peer, Tether& tether) const override {
    if (peer.scheme == "sftp") return new_sftp_session(settings_, tether);
    return std::make_unique<FtpSession>(settings_, tether);
  }

  // A 4xx sets no code, so that a rule on it sees only refusals.
  void add_properties(engine::Outcome& outcome) const override {
    if (outcome.status >= 500) outcome.properties.push_back({"sftp:ReplyCode", std::to_string(outcome.status)});
  }

 private:
  Result<Peer> parse_url(std::string_view url) const override { return parse_peer_url(url, kFtpSchemes); }

  void read_known_hosts(const config::Value& value) {
    if (value.kind() == config::Value::Kind::table) {
      settings_.known_hosts = value.secret().value_or(config::Secret()).text;
    } else if (const std::optional<std::string> path = value.path()) {
      settings_.known_hosts_file = *path;
      const Result<std::string> text = config::read_text_file(*path);
      if (!text) value.mistake(fmt::format("cannot read {}: {}", *path, text.error().message));
    }
  }

  static void check_keys_suit(const Peer& sample, const config::Table& table) {
    if (sample.user.empty() && (sample.scheme == "sftp" || table["password"].present()))
      table["user"].required(R"("lab")");
    if (sample.scheme != "sftp") {
      for (const char* key : {"key", "passphrase", "known_hosts"})
        table.refuse(key, "this is for sftp:// only; remove it");
      return;
    }
    for (const char* key : {"tls", "starttls"}) table.refuse(key, "SSH does not use TLS; remove it");
    table["known_hosts"].required(R"("known_hosts", a file that ssh-keyscan can make)");
    if (sample.password.empty() && !table["password"].present())
      table["key"].required(R"({ file = "id_ed25519" }, or a password)");
  }

  FtpSettings settings_;
};

}  // namespace

// The temporary name is the same in each attempt, so a retry overwrites what a broken one left.
Result<FilePlace> FilePlace::of(const Errand& errand) {
  const std::string& path = errand.call.peer.path;
  const std::string folder = path.substr(0, path.rfind('/') + 1), id = errand.copy.id_text();
  FilePlace place{fmt::format("{}.{}.part", folder, id), path == folder ? folder + id : path};
  if (place.final.size() - folder.size() > kLongestFileName || place.final.size() > kLongestFilePath) {
    return Error{fmt::format("url: the file's name is longer than {} bytes, or its path than {}", kLongestFileName,
                             kLongestFilePath)};
  }
  return place;
}

config::ComponentType ftp_type() { return {.name = "ftp", .read = read_blueprint<FtpBlueprint>, .sends = true}; }

}  // namespace safegate::outputs
