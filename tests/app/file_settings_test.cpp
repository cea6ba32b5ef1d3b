#include "app/loading.h"
#include "files/parts.h"

namespace safegate::app {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;

const std::string kEndOfFiles = "[output.end]\ntype = 'sink'\n";

std::string folder_input(const std::string& name, const std::string& more) {
  return "[input." + name + "]\ntype = 'folder'\nto = 'end'\n" + more + "\n";
}

TEST(FileSettings, MistakesThatWouldLoseOrRepeatFilesAreNamed) {
  const std::string ftp = "[input.a]\ntype = 'ftp'\nto = 'end'\n", file = "[output.end]\ntype = 'file'\n";
  for (const auto& [toml, words] : std::vector<std::pair<std::string, std::string>>{
           {folder_input("a", "path = 'in'\ndone = './in/'") + kEndOfFiles, "come back"},
           {folder_input("a", "path = 'x'\ndone = 'y'") + folder_input("b", "path = 'y'\ndone = 'x'") + kEndOfFiles,
            "come back"},
           {folder_input("a", "path = 'in'") + folder_input("b", "path = 'in/'\npattern = '*.hl7'") + kEndOfFiles,
            "input a takes the same files"},
           {folder_input("a", "path = '.'") + kEndOfFiles, "this configuration file"},
           {"data = 'state'\n" + folder_input("a", "path = 'state'") + kEndOfFiles, "data folder"},
           {folder_input("a", "path = 'in'\npattern = '*.{a,b}'") + kEndOfFiles, "or a list"},
           {folder_input("a", "path = 'in'\npattern = '*.hl7,*.txt'") + kEndOfFiles, "or a list"},
           {folder_input("a", "path = 'in/*.hl7'") + kEndOfFiles, "`pattern`"},
           {"storage.max_size = '4MiB'\n" + folder_input("a", "path = 'in'\nmax_size = '3MiB'") + kEndOfFiles,
            "never fit"},
           {folder_input("a", "path = 'in'\nsplit = 'csv'") + kEndOfFiles, "lines"},
           {folder_input("a", "path = 'in'\npattern = '*.hl7'") + file + "path = 'in/${file:name}'", "for ever"},
           {folder_input("a", "path = 'in'") + file + "path = '${file:name}'", "must begin with a folder"},
           {ftp + "url = 'ftp://127.0.0.1/in'\ndone = '../in'\n" + kEndOfFiles, "come back"},
           {ftp + "url = 'ftp://127.0.0.1/in/*.hl7'\n" + kEndOfFiles, "`pattern`"},
           {ftp + "url = 'sftp://lab:x@127.0.0.1/in'\n" + kEndOfFiles, "known_hosts"},
       }) {
    EXPECT_THAT(load_text(toml).errors, Contains(HasSubstr(words))) << toml;
  }
}

TEST(FileSettings, AMissingFolderGetsAWarning) {
  const Reading reading = load_text(folder_input("a", "path = 'missing'") + kEndOfFiles);
  EXPECT_THAT(reading.errors, IsEmpty());
  EXPECT_THAT(reading.warnings, Contains(HasSubstr("does not exist")));
}

TEST(FileSettings, TwoInputsShareAFolderByPatternsAndABodyIsSplitAsTheInputWould) {
  const Reading reading = load_text(folder_input("a", "path = 'in'\npattern = '*.csv'\nsplit = 'Lines'") +
                                    folder_input("b", "path = 'in'\npattern = ['*.hl7', '*.txt']") +
                                    "[output.end]\ntype = 'file'\npath = 'in/${id}.ack'");
  ASSERT_THAT(reading.errors, IsEmpty());
  const auto parts = files::parts_at_input(*reading.configuration->graph->find("a"), "x\r\ny", "a.csv", 100);
  ASSERT_TRUE(parts && parts->size() == 2);
  std::string text = parts->back().body;
  for (const Property& property : parts->back().properties) text += " " + property.name + "=" + property.value;
  EXPECT_EQ(text, "y file:name=a.csv file:size=4 split:part=2 split:parts=2");
}

}  // namespace
}  // namespace safegate::app
