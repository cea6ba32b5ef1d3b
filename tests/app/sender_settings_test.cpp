#include "app/loading.h"

namespace safegate::app {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST(SenderSettings, TakeEveryKeyAndAllowAListenerOffLoopback) {
  const Reading reading = load_text(R"(
    ingress.listen = "0.0.0.0:1"
    input.invoices = { type = "http", locker = "money", flow = "${http:header:x-customer}", to = "error_queue" }
    input.other = { type = "http", to = "error_queue" }
    user.ops = { token = "o", rights = { shop = "read_messages" } }
    destination."https://example.com" = { senders = ["billing"], headers = { X-Key = "k" } }
    sender.shop = { token = ["b", "b"] }
    [sender.billing]
    token = "a"
    locker = "money"
    targets = { allow = ["public"] }
    max_stored = "2GiB"
    rate = "1000/s"
    defaults = { Accept-Regex = "^2", Max-Retries = 8, Retry-Interval = "5s" })");
  ASSERT_THAT(reading.errors, IsEmpty());
  EXPECT_THAT(reading.warnings, IsEmpty());
  const inputs::NamedSender& billing = *reading.configuration->ingress.senders.at("billing");
  EXPECT_THAT(billing.inputs, ElementsAre("http-safe", "invoices"));
  EXPECT_EQ(billing.max_stored, 2 * kGiB);
  EXPECT_EQ(billing.rate->spacing(), 1ms);
}

TEST(SenderSettings, EachMistakeIsNamed) {
  const std::pair<std::string, std::string> cases[] = {
      {"sender.a = {}", "sender.a.token"},
      {"sender.a.token = []", "add a token"},
      {"sender.'a b'.token = 't'", "a sender's name"},
      {"sender." + std::string(65, 'n') + ".token = 't'", "a sender's name"},
      {"sender.a.token = 't'\nsender.b.token = ['u', 't']", "sender.a has this token too"},
      {"ingress.tokens = 't'\nsender.a.token = 't'", "ingress.tokens has this token too"},
      {"sender.a = { token = 't', inputs = ['httpsafe'] }", R"(the nearest right name is "http-safe")"},
      {"sender.a = { token = 't', rate = '5' }", "100/s"},
      {"sender.a = { token = 't', max_stored = 0 }", "sender.a.max_stored"},
      {"sender.a = { token = 't', targets.alow = [] }", "allow"},
      {"sender.a = { token = 't', defaults.Max-Retrys = 1 }", R"("Max-Retries")"},
      {"sender.a = { token = 't', defaults.Retry-Interval = '5x' }", "expected a number of minutes"},
      {"sender.a = { token = 't', defaults.Dedup-Key = 'k' }", "can have no default"},
      {"sender.a = { token = 't', defaults = { Flow = 'a', X-SAFE-Flow = 'b' } }", "has a default already"},
      {"sender.shop.token = 't'\ndestination.'http://h'.senders = ['shp']", R"("shop")"},
      {"destination.default.senders = []", "holds no credential"},
      {"input.a = { type = 'http', to = 'error_queue', flow = '${id}' }", "use a property"},
      {"input.a = { type = 'http', to = 'error_queue', flow = 'http:header:x-id' }", "${http:header:x-id}"},
      {"input.a = { type = 'http', to = 'error_queue', flow = '${http:headers:x-id}' }", "no request has"},
      {"input.a = { type = 'http', to = 'error_queue', flow = '${http:header:x id}' }", "no request has"},
      {"input.a = { type = 'router', to = 'error_queue', flow = 'f' }", "keeps the flow"}};
  for (const auto& [toml, words] : cases) EXPECT_THAT(load_text(toml).errors, ElementsAre(HasSubstr(words))) << toml;
}

TEST(SenderSettings, AQuotaHoldsInACluster) {
  const Reading reading =
      load_text("cluster = { brokers = 'amqp://h', node = 'n' }\nsender.a = { token = 't', max_stored = '1GiB' }");
  ASSERT_THAT(reading.errors, IsEmpty());
  EXPECT_THAT(reading.warnings, IsEmpty());
  EXPECT_EQ(reading.configuration->ingress.senders.at("a")->max_stored, kGiB);
}

TEST(SenderSettings, ARateAllowsOneSecondsWorthAtOnce) {
  inputs::IntakeRate rate(100ms);
  const Instant start(1h);
  for (int i = 0; i < 10; ++i) EXPECT_EQ(rate.take(start), 0ns);
  EXPECT_EQ(rate.take(start + 30ms), 70ms);
  EXPECT_EQ(rate.take(start + 100ms), 0ns);
  EXPECT_EQ(rate.take(start + 100ms), 100ms);
}

}  // namespace
}  // namespace safegate::app
