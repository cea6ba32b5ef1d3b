#pragma once

#include <map>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "support/server.h"

// The real servers that the tests run. Each is a Server, and is running when its constructor returns. Where there is a
// password, the user is lab and the password is lab-secret.
namespace safegate::test {

// Maps each path under the served folder to the content of that file.
using Files = std::map<std::string, std::string>;
Files files_of(const Server& server);

// OpenSSH. Its user may write to the folder `files`, but not to `files/locked`.
class SftpServer : public Server {
 public:
  // The options are those of sftp-server, where -P names the requests that it denies.
  explicit SftpServer(const std::vector<std::string>& options = {});

  std::string user() const;
  // `path` starts in the served folder. `through_port` is the port of a TcpProxy.
  std::string url(const std::string& path, int through_port = 0) const;
  // The lines of an output's table that log in.
  std::string login() const;
};

// How a server gets to TLS: not at all, by a command, or from the first byte.
inline constexpr const char *kPlain = "plain", *kExplicitTls = "explicit", *kImplicitTls = "implicit";

// pyftpdlib. It refuses to rename onto a file that exists, or to a name that ends in "forbidden" (553) or "busy" (450).
// The user dropper, with the same password, may only upload.
class FtpServer : public Server {
 public:
  explicit FtpServer(const std::string& security = kPlain) : Server("listening") {
    run_python("ftp_server.py", security);
  }

  void die_before_next_rename() const { folder().write("die", ""); }
  // Makes the server keep only the start of each upload, and report success.
  void cut_uploads() const { folder().write("cut", ""); }
  void refuse_mlsd() const { folder().write("no_mlsd", ""); }
  void refuse_renames_from(const std::string& ending) const { folder().write("refused_ending", ending); }
};

// aiosmtpd. It refuses mail to unknown@ (550) and busy@ (451), and the subject "spam" (554).
class MailServer : public Server {
 public:
  explicit MailServer(const std::string& security = kPlain) : Server("listening") {
    run_python("mail_server.py", security);
  }

  // Returns the mails received, as Python's own parser reads them.
  std::vector<nlohmann::json> mails() const;
  void die_during_next_mail() const { folder().write("die", ""); }
};

// PostgreSQL. It offers TLS, takes a client's certificate from its own authority, and has synchronous_commit off.
class PostgresServer : public Server {
 public:
  PostgresServer();
  ~PostgresServer();

  std::string url(const std::string& host = "127.0.0.1") const;
  // Runs psql, and returns a line for each row, with | between the columns.
  std::string query(const std::string& sql) const;
  // Every process exits at once, and the next start has to recover.
  void crash();
};

// PgBouncer in transaction mode, with two connections to the server.
class PgBouncer : public Server {
 public:
  explicit PgBouncer(const PostgresServer& server) : Server("process up") {
    run_scratch_server("pgbouncer", {std::to_string(server.port())});
  }

  std::string url() const { return "postgresql://lab:lab-secret@" + endpoint().text() + "/postgres"; }
};

// Erlang's port mapper, by which the brokers of a cluster find one another.
class PortMapper {
 public:
  PortMapper();

  int port() const { return port_.number(); }
  const std::string& cookie() const { return cookie_; }

 private:
  ReservedPort port_;
  ScratchFolder folder_;
  std::string cookie_;
  Process process_;
};

class RabbitServer : public Server {
 public:
  explicit RabbitServer(const std::string& parent_folder);
  RabbitServer() : RabbitServer("") {}
  // Starts one broker of a cluster. Each but the first joins the broker named `seed`.
  RabbitServer(const PortMapper& mapper, const std::string& name, const std::string& seed = "");

  // Runs rabbitmqctl, which must succeed.
  void control(const std::vector<std::string>& arguments) const;

  int tls_port() const { return tls_.number(); }
  // Calls the management API, which must answer with a 2xx.
  nlohmann::json manage(const std::string& method, const std::string& path, const std::string& body = "") const;
  void declare_queue(const std::string& name, const std::string& arguments = "{}") const;
  // Removes all messages from the queue, and returns them.
  nlohmann::json take_all(const std::string& queue) const;

 private:
  void run_broker(const std::vector<std::string>& more);

  ReservedPort tls_, management_, node_, own_port_mapper_;
  int port_mapper_;
};

}  // namespace safegate::test
