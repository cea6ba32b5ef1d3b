#include "http/url.h"

#include <gmock/gmock.h>

namespace safegate::http {
namespace {

TEST(Url, GivesEachOriginOneSpelling) {
  const std::pair<const char*, const char*> cases[] = {{" HTTPS://API.Example.com:443/a ", "https://api.example.com"},
                                                       {"http://example.com:443", "http://example.com:443"},
                                                       {"http://u:p@my_service:80?a", "http://my_service"},
                                                       {"http://example.com:/", "http://example.com"},
                                                       {"http://example.com./#@other", "http://example.com."},
                                                       {"http://[0:0::1]:8080/", "http://[::1]:8080"},
                                                       {"http://0x7f.1/", "http://127.0.0.1"},
                                                       {"http://[::ffff:127.0.0.1]/", "http://127.0.0.1"}};
  for (const auto& [text, origin] : cases) {
    const Result<Url> url = parse_url(text);
    ASSERT_TRUE(url) << text;
    EXPECT_EQ(url->origin->text, origin);
  }
  const Origin origin = *parse_url("https://[::1]:8443")->origin;
  EXPECT_TRUE(origin.tls && origin.ip);
  EXPECT_EQ(origin.host, "::1");
  EXPECT_EQ(origin.port, 8443);
  EXPECT_EQ(origin.host_header, "[::1]:8443");
}

TEST(Url, PassesPathAndQueryOnAsTheyCame) {
  for (const std::string target : {"/q/%2F//x%252F?b=2&a=u@h&a=1+2", "/a/../b/./", "/a?", "/%zz|{}"}) {
    EXPECT_EQ(parse_url("http://h" + target)->target, target);
  }
  EXPECT_EQ(parse_url("http://h")->target, "/");
  EXPECT_EQ(parse_url("http://h?a#b")->target, "/?a");
  EXPECT_EQ(parse_url(std::string("http://h/a b\r\n\0\xc3\xa9\x7f.", 19))->target, "/a%20b%0D%0A%00%C3%A9%7F.");
}

TEST(Url, TurnsUserinfoIntoBasicAuthorizationAndNeverCachesIt) {
  UrlCache cache;
  const Url first = *cache.parse("http://Aladdin:open%20sesame@h/");
  const Url second = *cache.parse("http://h/");
  EXPECT_EQ(first.authorization, "Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ==");
  EXPECT_EQ(second.authorization, "");
  EXPECT_EQ(first.origin, second.origin);
  EXPECT_EQ(cache.parse("http://a@b@h/")->authorization, "Basic YUBiOg==");
}

TEST(Url, RefusesTheRestWithoutQuotingIt) {
  for (const char* text : {"",
                           "secret",
                           "/secret",
                           "ftp://secret/",
                           "http:/secret",
                           "http://",
                           "http:///secret",
                           "http://secret@/",
                           "http://:80/",
                           "http://h:0/",
                           "http://h:65536/",
                           "http://u:secret/x@h/",
                           "http://a b/?secret",
                           "http://a\r\nb/",
                           "http://a%0d%0ab/",
                           "http://[::1/",
                           "http://[secret]/",
                           "http://[::1%25lo]/",
                           "http://a\\@secret/",
                           "http://.h/",
                           "http://a..b/",
                           "http://b\xc3\xbc.test/"}) {
    const Result<Url> url = parse_url(text);
    ASSERT_FALSE(url) << text;
    EXPECT_THAT(url.error().message, testing::Not(testing::HasSubstr("secret")));
  }
}

TEST(Url, EncodesAndSplitsQueries) {
  std::string every_byte;
  for (int byte = 0; byte < 256; ++byte) every_byte += static_cast<char>(byte);
  EXPECT_EQ(percent_decode(percent_encode(every_byte)), every_byte);
  EXPECT_EQ(percent_encode("a/b c~"), "a%2Fb%20c~");
  EXPECT_EQ(path_of("/a?b?c"), "/a");
  EXPECT_EQ(query_of("/a?b?c"), "b?c");
  EXPECT_EQ(query_of("/a"), "");
  using testing::Pair;
  EXPECT_THAT(split_query("a=1+%2B&&b&c=d=e&%=%4"),
              testing::ElementsAre(Pair("a", "1 +"), Pair("b", ""), Pair("c", "d=e"), Pair("%", "%4")));
}

}  // namespace
}  // namespace safegate::http
