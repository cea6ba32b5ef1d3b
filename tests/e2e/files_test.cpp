// The folder input, `split` and the file output.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>

#include "e2e/file_support.h"
#include "e2e/tcp_support.h"
#include "support/fault_injector.h"

namespace safegate::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

struct Folder : testing::Test {
  Folder() { std::filesystem::create_directory(inbox); }

  std::string input(const std::string& more = "", const std::string& name = "in") const {
    return "[input." + name + "]\ntype = 'folder'\nto = 'main'\npath = '" + inbox + "'\n" + kPollQuickly + more + "\n";
  }
  std::string to_target() const {
    return http_output("main", target.url(), "ordered = true\nheaders = { X-Name = '${file:name}' }");
  }
  void put(const std::string& name, const std::string& content) const { publish_file(inbox, name, content); }
  static long received(const Gateway& gateway, const std::string& name = "in") {
    return component_count(gateway, name, "received");
  }

  const std::string sink = "[output.main]\ntype = 'sink'\n";
  ScratchFolder scratch;
  const std::string inbox = scratch.path("in");
  FaultInjector faults;
  Target target;
};

TEST_F(Folder, TakesRegularFilesOldestFirstAndOverwritesNothingInDone) {
  const std::string long_name(255, 'n');
  const Names taken = {"z", "caf\xE9\r\n", "empty", long_name};
  const auto tomorrow = std::filesystem::file_time_type::clock::now() + 24h;
  for (const std::string& name : taken) {
    put(name, name == "empty" ? "" : "of " + name);
    std::filesystem::last_write_time(inbox + "/" + name, name == "z" ? tomorrow - 1h : tomorrow);
  }
  for (const char* name : {"in/.hidden", "in/a.tmp", "in/b.FilePart", "in/sub/c", "in/done/z"})
    scratch.write(name, "stays");
  std::filesystem::create_symlink(inbox + "/sub/c", inbox + "/link");
  require_call(::mkfifo((inbox + "/fifo").c_str(), 0600) == 0, "mkfifo");
  Gateway gateway({.config = input("done = '" + inbox + "/done'") + to_target()});

  Names names;
  for (const Request& request : target.await(4)) names.push_back(request.header("X-Name"));
  EXPECT_THAT(names, ElementsAre("z", "caf%E9%0D%0A", "empty", long_name));
  EXPECT_THAT(bodies_at(target), ElementsAre("of z", "of caf\xE9\r\n", "", "of " + long_name));
  await_names(inbox, {".hidden", "a.tmp", "b.FilePart", "done", "fifo", "link", "sub"});
  EXPECT_THAT(names_in(inbox + "/done"), ElementsAre("caf\xE9\r\n", "empty", long_name, "z", StartsWith("z.")));
  EXPECT_EQ(read_file(inbox + "/done/z"), "stays");
  EXPECT_EQ(gateway.api("/api/components/in").at("type"), "folder");
  gateway.stop();
}

TEST_F(Folder, MovesAFileToDoneOnAnotherFileSystem) {
  if (::access("/dev/shm", W_OK) != 0) GTEST_SKIP() << missing_prerequisite("/dev/shm cannot be written");
  const ScratchFolder done("/dev/shm");
  put("a", "one");
  Gateway gateway({.config = input("done = '" + done.path() + "'") + sink});
  await_names(inbox, {});
  EXPECT_THAT(read_files(done.path()), ElementsAre(testing::Pair(done.path("a"), "one")));
}

TEST_F(Folder, AFileThatGrowsWhileItIsCopiedToDoneIsSetAside) {
  if (::access("/dev/shm", W_OK) != 0) GTEST_SKIP() << missing_prerequisite("/dev/shm cannot be written");
  const ScratchFolder done("/dev/shm");
  struct stat status {};
  require_call(::stat(done.path().c_str(), &status) == 0, "stat");
  faults->hold_syncs_on_device = status.st_dev;
  put("a", "one");
  Gateway gateway({.config = input("done = '" + done.path() + "'") + sink, .environment = faults.environment()});
  ASSERT_TRUE(eventually([&] { return faults->injected > 0; }));
  std::ofstream(inbox + "/" + names_in(inbox).at(0), std::ios::app) << " and more";
  faults->hold_syncs_on_device = 0;
  await_names(inbox, {"a.safegate-rejected"});
  EXPECT_EQ(read_file(inbox + "/a.safegate-rejected"), "one and more");
  EXPECT_EQ(received(gateway), 1);
}

TEST_F(Folder, LeavesAFileThatHasNotSettledOrIsOpenOrWhoseInputIsStopped) {
  std::optional<Fd> slow(::open((inbox + "/slow").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  ASSERT_EQ(::write(slow->get(), "first half, ", 12), 12);
  Gateway gateway({.config = input() + to_target()});
  put("quick", "quick");
  target.await(1);
  ASSERT_EQ(::write(slow->get(), "second half", 11), 11);
  slow.reset();
  EXPECT_EQ(target.await(2).back().body, "first half, second half");

  // A second input on the same folder shows that polls have passed.
  const std::string other = input("pattern = '*.b'", "other");
  reload_with(gateway, filled(input("pattern = '*.A'"), {{"'0s'", "'1h'"}}) + other + to_target());
  put("unsettled.a", "late");
  std::filesystem::last_write_time(inbox + "/unsettled.a", std::filesystem::file_time_type::clock::now() - 24h);
  put("1.b", "b");
  await_names(inbox, {"unsettled.a"});
  gateway.api("/api/components/in/stop", "POST");
  reload_with(gateway, filled(input("pattern = '*.A'"), {{"'0s'", "'30ms'"}}) + other + to_target());
  put("2.b", "b");
  await_names(inbox, {"unsettled.a"});
  gateway.api("/api/components/in/start", "POST");
  EXPECT_EQ(target.await(5).back().body, "late");
}

TEST_F(Folder, AFileThatGrowsAfterItsRenameIsTakenWholeLater) {
  Gateway gateway({.config = input() + to_target(), .environment = faults.environment()});
  // A first commit makes the store's files. The next sync of a folder then comes between the rename and the reading.
  gateway.api("/api/components/main/start", "POST");
  faults->hold_folder_syncs = true;
  put("a", "one");
  ASSERT_TRUE(eventually([&] { return !file_exists(inbox + "/a"); }));
  std::ofstream(inbox + "/" + names_in(inbox).at(0), std::ios::app) << " and more";
  faults->hold_folder_syncs = false;
  EXPECT_EQ(target.first().body, "one and more");
  await_names(inbox, {});
  EXPECT_EQ(received(gateway), 1);
}

TEST_F(Folder, SetsAsideWhatCannotBeTakenWholeAndGoesOn) {
  put("1-cut.hl7", "BHS|^~\\&\r" + hl7_message("1") + "BTS|2\r");
  put("2-large.hl7", hl7_message("2") + hl7_message("3", "NTE|" + std::string(200, 'x')));
  put("3-good.HL7", filled(hl7_batch(hl7_message("4") + hl7_message("5")), {{"\r", "\r\n"}}));
  put("4-empty.hl7", "");
  Gateway gateway({.config = input("split = 'hl7'\nmax_size = 200\npattern = '*.hl7'") + to_target()});
  await_names(inbox, {"1-cut.hl7.safegate-rejected", "2-large.hl7.safegate-rejected"});
  target.await(2);
  EXPECT_THAT(bodies_at(target), ElementsAre(hl7_message("4"), hl7_message("5")));
  EXPECT_EQ(received(gateway), 2);
  EXPECT_THAT(await_input_alert(gateway, "set_aside", "2 files"),
              AllOf(HasSubstr("max_size"), Not(HasSubstr("large.hl7"))));
  EXPECT_TRUE(gateway.logged("1-cut.hl7 is set aside"));

  std::filesystem::remove_all(inbox);
  reload_with(gateway, input("alerts.polling = { warning = '0s' }") + to_target());
  await_input_failure(gateway, "No such file");
  await_input_alert(gateway, "polling", "No such file");
  std::filesystem::create_directory(inbox);
  EXPECT_TRUE(eventually([&] { return gateway.api("/api/alerts").empty(); }));
  EXPECT_EQ(gateway.api("/api/components/in").at("health"), "healthy");
}

TEST_F(Folder, AFileThatCannotBeMovedToDoneIsNotTakenAgain) {
  const std::string done = scratch.write("done", "a file is in the way");
  put("a", "one");
  Gateway gateway({.config = input("done = '" + done + "'") + sink});
  await_input_failure(gateway, "Not a directory");
  gateway.crash_and_restart();
  await_input_failure(gateway, "Not a directory");
  // The claim is found by a rebuild of the index.
  gateway.stop();
  std::filesystem::remove(gateway.data("store-0/index.mdb"));
  ASSERT_EQ(run_safegate({"repair", "--data", gateway.data()}).exit_code, 0);
  gateway.start();
  await_input_failure(gateway, "Not a directory");
  std::ofstream(inbox + "/" + names_in(inbox).at(0), std::ios::app) << " and more";
  // A poll that looked at the file before it grew would move it, so `done` stays blocked until the growth is seen.
  await_names(inbox, {"a.safegate-rejected"});
  put("a", "a new one");
  std::filesystem::remove(done);
  await_names(inbox, {"a.safegate-rejected"});
  EXPECT_EQ(read_file(inbox + "/a.safegate-rejected"), "one and more");
  EXPECT_EQ(read_file(done + "/a"), "a new one");
  EXPECT_EQ(received(gateway), 2);
}

TEST_F(Folder, AClaimPassesOnlyToAnInputThatWouldTakeItsFiles) {
  put("1.a", "a");
  const std::string blocked = "done = '" + scratch.write("done", "a file is in the way") + "'\n";
  Gateway gateway({.config = input(blocked + "pattern = '*.a'") + sink});
  await_input_failure(gateway, "Not a directory");
  const Names claimed = names_in(inbox);
  ASSERT_THAT(claimed, ElementsAre(StartsWith("1.a.safegate-")));

  // A poll looks at claims before it takes new files.
  const std::string other = input("pattern = '*.b'", "other");
  reload_with(gateway, other + sink);
  put("2.b", "b");
  await_names(inbox, claimed);

  const std::string elsewhere = scratch.path("elsewhere");
  std::filesystem::create_directory(elsewhere);
  reload_with(gateway, filled(input(), {{inbox, elsewhere}}) + other + input("pattern = '*.a'", "heir") + sink);
  await_names(inbox, {});
  EXPECT_EQ(received(gateway, "heir"), 0);
}

TEST_F(Folder, ACrashAtAnyPointNeitherLosesNorDoublesAFile) {
  const std::string out = scratch.path("out"), done = scratch.path("done");
  Gateway gateway({.config = input("split = 'lines'\ndone = '" + done + "'") +
                             "[output.main]\ntype = 'file'\npath = '" + out + "/'\nconcurrency = 1",
                   .shards = 1,
                   .environment = faults.environment()});
  const std::string same = scratch.write("same", "same\n");
  Names expected;
  size_t files = 0;
  for (int calls = 1; calls <= 14; ++calls, ++files) {
    faults->calls_until_kill = calls;
    // This file has the same name, bytes, time and inode each time, and is a new message all the same.
    if (::link(same.c_str(), (inbox + "/same").c_str()) == 0) {
      expected.push_back("same");
      ++files;
    }
    const std::string own = std::to_string(calls);
    put(own, own + "a\n" + own + "b\n");
    expected.insert(expected.end(), {own + "a", own + "b"});
    ASSERT_TRUE(eventually([&] { return !gateway.running() || names_in(out).size() == expected.size(); }));
    faults->calls_until_kill = 0;
    gateway.crash_and_restart();
    await_names(inbox, {});
  }
  gateway.await_count("pending", 0);
  Names bodies;
  for (const auto& [path, body] : read_files(out)) bodies.push_back(body);
  EXPECT_THAT(bodies, testing::UnorderedElementsAreArray(expected));
  EXPECT_EQ(names_in(done).size(), files);
}

TEST_F(Folder, AFileLargerThanTheStoreGoesOnInOrderAfterACrashAndAChangeOfTheInput) {
  constexpr size_t kLines = 120, kWidth = 50'000;
  const std::string storage = "storage = { max_size = '4MiB', history = '0s' }\n";
  const std::string output = http_output(
      "main", target.url(), "ordered = true\nretry.interval = '10ms'\nheaders.X-Part = '${split:part}/${split:parts}'");
  target.down();
  put("large", numbered_lines(kLines, kWidth));
  Gateway gateway({.config = storage + input("split = 'lines'") + output});
  ASSERT_TRUE(eventually([&] { return gateway.admin("/readyz").status == 503; }));
  EXPECT_GT(received(gateway), 0);
  EXPECT_THAT(names_in(inbox), ElementsAre(AllOf(StartsWith("large.safegate-"), Not(HasSubstr("rejected")))));
  gateway.write_config(storage + input("", "renamed") + output);
  gateway.crash_and_restart();
  target.up();
  std::string lines;
  for (const Request& request : target.await(kLines)) lines += request.body + "\n";
  EXPECT_TRUE(lines == numbered_lines(kLines, kWidth));
  EXPECT_EQ(target.requests().back().header("X-Part"), "120/120");
  await_names(inbox, {});
}

TEST_F(Folder, ATrialSplitsAFileAndNamesWhatWouldBeWritten) {
  const std::string config =
      input("split = 'lines'") + "[output.main]\ntype = 'file'\npath = 'out/${split:part}-${file:name}'";
  const ProcessResult tried = run_safegate({"try", "--config", scratch.write("safegate.toml", config), "--input", "in",
                                            "--json", "--body", "@" + scratch.write("a.csv", "x\r\ny\r\n")});
  const Json last = Json::parse(tried.output).at("sent").at("main").at(1);
  EXPECT_EQ(last.at("target"), scratch.path("out/2-a.csv"));
  EXPECT_EQ(last.at("body"), "y");
  EXPECT_FALSE(file_exists(scratch.path("out")));
}

TEST(TcpSplit, ABatchBecomesItsMessagesAllOrNone) {
  Target target;
  const ReservedPort port;
  Gateway gateway({.config = "storage.max_size = '4MiB'\n" +
                             tcp_input(port.number(), "main", "split = 'hl7'\nmax_size = '8MiB'") +
                             http_output("main", target.url(), "ordered = true\nheaders.X-Part = '${split:part}'")});
  Stream sender = Stream::connect({.port = port.number()});
  sender.send(mllp(hl7_batch(hl7_message("1") + hl7_message("2"))));
  EXPECT_THAT(read_mllp(sender), AllOf(StartsWith("FHS"), HasSubstr("MSA|AA|1|"), HasSubstr("MSA|AA|2|")));
  EXPECT_EQ(target.await(2).back().header("X-Part"), "2");
  EXPECT_THAT(bodies_at(target), ElementsAre(hl7_message("1"), hl7_message("2")));

  sender.send(mllp("BHS|^~\\&\r" + hl7_message("3") + "BTS|2\r"));
  EXPECT_THAT(read_mllp(sender), AllOf(HasSubstr("MSA|AR|3|"), HasSubstr("BTS-1")));
  std::string beyond_the_store;
  for (int i = 0; i < 12; ++i) beyond_the_store += hl7_message("4", "NTE|" + std::string(400'000, 'x') + "\r");
  sender.send(mllp(hl7_batch(beyond_the_store)));
  EXPECT_THAT(read_mllp(sender), AllOf(HasSubstr("storage is full"), Not(HasSubstr("MSA|AA"))));
  EXPECT_EQ(component_count(gateway, "wire", "received"), 2);
}

TEST(FileOutput, AValueStaysInTheFolderAndNoFileIsOverwrittenUnasked) {
  ScratchFolder scratch;
  const std::string out = scratch.path("made/out");
  const std::string route = input_to("'main'") + "[output.main]\ntype = 'file'\npath = '" + out +
                            "/${http:header:x-ward}/${http:header:x-name}'\n";
  Gateway gateway({.config = route});
  const auto send = [&](const std::string& ward, const std::string& name, const std::string& body) {
    const std::string id = gateway.post("/in/in", body, {{"X-Ward", ward}, {"X-Name", name}});
    require(eventually([&] { return gateway.state(id) != "pending"; }), "the message did not end");
    return gateway.state(id) + " " + gateway.property(id, "ErrorDetail");
  };
  EXPECT_THAT(send("a", "b", "one"), StartsWith("finished"));
  EXPECT_THAT(send("a", "b", "two"), AllOf(StartsWith("error"), HasSubstr("Another file has this name")));
  std::filesystem::create_directory_symlink(scratch.path(), out + "/link");
  for (const char* ward : {"..", ".", "", "../x", "/tmp", "a\\b", ".ssh", "link"})
    EXPECT_THAT(send(ward, "c", "x"), StartsWith("error")) << ward;
  EXPECT_THAT(send("a", std::string(256, 'n'), "x"), StartsWith("error"));
  EXPECT_THAT(read_files(scratch.path()), ElementsAre(testing::Pair(out + "/a/b", "one")));

  reload_with(gateway, route + "replace = true");
  EXPECT_THAT(send("a", "b", "two"), StartsWith("finished"));
  EXPECT_EQ(read_file(out + "/a/b"), "two");
}

}  // namespace
}  // namespace safegate::test
