#include "admin/server.h"

#include <pthread.h>

#include <ctime>

#include "admin/access.h"
#include "admin/audited_call.h"
#include "admin/console_files.h"
#include "admin/routes.h"
#include "admin/token_table.h"
#include "base/log.h"
#include "base/random.h"
#include "base/thread_pool.h"
#include "http/headers.h"
#include "http/server.h"
#include "http/url.h"

namespace safegate::admin {
namespace {

constexpr size_t kWorkerThreads = 4, kMaxWaitingRequests = 256, kMaxConnections = 256;
// The limit leaves room for the largest body that intake can take, in base64.
constexpr uint64_t kLargestRequest = 96 * kMiB;
// The listener's thread parses no larger body to record a refusal.
constexpr size_t kLargestRefusedBody = 16 * kKiB;
// How long answers that are on their way may hold up a shutdown.
constexpr Duration kShutdownGrace = 1s;

constexpr std::string_view kHeadersOfEveryResponse =
    "Cache-Control: no-store\r\n"
    "X-Content-Type-Options: nosniff\r\n";
constexpr std::string_view kApiContentPolicy = "Content-Security-Policy: default-src 'none'; sandbox\r\n";

// What a reload can change.
struct AccessSettings {
  TokenTable tokens;
  std::shared_ptr<const net::AddressPolicy> policy;
};

http::ServerSettings http_settings(const Settings& settings) {
  return {.section = "",
          .max_body = kLargestRequest,
          .max_buffered = kLargestRequest,
          .limits_answers = false,
          .max_connections = kMaxConnections,
          .tls = settings.tls,
          .allow = settings.allow,
          .table = "admin",
          .speaks_http2 = false};
}

// The threads start with the listener, so that the API still answers when the process can start no more.
ThreadPool::Settings pool_settings(size_t threads) {
  return {
      .name = "admin-worker", .initial_threads = threads, .max_threads = threads, .max_waiting = kMaxWaitingRequests};
}

// Returns null if there is no audit trail.
Result<std::shared_ptr<AuditFile>> open_audit_file(const Settings& settings) {
  if (!settings.audit) return std::shared_ptr<AuditFile>();
  auto file = AuditFile::open(*settings.audit);
  if (!file) return Error{"admin.audit: " + file.error().message};
  return file;
}

ApiRequest request_from(const net::Ip& peer) { return {.peer = peer, .number = random_number() | 1}; }

bool is_health_probe(std::string_view path) {
  if (path.ends_with('/')) path.remove_suffix(1);
  return path == "/healthz" || path == "/readyz";
}

ApiResponse ask_for_token() {
  ApiResponse response =
      error_response(401,
                     "send Authorization: Bearer TOKEN, with a user's token, the setting admin.token or else "
                     "the contents of the file admin.token in the data folder");
  response.headers += "WWW-Authenticate: Bearer\r\n";
  return response;
}

// Reads the parameters and conditions of a call under /api, and returns a refusal unless the user may make it.
std::optional<ApiResponse> check_request(const ApiRoute& route, const http::Request& request, ApiRequest& api_request) {
  // A reload may have removed the user while the body came.
  if (!api_request.user) return ask_for_token();
  api_request.if_exists = http::find_header(request.headers, "If-Exists");
  api_request.if_match = http::find_header(request.headers, "If-Match");
  auto parameters = check_parameters(http::split_query(http::query_of(request.target)), route.parameters);
  if (parameters) api_request.parameters = std::move(*parameters);
  if (auto refusal = refuse_request(*api_request.user, route.needs)) return refusal;
  if (!parameters) return error_response(400, parameters.error().message);
  return std::nullopt;
}

std::string headers_of_response(const ApiResponse& response) {
  return fmt::format("{}{}{}", response.headers, kHeadersOfEveryResponse, kApiContentPolicy);
}

double thread_cpu_ms() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) * 1e3 + static_cast<double>(time.tv_nsec) / 1e6;
}

ApiResponse run_handler(const ApiRoute& route, Services services, const ApiRequest& api_request) {
  try {
    const double before = thread_cpu_ms();
    const Cluster* cluster = services.control.cluster();
    // Making a view waits for the broker, which probes and scrapes must not do.
    const std::unique_ptr<ClusterView> cluster_view =
        cluster != nullptr && route.runs_on == HandlerThread::worker ? cluster->cluster_view() : nullptr;
    services.cluster_view = cluster_view.get();
    ApiResponse response = route.handle(services, api_request);
    if (cluster_view) add_unanswered(cluster_view->missing(), response);
    // With this header a client that polls, such as the console, can keep to a share of a core however much is stored.
    response.headers += fmt::format("Server-Timing: cpu;dur={:.2f}\r\n", thread_cpu_ms() - before);
    return response;
  } catch (const std::exception& error) {
    // A library's exception, or an answer too large for memory, must not end deliveries.
    log::error("admin: {} {} failed: {}", route.method, route.path, error.what());
    return error_response(500, error.what());
  }
}

}  // namespace

class Server::Core final : http::Handler {
 public:
  Core(std::vector<Descriptor> sockets, const Settings& settings, AccessSettings access,
       std::shared_ptr<AuditFile> audit_file, std::string data_folder, Sealing sealing,
       const engine::MessageReader& reader, Control& control, Documents* documents)
      : data_folder_(std::move(data_folder)),
        access_(std::move(access)),
        audit_(std::move(audit_file)),
        jobs_({reader, control, audit_, documents, [this] { return this->access().policy; }}, data_folder_,
              std::move(sealing)),
        services_{reader, control, jobs_, audit_, refused_peers_, now()},
        http_(loop_, *this, http_settings(settings)) {
    for (Descriptor& socket : sockets) http_.listen(std::move(socket));
    thread_ = std::thread([this] {
      pthread_setname_np(pthread_self(), "admin");
      loop_.run();
    });
  }

  ~Core() override {
    workers_.stop();
    monitor_.stop();
    for_peers_.stop();
    loop_.post([this] {
      loop_.timers().set(shutdown_timer_, loop_.now() + kShutdownGrace);
      http_.stop([this] { loop_.stop(); });
    });
    thread_.join();
  }

  Status configure(const Settings& settings, std::shared_ptr<const net::AddressPolicy> policy) {
    const Result<TokenTable> token = TokenTable::load(settings, data_folder_);
    if (!token) return token.error();
    auto audit_file = open_audit_file(settings);
    if (!audit_file) return audit_file.error();
    audit_.switch_to(std::move(*audit_file));
    const std::lock_guard lock(access_mutex_);
    access_ = {*token, std::move(policy)};
    loop_.post([this, changed = http_settings(settings)] { http_.configure(changed); });
    return Ok{};
  }

 private:
  AccessSettings access() const {
    const std::lock_guard lock(access_mutex_);
    return access_;
  }

  std::shared_ptr<const User> user_of(const http::Request& request) const {
    const std::lock_guard lock(access_mutex_);
    return access_.tokens.user_of(http::find_header(request.headers, "Authorization").value_or(""));
  }

  // Only a caller with a token gets to send a body.
  std::optional<http::Refusal> on_head(const http::Request& request) override {
    const std::string_view path = http::path_of(request.target);
    ApiResponse response;
    if (const auto refusal = is_health_probe(path) ? std::nullopt : http_.refuse_without_certificate(request)) {
      response = error_response(refusal->status, std::string(trim(refusal->body)));
    } else if (needs_token(path)) {
      if (user_of(request)) return std::nullopt;
      response = ask_for_token();
      const auto match = find_route(request.method, path);
      ApiRequest refused = request_from(request.peer);
      if (match) refused.path_argument = match->path_argument;
      record_refusal(audit_, match ? match->route : nullptr, refused, response);
    } else {
      if (!http::announces_body(request.headers)) return std::nullopt;
      const auto match = find_route(request.method, path);
      response = match ? error_response(400, "this call takes no body") : match.error();
    }
    return http::Refusal{response.status, headers_of_response(response), response.body};
  }

  void on_request(http::Request&& request, http::RequestId request_id) override {
    const std::string_view path = http::path_of(request.target);
    if (const auto file = console_file(request.method, path)) {
      return http_.respond(request_id, 200, file->headers, file->body);
    }
    const auto api_request = std::make_shared<ApiRequest>(request_from(request.peer));
    if (needs_token(path)) api_request->user = user_of(request);
    auto match = find_route(request.method, path);
    const ApiRoute* route = match ? match->route : nullptr;
    const auto refuse = [&](const ApiResponse& refusal) {
      if (api_request->body.size() > kLargestRefusedBody) api_request->body.clear();
      if (needs_token(path)) record_refusal(audit_, route, *api_request, refusal);
      respond(request_id, refusal);
    };
    if (!match) return refuse(match.error());
    api_request->path_argument = std::move(match->path_argument);
    api_request->body = std::move(request.body);
    const AccessSettings settings = access();
    api_request->policy = settings.policy;
    api_request->cursor_secret = settings.tokens.cursor_secret();
    // Probes and scrapers add parameters of their own.
    if (needs_token(path)) {
      if (const auto refusal = check_request(*route, request, *api_request)) return refuse(*refusal);
    }
    if (route->runs_on == HandlerThread::loop) return respond(request_id, run_handler(*route, services_, *api_request));

    ThreadPool& workers = route->runs_on == HandlerThread::monitor ? monitor_
                          : route->runs_on == HandlerThread::peer  ? for_peers_
                                                                   : workers_;
    const bool queued = workers.submit([this, route, request_id, api_request] {
      const auto handle = [&] { return run_handler(*route, services_, *api_request); };
      loop_.post([this, request_id, response = run_audited(audit_, *route, *api_request, handle)] {
        respond(request_id, response);
      });
    });
    if (!queued) refuse(error_response(503, "too many calls are waiting, or the gateway is stopping"));
  }

  void on_peer_refused(net::PeerRefusal reason) override { refused_peers_[static_cast<size_t>(reason)].add(); }

  void respond(http::RequestId request_id, const ApiResponse& response) {
    http_.respond(request_id, response.status, headers_of_response(response), response.body);
  }

  const std::string data_folder_;
  mutable std::mutex access_mutex_;
  AccessSettings access_;

  AuditTrail audit_;
  JobManager jobs_;
  std::array<Counter, 2> refused_peers_;
  const Services services_;

  net::Loop loop_;
  http::Server http_;
  Timer shutdown_timer_{[this] { loop_.stop(); }};
  ThreadPool workers_{pool_settings(kWorkerThreads)};
  ThreadPool monitor_{pool_settings(1)};
  ThreadPool for_peers_{pool_settings(services_.control.cluster() != nullptr ? kWorkerThreads : 1)};
  std::thread thread_;
};

Result<std::unique_ptr<Server>> Server::start(std::vector<Descriptor> sockets, const Settings& settings,
                                              std::shared_ptr<const net::AddressPolicy> policy, std::string data_folder,
                                              Sealing sealing, const engine::MessageReader& reader, Control& control,
                                              Documents* documents) {
  const Result<TokenTable> token = TokenTable::load(settings, data_folder);
  if (!token) return token.error();
  auto audit_file = open_audit_file(settings);
  if (!audit_file) return audit_file.error();
  return std::unique_ptr<Server>(new Server(std::make_unique<Core>(
      std::move(sockets), settings, AccessSettings{*token, std::move(policy)}, std::move(*audit_file),
      std::move(data_folder), std::move(sealing), reader, control, documents)));
}

Server::Server(std::unique_ptr<Core> core) : core_(std::move(core)) {}
Server::~Server() = default;

Status Server::configure(const Settings& settings, std::shared_ptr<const net::AddressPolicy> policy) {
  return core_->configure(settings, std::move(policy));
}

}  // namespace safegate::admin
