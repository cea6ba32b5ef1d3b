#include "net/frames.h"

#include <gmock/gmock.h>

#include "net/frames_in.h"

namespace safegate::net {
namespace {

using namespace std::string_literals;

void expect_frames(Framing framing, const std::string& bytes, const std::vector<Frame>& expected) {
  for (size_t piece = 1; piece <= bytes.size(); ++piece) {
    EXPECT_TRUE(frames_in(bytes, framing, 4, piece) == expected) << "in pieces of " << piece;
  }
}

Frame whole_frame(std::string bytes) { return {Frame::Kind::whole, std::move(bytes)}; }

TEST(Frames, Mllp) {
  expect_frames(Framing::mllp, "\r\n\vwxyz\x1C\rjunk\vx\x1Cy\x1C\x1C\n\v12345\x1C\r\v\x1C\r\vhalf\x1C",
                {whole_frame("wxyz"),
                 {Frame::Kind::noise},
                 whole_frame("x\x1Cy\x1C"),
                 {Frame::Kind::too_large, "1234"},
                 whole_frame("")});
}

TEST(Frames, Lines) {
  expect_frames(
      Framing::line, "\xEF\xBB\xBFx\nwxyz\r\n\r\n\nx\ry\n12345\nz\nhalf",
      {whole_frame("x"), whole_frame("wxyz"), whole_frame("x\ry"), {Frame::Kind::too_large, "1234"}, whole_frame("z")});
}

TEST(Frames, Lengths) {
  expect_frames(Framing::length, "\0\0\0\4wxyz\0\0\0\0\0\0\0\5vwxyz\0\0\0\1\n\0\0\0\2x"s,
                {whole_frame("wxyz"), whole_frame(""), {Frame::Kind::too_large}, whole_frame("\n")});
}

TEST(Frames, ALengthIsBigEndian) {
  EXPECT_EQ(framed(Framing::length, std::string(0x010280, 'x'))->substr(0, 5), "\0\1\2\x80x"s);
}

}  // namespace
}  // namespace safegate::net
