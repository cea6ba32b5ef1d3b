#include <fcntl.h>
#include <fmt/core.h>
#include <libpq-fe.h>
#include <poll.h>

#include <algorithm>
#include <map>

#include "base/descriptor.h"
#include "base/units.h"
#include "outputs/peers/database/sql_connection.h"

namespace safegate::outputs {
namespace {

// The numbers of the built-in types never change.
enum PostgresType : Oid {
  kBool = 16,
  kBytea = 17,
  kInt8 = 20,
  kInt2 = 21,
  kInt4 = 23,
  kJson = 114,
  kFloat4 = 700,
  kFloat8 = 701,
  kNumeric = 1700,
  kJsonb = 3802
};

constexpr uint16_t kPostgresPort = 5432;
constexpr int kConnectPollMs = 50;
constexpr size_t kMostPreparedStatements = 64;

using PostgresOptions = std::map<std::string, std::string>;
using PostgresResult = std::unique_ptr<PGresult, void (*)(PGresult*)>;

PostgresResult owned_result(PGresult* result) { return {result, PQclear}; }

// libpq's own error would quote the URL, password and all.
std::optional<PostgresOptions> postgres_options(const std::string& url) {
  PQconninfoOption* all = PQconninfoParse(url.c_str(), nullptr);
  if (all == nullptr) return std::nullopt;
  PostgresOptions options;
  for (const PQconninfoOption* option = all; option->keyword != nullptr; ++option) {
    if (option->val != nullptr) options[option->keyword] = option->val;
  }
  PQconninfoFree(all);
  return options;
}

void add_postgres_cell(JsonRows& rows, const PGresult* result, int row, int column) {
  const char* name = PQfname(result, column);
  const char* text = PQgetvalue(result, row, column);
  if (PQgetisnull(result, row, column)) return rows.add_json(name, "null");
  switch (PQftype(result, column)) {
    case kBool:
      return rows.add_json(name, text[0] == 't' ? "true" : "false");
    case kInt2:
    case kInt4:
    case kInt8:
    case kFloat4:
    case kFloat8:
    case kNumeric:
      return rows.add_number(name, text);
    case kJson:
    case kJsonb:
      return rows.add_json(name, text);
    case kBytea: {
      size_t size = 0;
      unsigned char* bytes = PQunescapeBytea(reinterpret_cast<const unsigned char*>(text), &size);
      SAFEGATE_CHECK(bytes);
      rows.add_bytes(name, {reinterpret_cast<char*>(bytes), size});
      return PQfreemem(bytes);
    }
    default:
      return rows.add_text(name, text);
  }
}

class PostgresConnection final : public SqlConnection {
 public:
  explicit PostgresConnection(Tether& tether) : tether_(tether) {}
  ~PostgresConnection() override { tether_.untie(socket_.get()); }

  SqlStatus open(const Errand& errand) override {
    const Peer& peer = errand.call.peer;
    PostgresOptions options = *postgres_options(peer.realm);
    if (!peer.user.empty()) options["user"] = peer.user;
    if (!peer.password.empty()) options["password"] = peer.password;
    options["client_encoding"] = "UTF8";
    options.emplace("fallback_application_name", "safegate");
    if (errand.addresses.empty()) return connect(options, errand.deadline);
    options["port"] = std::to_string(peer.port);
    for (auto left = std::ssize(errand.addresses);; --left) {
      options["hostaddr"] = errand.addresses.end()[-left].text();
      SqlStatus connected = connect(options, now() + (errand.deadline - now()) / left);
      if (connected || left == 1) return connected;
    }
  }

  SqlStatus run(const SqlQuery& query, const Errand& errand, JsonRows* rows) override {
    if (SqlStatus limited = limit_time(errand.call); !limited) return limited;
    const bool was_prepared = prepared_.contains(query.sql);
    errand.await_reply();
    SqlStatus ran = execute(query, rows);
    // A statement keeps the types that it was prepared with, and the table may have been altered since.
    const auto may_be_outdated = [](std::string_view state) {
      return state == "0A000" || state == "26000" || state.starts_with("42");
    };
    if (ran || !was_prepared || !may_be_outdated(ran.error().state)) return ran;
    const SqlStatus forgotten = forget_statements();
    return forgotten ? execute(query, rows) : forgotten;
  }

 private:
  struct Prepared {
    std::string name;
    // Binary for bytea, where libpq's text form would read backslashes as escapes.
    std::vector<int> formats;
  };

  // The socket changes while libpq tries one way after another, so it is tied only afterwards.
  SqlStatus connect(const PostgresOptions& options, Instant deadline) {
    std::vector<const char*> keys, values;
    for (const auto& [key, value] : options) {
      keys.push_back(key.c_str());
      values.push_back(value.c_str());
    }
    keys.push_back(nullptr);
    values.push_back(nullptr);
    connection_.reset(PQconnectStartParams(keys.data(), values.data(), 0));
    PGconn* connection = connection_.get();
    SAFEGATE_CHECK(connection);
    PQsetNoticeProcessor(
        connection, [](void*, const char*) {}, nullptr);
    for (PostgresPollingStatusType wanted = PGRES_POLLING_WRITING; wanted != PGRES_POLLING_OK;) {
      if (PQstatus(connection) == CONNECTION_BAD)
        return SqlFailure{SqlFailure::kCannotConnect, PQerrorMessage(connection)};
      if (tether_.is_cut() || now() >= deadline)
        return SqlFailure{SqlFailure::kCannotConnect, "it did not answer in time"};
      pollfd watch{PQsocket(connection), static_cast<short>(wanted == PGRES_POLLING_READING ? POLLIN : POLLOUT)};
      if (poll(&watch, 1, kConnectPollMs) > 0) wanted = PQconnectPoll(connection);
    }
    // libpq closes its own descriptor whenever the connection fails.
    socket_ = Descriptor(fcntl(PQsocket(connection), F_DUPFD_CLOEXEC, 0));
    if (!socket_) return SqlFailure{SqlFailure::kCannotConnect, errno_text(errno)};
    tether_.tie(socket_.get());
    return Ok{};
  }

  // A server does not notice that its client has gone, and would go on to commit a statement that we have given up.
  SqlStatus limit_time(const PeerCall& call) {
    const Duration limit = std::min(call.timeout, call.response_timeout.value_or(call.timeout));
    if (std::exchange(time_limit_, limit) == limit) return Ok{};
    const auto milliseconds = std::chrono::ceil<std::chrono::milliseconds>(limit).count();
    return command(fmt::format("SET statement_timeout = {}", milliseconds));
  }

  SqlStatus forget_statements() {
    prepared_.clear();
    return command("DEALLOCATE ALL");
  }

  SqlStatus command(const std::string& sql) {
    return status_of(owned_result(PQexec(connection_.get(), sql.c_str())).get());
  }

  // Its name follows from its text, since a connection pooler may show us the statements of other clients.
  Result<const Prepared*, SqlFailure> prepare(const SqlQuery& query) {
    if (const auto known = prepared_.find(query.sql); known != prepared_.end()) return &known->second;
    SqlStatus status = prepared_.size() < kMostPreparedStatements ? Ok{} : forget_statements();
    Prepared statement{fmt::format("safegate_{:x}", std::hash<std::string>()(query.sql))};
    if (status)
      status = status_of(
          owned_result(PQprepare(connection_.get(), statement.name.c_str(), query.sql.c_str(), 0, nullptr)).get());
    if (!status) return status.error();
    const PostgresResult description = owned_result(PQdescribePrepared(connection_.get(), statement.name.c_str()));
    if (status = status_of(description.get()); !status) return status.error();
    for (size_t i = 0; i < query.values.size(); ++i) {
      statement.formats.push_back(PQparamtype(description.get(), static_cast<int>(i)) == kBytea ? 1 : 0);
    }
    return &(prepared_[query.sql] = std::move(statement));
  }

  SqlStatus execute(const SqlQuery& query, JsonRows* rows) {
    const Result<const Prepared*, SqlFailure> prepared = prepare(query);
    if (!prepared) return prepared.error();
    const Prepared& statement = **prepared;
    std::vector<const char*> values;
    std::vector<int> sizes;
    for (const std::string& value : query.values) {
      // libpq would cut it short there.
      if (statement.formats[values.size()] == 0 && value.find('\0') != std::string::npos) {
        return SqlFailure{"22021", "a value has a zero byte, which only bytea can hold"};
      }
      values.push_back(value.c_str());
      sizes.push_back(static_cast<int>(value.size()));
    }
    if (!PQsendQueryPrepared(connection_.get(), statement.name.c_str(), static_cast<int>(values.size()), values.data(),
                             sizes.data(), statement.formats.data(), 0)) {
      return status_of(nullptr);
    }
    PQsetSingleRowMode(connection_.get());
    return read_results(rows);
  }

  // The commit comes after the last row, and can still fail.
  SqlStatus read_results(JsonRows* rows) {
    SqlStatus status = Ok{};
    while (const PostgresResult result = owned_result(PQgetResult(connection_.get()))) {
      const ExecStatusType type = PQresultStatus(result.get());
      if (type == PGRES_COPY_IN || type == PGRES_COPY_OUT || type == PGRES_COPY_BOTH) {
        return SqlFailure{SqlFailure::kConnectionLost, "COPY to or from the client is not supported"};
      }
      if (status) status = status_of(result.get());
      if (type != PGRES_SINGLE_TUPLE || rows == nullptr) continue;
      rows->begin_row();
      for (int column = 0; column < PQnfields(result.get()); ++column)
        add_postgres_cell(*rows, result.get(), 0, column);
      rows->end_row();
    }
    return status;
  }

  SqlStatus status_of(const PGresult* result) const {
    const ExecStatusType type = PQresultStatus(result);
    if (type == PGRES_COMMAND_OK || type == PGRES_TUPLES_OK || type == PGRES_SINGLE_TUPLE) return Ok{};
    const char* state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const char* reason = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    if (state == nullptr || reason == nullptr)
      return SqlFailure{SqlFailure::kConnectionLost, PQerrorMessage(connection_.get())};
    return SqlFailure{state, reason};
  }

  Tether& tether_;
  Descriptor socket_;
  std::unique_ptr<PGconn, void (*)(PGconn*)> connection_{nullptr, PQfinish};
  Duration time_limit_{};
  std::map<std::string, Prepared> prepared_;
};

}  // namespace

Result<Peer> parse_postgres_url(std::string_view url, bool is_from_message) {
  const size_t colon = url.find(':');
  Peer peer{.scheme = "postgresql", .realm = "postgresql" + std::string(url.substr(colon))};
  std::optional<PostgresOptions> options = has_control_character(url) ? std::nullopt : postgres_options(peer.realm);
  if (!options) return Error{"it has an unknown option, or a character that must be percent-encoded"};
  const auto take = [&](const char* key) {
    const auto option = options->extract(key);
    return option ? option.mapped() : std::string();
  };
  const std::string host = take("host"), port = take("port");
  // A socket's folder, a list of hosts and the like are for libpq to find.
  const bool is_one_host = !host.empty() && host.find_first_of("/@,") == std::string::npos &&
                           !has_control_character(host) && !options->contains("hostaddr") &&
                           !options->contains("service");
  for (const char* harmless : {"user", "password", "dbname", "sslmode"}) take(harmless);
  if (is_from_message && (!is_one_host || !options->empty())) {
    return Error{"a URL from a message must name one host, and may have no option but sslmode"};
  }
  if (!is_one_host) return peer;
  const uint64_t number = port.empty() ? kPostgresPort : parse_unsigned(port).value_or(0);
  if (number == 0 || number > UINT16_MAX) return Error{"its port is not a number from 1 to 65535"};
  peer.host = to_lower(host);
  peer.port = static_cast<uint16_t>(number);
  return peer;
}

std::unique_ptr<SqlConnection> new_postgres_connection(Tether& tether) {
  return std::make_unique<PostgresConnection>(tether);
}

}  // namespace safegate::outputs
